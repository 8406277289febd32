"""Turn a matrix into a plan, or report every problem that it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from envbuild.base.diagnostics import report
from envbuild.base.parsing.document import repeated
from envbuild.base.parsing.fields import plain_version
from envbuild.base.parsing.text import file_named, located, no_such_file, place_of
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, Platform, host_platform
from envbuild.engine.resources import parse_gpus, parse_volume, without_overridden
from envbuild.errors import MatrixError, Place, Problem, suggest
from envbuild.matrix.check import Check, order_problems
from envbuild.matrix.host import Gpu, Host, HostNeeds
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import Base, EnvironmentSpec
from envbuild.matrix.tools import toolchain
from envbuild.plan import axes, entries, extras, layers, rules, torch, version_ranges
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.dependencies.reader import DependencyReader
from envbuild.plan.logins import login_problems
from envbuild.plan.model import (
    COMPONENT_SUFFIX,
    Environment,
    Layer,
    Origin,
    OwnHost,
    Plan,
    names_matching,
    qualified_name,
)
from envbuild.plan.startup import Startup, plan_startup
from envbuild.sources.conda import CONDA
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.huggingface import cache as hub_cache
from envbuild.sources.model import BASE

BUILT_IN_CHECKS = ("versions", "libraries")

_Additions = tuple[Dependencies, tuple[Layer, ...]]


def make_plan(matrix: Matrix) -> Plan:
    """Return the plan of a matrix, or raise a MatrixError that lists all of its problems."""
    planner = _Planner(matrix)
    plan = planner.plan()
    if not plan.environments and not planner.problems:
        place = Place(str(matrix.path), 1)
        planner.problems.append(Problem(place, "there are no environments", "Add one under 'environments'."))
    if planner.problems:
        raise MatrixError(planner.problems)
    return plan


def plan_environment(name: str, origin: Origin, platform: Platform) -> Environment:
    """Plan one environment again, from an origin that may have been edited. Raises MatrixError."""
    planner = _Planner(origin.matrix)
    environment = planner.environment(name, origin, platform, *planner.additions(origin.spec, platform))
    if planner.problems:
        raise MatrixError(planner.problems)
    return environment


class _Planner:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.problems = list(matrix.problems)
        self._layers: dict[tuple[object, ...], Layer] = {}
        self._dependency_reader = DependencyReader(matrix, self.problems)

    def plan(self) -> Plan:
        result: dict[str, Environment] = {}
        others: dict[str, tuple[Environment, ...]] = {}
        # Each entry is kept beside what it adds, so that its id stays its own.
        added: dict[int, tuple[EnvironmentSpec, dict[Platform, _Additions]]] = {}
        for cell in entries.cells(self._matrix, self.problems):
            name, spec = cell.name, cell.spec
            if name in result:
                self.problems.append(repeated(name, result[name].name))
                continue
            origin = Origin(self._matrix, spec, cell.choice, cell.entry, cell.axes, cell.allow_failure)
            if id(spec) not in added:
                added[id(spec)] = spec, {one: self.additions(spec, one) for one in _default_first(origin)}
            result[name], *rest = (
                self.environment(name, origin, platform, *additions)
                for platform, additions in added[id(spec)][1].items()
            )
            if rest:
                others[name] = tuple(rest)
        self.problems += _name_clashes(result)
        default = self._matrix.spec.default
        if default and result and not names_matching(default, result):
            cause = f"'default' names '{default}', which is not an environment"
            self.problems.append(Problem(place_of(default), cause, suggest(default, result)))
        return Plan(result, others, default)

    def additions(self, spec: EnvironmentSpec, platform: Platform) -> _Additions:
        """Return what an entry adds to its components, and the layers that hold it."""
        dependencies = self._dependency_reader.gather(spec, platform)
        return dependencies, tuple(extras.extra_layers(spec, dependencies, self.problems))

    def environment(
        self,
        name: str,
        origin: Origin,
        platform: Platform,
        dependencies: Dependencies,
        own_layers: tuple[Layer, ...],
    ) -> Environment:
        matrix, spec, choice = self._matrix, origin.spec, origin.choice
        platforms = _default_first(origin)
        base = spec.base or matrix.spec.base
        releases = known_releases().releases
        if base.debian not in releases:
            cause = f"unknown Debian release '{base.debian}'"
            self.problems.append(Problem(place_of(base.debian), cause, suggest(base.debian, releases)))
        # Versions in the matrix take precedence over those in dependency files.
        choice = dependencies.components | {
            key: version for key, version in choice.items() if version or key not in dependencies.components
        }
        used_names = {BASE, *(layer.name for layer in own_layers)}
        components = [
            replace(layer, name=layer.name + COMPONENT_SUFFIX) if layer.name in used_names else layer
            for layer in self._components(choice, dependencies, platform)
        ]
        self.problems += layers.unsupported(components, matrix.components, platform, base)
        self.problems += _unheeded_axes(
            origin, [one for one in components if not (one.implied and base.image)]
        )
        backend = dependencies.repositories.torch_backend
        self.problems += torch.component_clashes(backend, components)
        contents = [*(layer.settings for layer in components), spec]
        # A later check replaces an earlier one of the same name.
        checks = {check.name: check for content in contents for check in content.checks}
        self.problems += order_problems(checks.values())
        startup = plan_startup(spec, place_of(name), self.problems)
        for check in checks.values():
            self.problems += _check_problems(check, startup)
        variables = [*(layer.settings.env for layer in components), dependencies.variables, spec.env]
        self.problems += login_problems(spec, components, variables, checks.values())
        if any(one.layer and hub_cache.is_model(one.request) for one in spec.data.values()):
            variables.insert(0, hub_cache.variables(layers.variables(variables)))
        if dependencies.conda or any(one.specs(CONDA) for one in contents):
            variables.insert(0, {"PATH": layers.CONDA_BIN})
        microarch = self._microarch(origin.microarch)
        environment = Environment(
            name=name,
            image=f"{matrix.name}:{name if platform == platforms[0] else qualified_name(name, platform)}",
            base=base,
            as_of=origin.as_of.pypi,
            layers=(_base_layer(base, spec, torch.is_for_nvidia(backend)), *components, *own_layers),
            variables=layers.variables(variables),
            checks=tuple(checks.values()),
            conda_as_of=origin.as_of.conda,
            repositories=dependencies.repositories,
            platform=platform,
            microarch=microarch if platform == LINUX_AMD64 else None,
            startup=startup,
            origin=origin,
            other_platforms=tuple(one for one in platforms if one != platform),
            labels=dict(sorted(spec.labels.items())),
            host=_own_host(spec.host),
            data=spec.data,
        )
        for diagnostic in dependencies.diagnostics:
            report(replace(diagnostic, environment=environment.key))
        return environment

    def _microarch(self, written: str | None) -> str | None:
        """Return the name of a level, which may be written as x86_64_v3, x86-64-v3, v3 or 3."""
        if written is None:
            return None
        levels, text = LINUX_AMD64.microarchitectures, written.strip().lower().replace("-", "_")
        for number, level in enumerate(levels, 1):
            if text in (level, f"{levels[0]}_v{number}", f"v{number}", str(number)):
                return level
        cause = f"'{written}' is not a level of {LINUX_AMD64.title} processors"
        self.problems.append(Problem(place_of(written), cause, f"Choose from: {', '.join(levels)}."))
        return None

    def _components(self, choice: axes.Choice, dependencies: Dependencies, platform: Platform) -> list[Layer]:
        interpreter = toolchain().interpreter
        implied = interpreter not in choice
        if implied and dependencies.needs_python:
            choice = {located(interpreter, dependencies.needs_python): None} | choice
        if interpreter in choice and not choice[interpreter] and dependencies.pythons:
            choice = choice | {interpreter: self._python_for(choice, dependencies.pythons, platform)}
        routed = [pattern for pattern, _ in dependencies.repositories.pip.routes]
        chosen = rules.choose(choice, self._matrix.components, platform, self.problems, routed)
        return [self._layer(one, implied=implied and one.name == interpreter) for one in chosen]

    def _python_for(self, choice: axes.Choice, pythons: Sequence[str], platform: Platform) -> str:
        """Return the first of the versions that the other components' rules allow, or else the first."""
        for version in pythons:
            broken: list[Problem] = []
            trial = choice | {toolchain().interpreter: version}
            rules.choose(trial, self._matrix.components, platform, broken)
            if not broken:
                return version
        return pythons[0]

    def _layer(self, chosen: rules.SelectedComponent, *, implied: bool) -> Layer:
        key = (chosen.name, chosen.version, chosen.place, chosen.variant)
        if key not in self._layers:
            self._layers[key] = layer = layers.component_layer(chosen)
            self.problems += layers.component_problems(layer)
        return replace(self._layers[key], allowed=chosen.allowed, place=chosen.place, implied=implied)


