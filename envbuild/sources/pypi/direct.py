"""Lock the Python packages that are given by URL: wheels, sdists and git repositories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from envbuild.base.progress import say
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.net.http import DownloadFailed
from envbuild.net.urls import strip_credentials
from envbuild.sources.protocol import Connections
from envbuild.sources.pypi.metadata import project_in
from envbuild.sources.pypi.project import ProjectMetadata, normal_version
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import TargetPython
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class DirectReference:
    """A locked package that was given by URL, with the metadata that was read from it."""

    file: Artifact
    project: ProjectMetadata


def lock_direct(
    connections: Connections,
    line: PipRequirement,
    place: Place,
    target: TargetPython,
    preferred: Sequence[Artifact],
) -> DirectReference:
    """Pin a requirement's URL to a hash or commit, reusing a matching file from `preferred`.

    Errors point to `place`, where the requirement was written.
    """
    try:
        return _lock(connections, replace(line, url=strip_credentials(line.url)), target, preferred)
    except DownloadFailed as error:
        way_out = f"Check the address, or replace it: list {line.display_name} under 'pip' in the matrix."
        if error.absent:
            raise MatrixError([Problem(place, error.cause, way_out)]) from error
        error.args = (f"{place}: {error.cause}\n{way_out}",)
        raise
    except InputError as error:
        raise MatrixError([Problem(place, error.cause, error.way_out)]) from error


def _lock(
    connections: Connections, line: PipRequirement, target: TargetPython, preferred: Sequence[Artifact]
) -> DirectReference:
    fetcher = connections.fetcher
    is_wheel = not line.git and line.filename.endswith(".whl")
    if is_wheel and not target.can_install(line.filename):
        cause = f"{line.filename} is not a wheel for Python {target.python} on Linux {target.platform.title}"
        raise InputError(cause, "Name another wheel, or change the Python version.")
    if locked := next((file for file in preferred if _matches(file, line)), None):
        commit, sha256 = locked.commit, fetcher.path(locked).name
    elif line.git:
        say(f"Fetching {line.url} {line.ref}".strip())
        commit, sha256 = fetcher.pin_commit(
            line.url, line.ref, target.cutoff, f"{line.display_name} from git"
        )
    else:
        commit, sha256 = None, fetcher.pin(line.url, line.filename)[0]
    if line.sha256 and line.sha256 != sha256:
        cause = f"{line.filename} has the SHA-256 {sha256}, not the one in its address"
        raise InputError(cause, "Check where the file came from.")
    path = connections.store.path(sha256)
    filename = f"{line.display_name}.tar" if line.git else line.filename
    project = project_in(path, filename, line.subdirectory, target.python)
    # What follows #egg= is often not the project's real name.
    name = canonicalize_name(project.name or line.display_name)
    given_version = None
    if project.version_from_git and not project.version:
        given_version = normal_version(line.ref) or "0"
    file = Artifact(
        kind="pypi",
        name=name,
        version=project.version,
        repository="git" if line.git else "url",
        path=f"{name}-{commit[:12]}.tar" if commit else line.filename,
        sha256=sha256,
        size=path.stat().st_size,
        url=line.url,
        commit=commit,
        ref=line.ref or None,
        subdirectory=line.subdirectory or None,
        editable=line.editable and not is_wheel,
        given_version=given_version,
    )
    return DirectReference(file, project)


def _matches(file: Artifact, line: PipRequirement) -> bool:
    return (file.url, file.ref or "") == (line.url, line.ref) and line.sha256 in ("", file.sha256)
