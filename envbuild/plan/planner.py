"""From a matrix to a plan, or to every problem that it has."""

from collections.abc import Iterator
from dataclasses import replace

from envbuild.errors import MatrixError, Place, Problem, suggest
from envbuild.matrix.check import Check, order_problems
from envbuild.matrix.document import repeated
from envbuild.matrix.load import Matrix
from envbuild.matrix.platform import platform
from envbuild.matrix.schema import EnvironmentSpec, overlay
from envbuild.matrix.text import located, place_of
from envbuild.plan import axes, layers, rules
from envbuild.plan.model import Environment, Layer, Plan, file_named

BUILT_IN_CHECKS = ("versions", "libraries")


def make_plan(matrix: Matrix) -> Plan:
    planner = _Planner(matrix)
    environments = planner.environments()
    if not environments and not planner.problems:
        place = Place(str(matrix.path), 1)
        planner.problems.append(Problem(place, "there are no environments", "Add one under 'environments'."))
    if planner.problems:
        raise MatrixError(planner.problems)
    return Plan(environments)


class _Planner:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.problems = list(matrix.problems)
        self._layers: dict[tuple[str, str, Place], Layer] = {}

    def environments(self) -> dict[str, Environment]:
        defaults = self._with_lower_keys(self._matrix.spec.defaults)
        entries = {}
        for pattern, written in self._matrix.spec.environments.items():
            own = self._with_lower_keys(written)
            entries[pattern] = spec = defaults.model_copy(update=overlay(defaults, own))
            self.problems += axes.idle_exclusions(spec.model_copy(update={"exclude": own.exclude}))
        axes.check_count(entries)
        result: dict[str, Environment] = {}
        for pattern, spec in entries.items():
            for name, choice in axes.expand(pattern, spec, self.problems):
                if name in result:
                    self.problems.append(repeated(name, result[name].name))
                else:
                    result[name] = self._environment(name, choice, spec)
        return result

    def _with_lower_keys(self, spec: EnvironmentSpec) -> EnvironmentSpec:
        first: dict[str, str] = {}
        for check in spec.checks:
            if first.setdefault(check.name, check.name) is not check.name:
                self.problems.append(repeated(check.name, first[check.name]))
        return spec.model_copy(update={"components": axes.lower_keys(spec.components, self.problems)})

    def _environment(self, name: str, choice: axes.Choice, spec: EnvironmentSpec) -> Environment:
        matrix = self._matrix
        base = spec.base or matrix.spec.base
        if base.debian not in platform().releases:
            cause = f"unknown Debian release '{base.debian}'"
            self.problems.append(
                Problem(place_of(base.debian), cause, suggest(base.debian, platform().releases))
            )
        if spec.pip:
            choice = {located(platform().interpreter, place_of(spec.pip[0])): None} | choice
        components = [self._layer(one) for one in rules.choose(choice, matrix.components, self.problems)]
        contents = [*(layer.traits for layer in components), spec]
        # A later check replaces an earlier one of the same name.
        checks = {check.name: check for content in contents for check in content.checks}
        self.problems += order_problems(checks.values())
        for check in checks.values():
            self.problems += _check_problems(check)
        conda_path = {"PATH": layers.CONDA_BIN} if any(content.conda for content in contents) else {}
        bottom = layers.base_layer(base)
        traits = bottom.traits.model_copy(update={"optional_libraries": spec.optional_libraries})
        return Environment(
            name=name,
            image=f"{matrix.name}:{name}",
            base=base,
            as_of=spec.as_of or matrix.spec.as_of,
            layers=(replace(bottom, traits=traits), *components, *layers.extra_layers(spec)),
            variables=layers.variables([conda_path, *(content.env for content in contents)]),
            checks=tuple(checks.values()),
        )

    def _layer(self, chosen: rules.Chosen) -> Layer:
        key = (chosen.name, chosen.version, chosen.place)
        if key not in self._layers:
            self._layers[key] = layer = layers.component_layer(chosen)
            self.problems += _missing_files(layer.traits.script, layer.traits.compile)
        return replace(self._layers[key], allowed=chosen.allowed)


def _check_problems(check: Check) -> Iterator[Problem]:
    if check.name in BUILT_IN_CHECKS:
        yield Problem(place_of(check.name), f"'{check.name}' is a built-in check", "Choose another name.")
    yield from _missing_files(*check.files)


def _missing_files(*names: str | None) -> Iterator[Problem]:
    for name in names:
        if name and not file_named(name).is_file():
            way_out = "Paths are relative to the file that names them."
            yield Problem(place_of(name), f"there is no file {file_named(name)}", way_out)