def _unheeded_axes(origin: Origin, components: Sequence[Layer]) -> Iterator[Problem]:
    """Yield a problem for each axis that names one version of a component, while the image gets another."""
    for layer in components:
        if layer.version and (label := origin.axes.get(layer.name)) and layer.name in origin.spec.axes:
            axis = origin.spec.axes[layer.name]
            value = label if axis[0][0] is None else dict(axis).get(label)
            if not isinstance(value, str) or not value[:1].isdigit():
                continue
            if not version_ranges.overlaps(layer.version, [plain_version(value)]):
                cause = f"the axis '{layer.name}' does not choose the version of the component of that name"
                way_out = f'Write `components: {{{layer.name}: "{{{layer.name}}}"}}`, or rename the axis.'
                yield Problem(place_of(axis[0][1]), cause, way_out)


def _base_layer(base: Base, spec: EnvironmentSpec, uses_gpu: bool) -> Layer:
    """Return the lowest layer. It also carries the entry's settings that belong to no layer of its own."""
    layer = layers.base_layer(base)
    own = {
        "optional_libraries": spec.optional_libraries,
        "imports": spec.imports,
        "host": _host_needs(spec.host, uses_gpu),
    }
    return replace(layer, settings=layer.settings.model_copy(update=own))


def _default_first(origin: Origin) -> list[Platform]:
    """Return an environment's platforms in the matrix's order, but with this machine's first."""
    host = host_platform()
    return sorted((PLATFORMS[name] for name in origin.platforms), key=lambda one: one != host)


