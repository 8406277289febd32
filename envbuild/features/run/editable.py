"""Make a container import the editable projects from the user's folders, in place of the image's copies."""

import os
import posixpath
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from envbuild.base import atomic
from envbuild.base.hashing import digest
from envbuild.engine.resources import Volume
from envbuild.image.lookup import Image
from envbuild.plan.model import Environment
from envbuild.render.recipe import python_of
from envbuild.render.scripts import own_script
from envbuild.store.layout import HOOKS
from envbuild.store.tree import PREFIX
from envbuild.workspace import Workspace
from envbuild.workspace.editable import describe_build, editable_projects, recorded_build

_IN_IMAGE = "/opt/src"
_MOUNTS = "/envbuild/src"
_HOOK = "/envbuild/editable"
# Python reads .pth files in the order of their names, and this one must follow the projects' own.
START_FILE = "~envbuild-editable.pth"


def project_volumes(environment: Environment, volumes: Sequence[Volume]) -> Iterator[Volume]:
    """Yield a volume for each editable project that `volumes` do not show whole."""
    for project in editable_projects(environment):
        folder = project.folder.resolve()
        if not _mounted_at(folder, volumes):
            yield Volume(str(folder), f"{_MOUNTS}/{project.name}")


def hook_files(
    workspace: Workspace,
    environment: Environment,
    image: Image | None,
    volumes: Sequence[Volume],
    started: float | None = None,
) -> dict[str, bytes]:
    """Return the files that redirect the imports, by their paths in the container.

    `volumes` must include the `project_volumes`. editable-imports.py describes the files.
    """
    projects = [
        project
        for project in editable_projects(environment)
        # Whoever mounts something over the image's copy has chosen what to import.
        if not any(PurePosixPath(_IN_IMAGE, project.name).is_relative_to(one.target) for one in volumes)
    ]
    python = python_of(workspace.lock[environment.key]) if projects else None
    if not python:
        return {}
    built = recorded_build(workspace, image) if image else None
    if not built:
        built = describe_build(environment, workspace.recipe(environment))
    files: dict[str, bytes] = {}
    mounts: list[str] = []
    for project in projects:
        folder = project.folder.resolve()
        mounts += [project.name, _mounted_at(folder, volumes) or "", ""]
        # The current folder may be a part of the project, and Python looks there first.
        for source, target in _bound(volumes):
            if source.is_relative_to(folder):
                mounts += [project.name, target, "/".join(source.relative_to(folder).parts)]
        files[f"{_HOOK}/{project.name}.sources"] = _joined(built.sources.get(project.name, ()))
    start = f"/{PREFIX}/lib/{python.library}/site-packages/{START_FILE}"
    return files | {
        f"{_HOOK}/mounts": _joined(mounts),
        f"{_HOOK}/started": str(time.time() if started is None else started).encode(),
        f"{_HOOK}/envbuild_editable.py": own_script("editable-imports.py"),
        start: f"{_HOOK}\nimport envbuild_editable\n".encode(),
    }


def hook_volumes(
    workspace: Workspace, environment: Environment, files: Mapping[str, bytes]
) -> Iterator[Volume]:
    """Save the `hook_files` in the store, and yield volumes that mount them, for a printed command line."""
    name = digest(
        os.fsencode(workspace.location.path.resolve()), environment.name, files.get(f"{_HOOK}/mounts", "")
    )
    folder = workspace.store.folder(HOOKS) / name[:16]
    for path, content in files.items():
        with atomic.replacing(folder / posixpath.basename(path)) as file:
            file.write(content)
    yield from volumes_for(files, folder)


def volumes_for(files: Iterable[str], folder: Path) -> Iterator[Volume]:
    """Yield the volumes that mount the `hook_files` from a folder that holds them all."""
    for path in files:
        if posixpath.dirname(path) != _HOOK:
            yield Volume(str(folder / START_FILE), path, read_only=True)
            yield Volume(str(folder), _HOOK, read_only=True)


def _joined(texts: Sequence[str]) -> bytes:
    return "\0".join(texts).encode(errors="surrogateescape")


def _bound(volumes: Sequence[Volume]) -> Iterator[tuple[Path, str]]:
    return ((Path(os.path.realpath(one.source)), one.target) for one in volumes if not one.named)


def _mounted_at(folder: Path, volumes: Sequence[Volume]) -> str | None:
    """Return where the container sees a folder of the host, if it does."""
    for source, target in _bound(volumes):
        if folder.is_relative_to(source):
            path = PurePosixPath(target, *folder.relative_to(source).parts)
            covering = (one.target for one in volumes if path.is_relative_to(one.target))
            if max(covering, key=len) == target:
                return posixpath.normpath(path)
    return None
