"""Turn a matrix into a plan, or report every problem that it has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from envbuild.base.parsing.document import repeated
from envbuild.base.parsing.text import file_named, located, place_of
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, Platform, host_platform
from envbuild.errors import InputError, MatrixError, Place, Problem, suggest
from envbuild.matrix.check import Check, order_problems
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec, overlay
from envbuild.matrix.tools import toolchain
from envbuild.net.urls import has_credentials
from envbuild.plan import axes, extends, extras, layers, rules, startup, support
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.dependencies.reader import DependencyReader
from envbuild.plan.logins import login_problems
from envbuild.plan.model import COMPONENT_SUFFIX, Environment, Layer, Origin, Plan, qualified_name
from envbuild.sources.conda import CONDA
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.huggingface import cache as hub_cache
from envbuild.sources.model import BASE
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.spec import parse_pip

BUILT_IN_CHECKS = ("versions", "libraries")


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
        defaults = self._with_lower_keys(self._matrix.spec.defaults)
        entries = {}
        entries = extends.extended_entries(self._matrix, self._with_lower_keys, self.problems)
        for pattern, own in entries.items():
            entries[pattern] = spec = defaults.model_copy(update=overlay(defaults, own))
            self.problems += axes.unmatched_exclusions(spec.model_copy(update={"exclude": own.exclude}))
        axes.check_count(entries)
        result: dict[str, Environment] = {}
        others: dict[str, tuple[Environment, ...]] = {}
        for pattern, spec in entries.items():
            platforms = _default_first(Origin(self._matrix, spec, {}))
            additions = {platform: self.additions(spec, platform) for platform in platforms}
            for name, choice in axes.expand(pattern, spec, self.problems):
                if name in result:
                    self.problems.append(repeated(name, result[name].name))
                    continue
                origin = Origin(self._matrix, spec, choice)
                result[name], *rest = (
                    self.environment(name, origin, one, *additions[one]) for one in platforms
                )
                if rest:
                    others[name] = tuple(rest)
        self.problems += _name_clashes(result)
        return Plan(result, others)

    def additions(self, spec: EnvironmentSpec, platform: Platform) -> tuple[Dependencies, tuple[Layer, ...]]:
        """Return what an entry adds to its components, and the layers that hold it."""
        dependencies = self._dependency_reader.gather(spec, platform)
        return dependencies, tuple(extras.extra_layers(spec, dependencies, self.problems))

    def _with_lower_keys(self, spec: EnvironmentSpec) -> EnvironmentSpec:
        """Return the entry with lower-case component names, and report duplicate components and checks."""
        first: dict[str, str] = {}
        for check in spec.checks:
            if first.setdefault(check.name, check.name) is not check.name:
                self.problems.append(repeated(check.name, first[check.name]))
        return spec.model_copy(update={"components": axes.lower_keys(spec.components, self.problems)})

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
        if base.debian not in known_releases().releases:
            cause = f"unknown Debian release '{base.debian}'"
            self.problems.append(
                Problem(place_of(base.debian), cause, suggest(base.debian, known_releases().releases))
            )
        # Versions in the matrix take precedence over those in dependency files.
        choice = dependencies.components | {
            key: version for key, version in choice.items() if version or key not in dependencies.components
        }
        used_names = {BASE, *(layer.name for layer in own_layers)}
        components = [
            replace(layer, name=layer.name + COMPONENT_SUFFIX) if layer.name in used_names else layer
            for layer in self._components(choice, dependencies, platform)
        ]
        self.problems += support.unsupported(components, matrix.components, platform, base)
        contents = [*(layer.settings for layer in components), spec]
        # A later check replaces an earlier one of the same name.
        checks = {check.name: check for content in contents for check in content.checks}
        self.problems += order_problems(checks.values())
        for check in checks.values():
            self.problems += _check_problems(check)
        conda_path = (
            {"PATH": layers.CONDA_BIN}
            if dependencies.conda or any(one.specs(CONDA) for one in contents)
            else {}
        )
        variables = [*(layer.settings.env for layer in components), dependencies.variables, spec.env]
        self.problems += login_problems(spec, components, variables, checks.values())
        if any(one.layer and hub_cache.is_model(one.request) for one in spec.data.values()):
            variables.insert(0, hub_cache.variables(layers.variables(variables)))
        microarch = self._microarch(origin.microarch, LINUX_AMD64)
        bottom = layers.base_layer(base)
        settings = bottom.settings.model_copy(
            update={
                "optional_libraries": spec.optional_libraries,
                "imports": spec.imports,
                "host": startup.host_needs(spec.host),
            }
        )
        return Environment(
            name=name,
            image=f"{matrix.name}:{name if platform == platforms[0] else qualified_name(name, platform)}",
            base=base,
            as_of=origin.as_of.pypi,
            layers=(replace(bottom, settings=settings), *components, *own_layers),
            variables=layers.variables([conda_path, *variables]),
            checks=tuple(checks.values()),
            conda_as_of=origin.as_of.conda,
            repositories=dependencies.repositories,
            platform=platform,
            microarch=microarch if platform == LINUX_AMD64 else None,
            command=startup.command_words(spec, self.problems),
            origin=origin,
            other_platforms=tuple(one for one in platforms if one != platform),
            entrypoint=tuple(map(str, spec.entrypoint)),
            workdir=spec.workdir,
            host=startup.own_host(spec.host),
            data=spec.data,
        )

    def _microarch(self, written: str | None, platform: Platform) -> str | None:
        """Return the name of a level, which may be written as x86_64_v3, x86-64-v3, v3 or 3."""
        if written is None:
            return None
        levels, text = platform.microarchitectures, written.strip().lower().replace("-", "_")
        for number, level in enumerate(levels, 1):
            if text in (level, f"{levels[0]}_v{number}", f"v{number}", str(number)):
                return level
        cause = f"'{written}' is not a level of {platform.title} processors"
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
        return [
            replace(self._layer(one), implied=True)
            if implied and one.name == interpreter
            else self._layer(one)
            for one in chosen
        ]

    def _python_for(self, choice: axes.Choice, pythons: Sequence[str], platform: Platform) -> str:
        """Return the first of the versions that the other components' rules allow, or else the first."""
        for version in pythons:
            broken: list[Problem] = []
            rules.choose(
                choice | {toolchain().interpreter: version}, self._matrix.components, platform, broken
            )
            if not broken:
                return version
        return pythons[0]

    def _layer(self, chosen: rules.SelectedComponent) -> Layer:
        key = (chosen.name, chosen.version, chosen.place, chosen.variant)
        if key not in self._layers:
            self._layers[key] = layer = layers.component_layer(chosen)
            self.problems += _pip_problems(layer)
            self.problems += _missing_files(layer.settings.script, layer.settings.compile)
        return replace(self._layers[key], allowed=chosen.allowed, place=chosen.place)


