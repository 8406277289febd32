"""Compare locked packages with what an upgrade would give, and with the newest releases that exist."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from envbuild.base import paths
from envbuild.base.diagnostics import about, collecting, warn
from envbuild.base.parsing.text import NOWHERE, place_of
from envbuild.base.platforms import Platform
from envbuild.errors import HostError, InputError
from envbuild.lock.diff import version_label
from envbuild.lock.environment import Upgrade, why_stale
from envbuild.lock.graph import Dependency, Package, dependency_graph, dependents
from envbuild.lock.model import BaseImage, Locked
from envbuild.lock.requests import request_for
from envbuild.lock.resolvers import Bases, Resolvers
from envbuild.lock.update import LockUpdater
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.model import (
    BASE,
    NO_TRIAL,
    DataRequest,
    FileRequest,
    Groups,
    Newest,
    Request,
    Role,
    Trial,
)
from envbuild.sources.protocol import Connections, PackageSource
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import parse_pip
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class Outdated:
    """A locked package that has a newer release, or that an upgrade would move."""

    source: str
    name: str
    layer: str
    locked: str
    upgrade: str | None
    """What `lock --upgrade` would give, or None if it would drop the package."""
    newest: str
    held_by: tuple[str, ...]
    """What is known to rule out the newest release."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"held_by": list(self.held_by)}


def find_outdated(
    environments: Sequence[Environment],
    lock: dict[str, Locked],
    updater: LockUpdater,
    connections: Connections,
    bases: Callable[[], Bases],
) -> dict[str, list[Outdated]]:
    """Return the outdated packages by each environment's key. Those of the top layer come first."""
    found: dict[str, list[Outdated]] = {one.key: [] for one in environments}
    environments = [one for one in environments if _is_locked(one, lock, updater.path)]
    resolvers = _Preview(connections, bases, lock)
    # An environment's earlier platforms have a say in its versions.
    tried = [
        other
        for one in environments
        for other in updater.plan.every_platform([one.name])
        if other.key <= one.key
    ]
    # The resolvers' notices are about packages that will not be locked.
    with collecting():
        update = replace(updater, make_resolvers=lambda _: resolvers).tried(
            lock, tried, Upgrade(everything=True)
        )
    for one in environments:
        with about(one.key):
            comparison = _Comparison(one, lock[one.key], update.lock[one.key], resolvers, connections)
            rows = [row for source in PACKAGE_SOURCES for row in comparison.rows(source)]
            # Security updates that the lock leaves out are in no row.
            if not updater.shipped:
                for section in lock[one.key].sections.values():
                    section.request.report_risks()
            if failure := update.failures.get(one.key):
                warn("upgrade-fails", f"{one.key}: `envbuild lock --upgrade` would fail: {failure.cause}")
        height = {layer.name: position for position, layer in enumerate(one.layers)}
        found[one.key] = sorted(rows, key=lambda row: (-height.get(row.layer, 0), row.name))
    return found


def _is_locked(environment: Environment, lock: Mapping[str, Locked], path: Path) -> bool:
    """Raise InputError for an entry that is out of date, unless its environment is allowed to fail."""
    key = environment.key
    if not (why := why_stale(environment, lock.get(key))):
        return True
    if not environment.allow_failure:
        raise InputError(f"{path} is out of date for {key}: {why}", "Run `envbuild lock` first.")
    warn("allowed-failure", f"{key} is allowed to fail, and is not locked: {why}", environment=key)
    return False


class _Preview(Resolvers):
    """Picks versions as an upgrade does, but keeps whatever only a download could renew."""

    inspects = False

    def __init__(
        self, connections: Connections, bases: Callable[[], Bases], lock: Mapping[str, Locked]
    ) -> None:
        super().__init__(connections, bases, refresh=True, explains=False)
        self._entries = list(lock.values())

    def packages(
        self,
        source: PackageSource,
        request: Request,
        preferred: Sequence[Artifact],
        base: BaseImage | None,
        trial: Trial = NO_TRIAL,
    ) -> Groups:
        earlier = tuple(
            {file.sha256: file for one in self._entries for file in one.section(source.name).files()}.values()
        )
        by_address = [file for file in earlier if file.url and not file.commit]
        return super().packages(
            source, request, [*preferred, *by_address], base, Trial(quick=True, earlier=earlier)
        )

    def file(self, request: FileRequest, name: str) -> Artifact:
        known = (
            one.file for entry in self._entries for one in entry.inputs.values() if one.request == request
        )
        return next(known, None) or super().file(request, name)

    def data(self, request: DataRequest, name: str, earlier: Sequence[Artifact]) -> tuple[Artifact, ...]:
        known = (
            one.files for entry in self._entries for one in entry.data.values() if one.request == request
        )
        return next(known, None) or super().data(request, name, earlier)

    def base_image(self, reference: str, platform: Platform, *, refresh: bool) -> BaseImage:
        known = (one.base for one in self._entries if one.base and one.platform == platform)
        same = (one for one in known if one.reference == reference)
        return next(same, None) or super().base_image(reference, platform, refresh=False)