def _name_clashes(environments: Mapping[str, Environment]) -> Iterator[Problem]:
    """Yield a problem for each environment whose name another one uses for one of its platforms."""
    for one in environments.values():
        if one.platforms == (LINUX_AMD64,):
            continue
        for platform in one.platforms:
            if other := environments.get(qualified_name(one.name, platform)):
                cause = f"'{other.name}' is also the name of {one.name}'s image for {platform}"
                yield Problem(place_of(other.name), cause, "Rename one of them.")


def _check_problems(check: Check, startup: Startup) -> Iterator[Problem]:
    if check.name in BUILT_IN_CHECKS:
        yield Problem(place_of(check.name), f"'{check.name}' is a built-in check", "Choose another name.")
    if check.service and not (startup.command or startup.entrypoint):
        cause = f"the check '{check.name}' has no service to start"
        yield Problem(place_of(check.name), cause, "Give the environment a 'command'.")
    elif check.service and not (startup.health or startup.tcp_ports):
        cause = f"the check '{check.name}' cannot tell when the service is ready"
        yield Problem(
            place_of(check.name), cause, "Give the environment a 'healthcheck', or 'expose' its port."
        )
    yield from (no_such_file(name) for name in check.files if not file_named(name).is_file())


def _own_host(host: Host) -> OwnHost:
    """Return an environment's `host` with absolute paths. Of two that clash, the last wins."""
    volumes = (parse_volume(text, Path(place_of(text).file).parent) for text in host.volumes)
    return OwnHost(
        tuple({volume.target: volume for volume in volumes}.values()),
        without_overridden(tuple(map(str, host.ports))),
        None if host.gpus is None else parse_gpus(host.gpus),
        host.shm_size,
    )


def _host_needs(host: Host, uses_gpu: bool) -> HostNeeds:
    """Return the part of an environment's `host` that a component could have too."""
    needs = {key: getattr(host, key) for key in host.model_fields_set & HostNeeds.model_fields.keys()}
    if parse_gpus(host.gpus) if host.gpus else uses_gpu:
        needs.setdefault("gpu", Gpu())
    return HostNeeds().model_copy(update=needs)
