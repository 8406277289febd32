"""Find the environments whose inputs or checks differ from those of an earlier commit."""

import re
from collections.abc import Sequence
from pathlib import Path

from envbuild.base import paths
from envbuild.base.diagnostics import collecting, notice
from envbuild.base.hashing import digest
from envbuild.base.parsing.text import file_named
from envbuild.check import imports, libraries, project, versions
from envbuild.check.digests import check_digests
from envbuild.errors import InputError
from envbuild.features.ci.git import repository_of
from envbuild.lock import file as lock_file
from envbuild.plan.model import Environment
from envbuild.render.files import FileCollector
from envbuild.render.scripts import read_script
from envbuild.sources.steps import Copy
from envbuild.workspace import Workspace, open_file

# The running envbuild reads both versions of the matrix. If envbuild's own code is in the git repository, a
# change to how it builds or checks would therefore go unnoticed, so these paths are compared too. Changes to
# its build scripts already show in the lock's recipe digest.
_OWN_PACKAGES = ("base", "store", "sources", "plan", "render", "image", "build", "check")
_CHECK_PROGRAMS = (
    versions.PROGRAM,
    versions.OVERWRITES_PROGRAM,
    libraries.PROGRAM,
    imports.PROGRAM,
    imports.HELPER,
    project.PROGRAM,
)
_OWN_CODE = (
    *(paths.PACKAGE / name for name in _OWN_PACKAGES),
    *(paths.SCRIPTS / name for name in _CHECK_PROGRAMS),
)


def changed_since(
    workspace: Workspace, environments: Sequence[Environment], revision: str
) -> list[Environment]:
    """Return the environments that differ between `revision` and the working tree.

    When in doubt an environment counts as changed, since an extra job costs less than a missed one.
    """
    matrix = workspace.location.path.absolute()
    repository = repository_of(matrix.parent)
    # CI systems give all zeros as the previous commit of a new branch.
    if re.fullmatch("0{40,}", revision):
        return list(environments)
    commit = repository.commit(revision)
    if repository.differs(commit, _OWN_CODE):
        notice("all-changed", f"Keeping every environment: envbuild's own code has changed since {revision}")
        return list(environments)
    with workspace.store.scratch() as scratch:
        tree = repository.check_out(commit, scratch)
        old = tree / matrix.parent.resolve().relative_to(repository.root) / matrix.name
        before = _identities(old)
    if before is None:
        why = f"{revision} has no readable {workspace.location.path}"
        notice("all-changed", f"Keeping every environment: {why}")
        return list(environments)
    return [one for one in environments if before.get(one.key) != identity(workspace, one)]


def identity(workspace: Workspace, environment: Environment) -> str:
    """Return a hash of everything that determines the image and its checks' verdicts.

    It needs no network, even if the lock is out of date.
    """
    locked = workspace.lock.get(environment.key)
    checks = check_digests(environment, locked).values()
    if locked and not workspace.why_stale(environment):
        return digest(workspace.recipe(environment).key, locked.recipe, *checks)
    parts: list[str | bytes] = [environment.image, str(environment.as_of), environment.base.model_dump_json()]
    parts += [str(environment.conda_as_of), repr(environment.repositories), repr(environment.startup)]
    parts += [repr(environment.labels), *(f"{name} {one!r}" for name, one in environment.data.items())]
    parts += [f"{name}={value}" for name, value in environment.variables.items()]
    for layer in environment.layers:
        settings = layer.settings
        parts += [layer.name, str(layer.version), settings.model_dump_json(exclude={"checks"})]
        parts += [read_script(file_named(name)) for name in (settings.compile, settings.script) if name]
        files, projects = FileCollector(environment), {one.name: one.folder for one in layer.projects}
        parts.append(Copy((*files.copies(layer.files), *files.copies(projects, projects=True))).key)
        parts += layer.commands
    return digest(*parts, lock_file.dumps({environment.key: locked} if locked else {}), *checks)


def _identities(matrix: Path) -> dict[str, str] | None:
    """Return each environment's identity by its key, or None if the matrix is missing or invalid."""
    if not matrix.is_file():
        return None
    # The user cannot act on the warnings of an earlier revision.
    with collecting(), open_file(matrix, offline=True) as old:
        try:
            return {name: identity(old, one) for name, one in old.plan.by_key.items()}
        except InputError:
            return None
