"""Narrow a failed request down to the few lines that cannot hold together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto

from envbuild.lock.conflicts.trials import Failure, Trials
from envbuild.plan.model import Layer
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import package_name
from envbuild.sources.conda.tools import TOOLS, users_packages
from envbuild.sources.conflict import Conflict, OutOfTime
from envbuild.sources.model import Group, Request, Role
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import parse_pip


class Kind(Enum):
    SPEC = auto()
    CONSTRAINT = auto()
    """A line of a pip constraints file."""
    INSTALLED = auto()
    """A distribution that conda or the base image installs, which pip has to keep."""


@dataclass(frozen=True)
class Demand:
    """One thing that a request asks for."""

    kind: Kind
    name: str
    spec: str
    layer: Layer | None = None
    """The layer that lists it, for a spec."""

    @property
    def component(self) -> Layer | None:
        return self.layer if self.layer and self.layer.version else None


@dataclass(frozen=True)
class Clash:
    """Some demands of a failed request that are enough to make it fail."""

    failure: Failure
    demands: Sequence[Demand]
    conflict: Conflict
    """The resolver's error for those demands alone."""
    released: frozenset[str] = frozenset()
    """The installed distributions that turned out not to matter."""

    def request(self, demands: Sequence[Demand] | None = None) -> Request:
        """Return the failed request with only the given demands, which are by default the clash's own."""
        demands = self.demands if demands is None else demands
        specs: dict[Group, tuple[str, ...]] = {}
        for demand in demands:
            if demand.layer:
                group = Group.installed(demand.layer.name)
                specs[group] = (*specs.get(group, ()), demand.spec)
        request = replace(self.failure.request, specs=specs)
        if isinstance(request, CondaRequest):
            return replace(request, tools=())
        assert isinstance(request, PypiRequest)
        gone = self.released_by(demands)
        constraints = tuple(demand.spec for demand in demands if demand.kind is Kind.CONSTRAINT)
        return replace(
            request,
            options=replace(request.options, constraints=constraints),
            installed=tuple(pair for pair in request.installed if pair[0] not in gone),
            tools=tuple(tool for tool in request.tools if tool.name not in gone),
        )

    def released_by(self, demands: Sequence[Demand]) -> frozenset[str]:
        """Return the installed distributions that no longer count once only these demands are left."""
        return self.released | (_installed_names(self.demands) - _installed_names(demands))

    def conda_lines(self, distribution: str) -> list[Demand]:
        """Return the conda specs that name a distribution's package, or else those that depend on it."""
        section = self.failure.below.section(CONDA.name).restored()
        files = section.installed()
        owners = {
            name
            for name, file in files.items()
            if any(text.startswith(f"{distribution}==") for text in file.provides)
        }
        lines = [one for one in _specs(self.failure, section.request) if one.name in files]
        lines = [one for one in lines if not (one.component and one.name in TOOLS)]
        named = [one for one in lines if one.name in owners]
        return named or [one for one in lines if owners & users_packages(files, [one.spec], ())]


def find_clash(failure: Failure, trials: Trials) -> Clash:
    """Return demands that fail together, of which none can be left out unless time runs out first."""
    clash = Clash(failure, list(_demands(failure)), failure.conflict)

    def narrowed(demands: Sequence[Demand]) -> Clash:
        if any(demand.layer for demand in demands) and len(demands) < len(clash.demands):
            outcome = trials.probe(failure.source, clash.request(demands))
            if isinstance(outcome, Conflict):
                return Clash(failure, demands, outcome, clash.released_by(demands))
        return clash

    # A package that is given by address may have no name yet.
    suspects = [one for one in clash.demands if not one.name or failure.conflict.mentions(one.name)]
    try:
        clash = narrowed(suspects)
    except OutOfTime:
        return replace(clash, demands=suspects)
    # Leave out ever smaller runs of demands, as long as the rest still fail.
    size = len(clash.demands)
    with suppress(OutOfTime):
        while size > 1:
            size = (size + 1) // 2 if size > 4 else 1
            start = 0
            while start < len(clash.demands):
                smaller = narrowed([*clash.demands[:start], *clash.demands[start + size :]])
                if smaller is clash:
                    start += size
                clash = smaller
    return clash


def _demands(failure: Failure) -> Iterator[Demand]:
    request = failure.request
    if isinstance(request, CondaRequest):
        yield from (demand for demand in _specs(failure, request) if demand.spec not in request.tools)
    elif isinstance(request, PypiRequest):
        yield from _specs(failure, request)
        for spec in request.options.constraints:
            yield Demand(Kind.CONSTRAINT, parse_pip(spec).name, spec)
        free = {tool.name for tool in request.tools if not tool.bounds}
        for name, version in request.installed:
            if name not in free and failure.conflict.mentions(name):
                yield Demand(Kind.INSTALLED, name, f"{name}=={version}")


def _specs(failure: Failure, request: Request) -> Iterator[Demand]:
    layers = {layer.name: layer for layer in failure.environment.layers}
    for group, specs in request.specs.items():
        if group.role is not Role.INSTALLED:
            continue
        for spec in specs:
            name = package_name(spec) if isinstance(request, CondaRequest) else parse_pip(spec).name
            yield Demand(Kind.SPEC, name, spec, layers[group.owner])


def _installed_names(demands: Sequence[Demand]) -> set[str]:
    return {demand.name for demand in demands if demand.kind is Kind.INSTALLED}