def _default_first(origin: Origin) -> list[Platform]:
    """Return an environment's platforms in the matrix's order, but with this machine's first."""
    host = host_platform()
    return sorted((PLATFORMS[name] for name in origin.platforms), key=lambda one: one != host)


def _name_clashes(environments: Mapping[str, Environment]) -> Iterator[Problem]:
    """Yield a problem for each environment whose name another one uses for one of its platforms."""
    for one in environments.values():
        for platform in one.platforms if one.other_platforms or one.stem != one.name else ():
            if other := environments.get(qualified_name(one.name, platform)):
                cause = f"'{other.name}' is also the name of {one.name}'s image for {platform}"
                yield Problem(place_of(other.name), cause, "Rename one of them.")


def _check_problems(check: Check) -> Iterator[Problem]:
    if check.name in BUILT_IN_CHECKS:
        yield Problem(place_of(check.name), f"'{check.name}' is a built-in check", "Choose another name.")
    yield from _missing_files(*check.files)


def _pip_problems(layer: Layer) -> Iterator[Problem]:
    for spec in layer.settings.specs(PYPI):
        try:
            line = parse_pip(spec)
        except InputError as error:
            yield Problem(place_of(spec), error.cause, f"Give {layer.name} a version in the matrix.")
            continue
        if line.path or has_credentials(line.url):
            cause = (
                f"a component cannot take {line.display_name} from a local path, "
                "or with a login in its address"
            )
            yield Problem(place_of(spec), cause, "List it under the environment's own 'pip'.")


def _missing_files(*names: str | None) -> Iterator[Problem]:
    for name in names:
        if name and not file_named(name).is_file():
            way_out = "Paths are relative to the file that names them."
            yield Problem(place_of(name), f"there is no file {file_named(name)}", way_out)
