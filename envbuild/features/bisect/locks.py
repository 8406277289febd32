"""The locks that a bisection tries: that of a day, and those with only some of a day's changes."""

import datetime
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from envbuild.base.diagnostics import silenced
from envbuild.base.hashing import digest
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, lock_environment
from envbuild.lock.model import Locked
from envbuild.lock.requests import request_for, with_tools
from envbuild.lock.resolution import without_replaced
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.spec import conda_build
from envbuild.sources.model import Group, Groups, Role, Section
from envbuild.sources.protocol import PackageSource
from envbuild.sources.pypi import PYPI
from envbuild.store.artifact import Artifact
from envbuild.workspace import Workspace


def identity(locked: Locked) -> str:
    """Return a hash that is equal for locks with the same files, whatever their dates."""
    return digest(*sorted(f"{group} {file.sha256}" for group, file in locked.entries()))


def moves_conda(environment: Environment) -> bool:
    """Return whether conda's date moves along with PyPI's.

    It does if the matrix gives conda a date. A matrix that has no date at all has not chosen, and then it
    moves if the environment has conda packages of its own.
    """
    has_own = any(layer.settings.specs(CONDA) for layer in environment.layers if not layer.version)
    return bool(environment.conda_as_of) or (has_own and not environment.as_of)


class DatedLocks:
    """Resolves the dated sources anew for each day. All else stays as the user's lock has it."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self.resolvers = workspace.resolvers()
        self.sources = (CONDA.name, PYPI.name) if moves_conda(environment) else (PYPI.name,)
        self._environment = environment
        entries = lock_file.inherited(workspace.matrix.parents) | workspace.lock
        self._siblings = [self._undated(one) for name, one in entries.items() if name != environment.key]
        self._fixed = self._undated(entries.get(environment.key, Locked({})))
        self._locks: dict[datetime.date, Locked] = {}

    def environment(self, day: datetime.date) -> Environment:
        # Without an origin, a conflict is reported at once, with no search for the edits that would end it.
        conda_day = day if CONDA.name in self.sources else None
        return replace(self._environment, as_of=day, conda_as_of=conda_day, origin=None)

    def lock(self, day: datetime.date) -> Locked:
        """Return the day's lock, or raise InputError if there is none."""
        if day not in self._locks:
            # The resolvers' notices are about locks that the user will not get.
            with silenced():
                locked = lock_environment(
                    self.environment(day), self._fixed, self._siblings, Upgrade(), self.resolvers
                )
            self._locks[day] = locked
            self._fixed = self._undated(locked)
        return self._locks[day]

    def _undated(self, locked: Locked) -> Locked:
        stored = locked.stored
        sections = {name: one for name, one in stored.sections.items() if name not in self.sources}
        return replace(stored, sections=sections)


class Package(NamedTuple):
    """A package in an image, or a requirement for building one from source."""

    source: str
    name: str
    builds: str = ""
    """The package that it is a build requirement of."""


def packages(locked: Locked) -> dict[Package, Artifact]:
    """Return the files that a date can change."""
    found = {
        Package(source.name, name): file
        for source in (CONDA, PYPI)
        for name, file in locked.section(source.name).restored().installed().items()
    }
    for group, files in locked.section(PYPI.name).groups.items():
        found |= {Package(PYPI.name, one.name, group.name): one for one in files if group.role is Role.BUILD}
    return found


def changed(old: Locked, new: Locked) -> frozenset[Package]:
    """Return the packages that are in only one of the locks, or that have other files in the two.

    A package's build requirements count as a part of it if it changes itself.
    """
    before, after = ({key: file.sha256 for key, file in packages(one).items()} for one in (old, new))
    differing = {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}
    return frozenset(key for key in differing if Package(PYPI.name, key.builds) not in differing)


def mix(
    environment: Environment, good: Locked, bad: Locked, taken: Collection[Package], resolvers: Resolvers
) -> Locked:
    """Return `good` with the `taken` packages as they are in `bad`, or raise InputError.

    The resolvers make it, so it also has the changes that those packages require. Swapping files would give
    images that fail only because their versions do not go together. `environment` has the date of `bad`.
    """
    old, new = packages(good), packages(bad)
    locked = replace(good, sections={n: one for n, one in good.sections.items() if n != PYPI.name})
    for source in (CONDA, PYPI):
        request = request_for(source, environment, locked)
        if not request.specs or (source is CONDA and all(one.source != CONDA.name for one in taken)):
            continue
        specs = dict(request.specs)
        for group, spec in _further_specs(source, good, bad, taken):
            specs[group] = (*specs.get(group, ()), spec)
        wanted = [
            *(file for key, file in new.items() if key in taken),
            *(file for key, file in old.items() if not key.builds),
            *(file for key, file in new.items() if not key.builds),
        ]
        # A resolver prefers one file of each name, and the first one listed.
        preferred = {file.name: file for file in reversed(wanted) if file.kind == source.file_kind}
        asked = replace(with_tools(request, locked), specs=specs)
        with silenced():
            groups = resolvers.packages(source, asked, list(preferred.values()), locked.base)
        if source is PYPI:
            groups = _with_build_requirements(groups, good, bad, taken)
        locked = replace(locked, sections={**locked.sections, source.name: Section(request, groups)})
    return replace(locked, sections=without_replaced(locked.sections))


def _further_specs(
    source: PackageSource, good: Locked, bad: Locked, taken: Collection[Package]
) -> Iterator[tuple[Group, str]]:
    """Yield the specs that install the taken packages, and keep those whose removal is not taken."""
    old, new = (_groups_and_files(one.section(source.name)) for one in (good, bad))
    for name, (group, file) in {**old, **new}.items():
        is_taken = Package(source.name, name) in taken
        # The preferred files alone choose the commit of a package that is given by address.
        if file.url:
            continue
        if is_taken and name in new:
            pin = f"={file.version}={conda_build(file)}" if source is CONDA else f"=={file.version}"
            yield group, name + pin
        elif not is_taken and name not in new:
            yield group, name


def _groups_and_files(section: Section) -> dict[str, tuple[Group, Artifact]]:
    groups = section.restored().groups.items()
    return {
        one.name: (group, one) for group, files in groups for one in files if group.role is Role.INSTALLED
    }


def _with_build_requirements(groups: Groups, good: Locked, bad: Locked, taken: Collection[Package]) -> Groups:
    """Give each source build the requirements that it has in the two locks, and not freshly resolved ones."""
    built, result = Section(groups=groups).installed(), dict(groups)

    def requirements(locked: Locked, group: Group) -> Mapping[str, Artifact] | None:
        section = locked.section(PYPI.name)
        own, mixed = section.installed().get(group.name), built.get(group.name)
        if group not in section.groups or (own and own.sha256) != (mixed and mixed.sha256):
            return None
        return {file.name: file for file in section.groups[group]}

    for group in (group for group in groups if group.role is Role.BUILD):
        old, new = requirements(good, group), requirements(bad, group)
        chosen = old if new is None else new
        if old is not None and new is not None:
            names = {one.name for one in taken if one.builds == group.name}
            chosen = {n: one for n, one in old.items() if n not in names}
            chosen |= {n: one for n, one in new.items() if n in names}
        if chosen is not None:
            result[group] = tuple(chosen[name] for name in sorted(chosen))
    return result