@dataclass
class _Comparison:
    """One environment's entry, beside the one that an upgrade would give it."""

    environment: Environment
    locked: Locked
    upgraded: Locked
    resolvers: Resolvers
    connections: Connections

    def rows(self, source: PackageSource) -> Iterator[Outdated]:
        if not (before := self.locked.section(source.name).installed()):
            return
        after = self.upgraded.section(source.name).installed()
        request = request_for(source, self.environment, self.upgraded)
        namesakes = self._namesakes(source, request, before, after)
        after |= {name: before[name] for name in namesakes}
        newest = self.resolvers.newest(source, request, list((before | after).values()))
        layers = {
            file.name: layer.name
            for layer in self.environment.layers
            for file in self.locked.packages(layer.name)
            if file.kind == source.file_kind
        }
        for name, file in before.items():
            old, new = version_label(file), version_label(after[name]) if name in after else None
            release = newest[name] if name in newest and not file.url else Newest(new or old)
            if release.version == old and new in (old, None):
                continue
            held_by: tuple[str, ...] = ()
            if new not in (None, release.version):
                held_by = tuple(dict.fromkeys(self._holds(source, request, name, release)))
                # Its own requirements might be met, were it not for those.
                if not held_by and (unmet := release.unmet()):
                    held_by = (f"it needs {unmet}",)
            yield Outdated(source.name, name, layers.get(name, BASE), old, new, release.version, held_by)

    def _namesakes(
        self,
        source: PackageSource,
        request: Request,
        before: Mapping[str, Artifact],
        after: Mapping[str, Artifact],
    ) -> Iterator[str]:
        """Yield the packages that their repository has lost, and that an upgrade would find in another."""
        moved = [file for name, file in before.items() if after.get(name, file).repository != file.repository]
        still_there = self.resolvers.newest(source, request, moved) if moved else {}
        for file in moved:
            if file.name not in still_there:
                warn(
                    "origin-changes",
                    f"{file.name} would no longer come from '{file.repository}'. An upgrade would take "
                    f"the {file.name} of '{after[file.name].repository}', which may be another project.",
                )
                yield file.name

    @cached_property
    def _dependents(self) -> Mapping[str, list[tuple[Package, Dependency]]]:
        try:
            return dependents(dependency_graph(self.environment, self.upgraded, self.connections))
        except HostError as error:
            warn("holds-unknown", f"{self.environment.key}: packages' bounds are not shown: {error.cause}")
            return {}

    def _holds(self, source: PackageSource, request: Request, name: str, newest: Newest) -> Iterator[str]:
        """Yield what would still rule out a release after the upgrade, the user's own lines first."""
        platform = self.environment.platform
        bounds = [(source, spec) for spec in _bounds(source, request, name)]
        if source is CONDA:
            # conda's copy of a Python package is chosen within the user's bounds for pip.
            pip = request_for(PYPI, self.environment, self.upgraded)
            file = self.upgraded.section(CONDA.name).installed()[name]
            bounds += (
                (PYPI, spec) for text in file.provides for spec in _bounds(PYPI, pip, PYPI.name_in(text))
            )
        for kind, spec in bounds:
            if not kind.allows(spec, name, newest.version, platform):
                yield _with_place(spec)
        yield from newest.obstacles
        for dependent, edge in self._dependents.get(f"{source.name}:{name}", ()):
            # conda's packages are chosen first, so a pip package has no say in them.
            is_binding = dependent.source == source.name and not _is_overridden(request, name)
            if is_binding and dependent.file and not source.allows(edge.spec, name, newest.version, platform):
                yield f"{dependent.name} needs {edge.spec}"


def _bounds(source: PackageSource, request: Request, name: str) -> list[str]:
    """Return the request's specs, constraints and limits on a package."""
    specs = [spec for group, specs in request.specs.items() if group.role is Role.INSTALLED for spec in specs]
    if isinstance(request, CondaRequest):
        specs += request.limits
    elif isinstance(request, PypiRequest):
        options = request.options
        specs = list(options.overrides) if _is_overridden(request, name) else specs
        specs += (*options.constraints, *request.limits)
        specs = [spec for spec in specs if request.target.meets(parse_pip(spec).marker)]
    return [spec for spec in specs if source.name_in(spec) == name]


def _with_place(spec: str) -> str:
    if (place := place_of(spec)) == NOWHERE:
        return str(spec)
    if (path := Path(place.file)).is_relative_to(paths.MATRICES):
        return f"{spec} (envbuild's {path.relative_to(paths.MATRICES).as_posix()}:{place.line})"
    return f"{spec} ({place})"


def _is_overridden(request: Request, name: str) -> bool:
    return isinstance(request, PypiRequest) and name in map(PYPI.name_in, request.options.overrides)
