"""Find the entry of `environments` that a command means, and what its environments already ask for."""

from dataclasses import dataclass

from envbuild.base.parsing.text import place_of
from envbuild.errors import InputError
from envbuild.features.edit.specs import Specs
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.net.urls import redact
from envbuild.plan import axes
from envbuild.plan.model import Environment, Plan
from envbuild.sources.pypi import PYPI


@dataclass(frozen=True)
class Entry:
    """An entry of a matrix's `environments`. Its methods return specs that know where they are written."""

    key: str
    """Its name as it is written, such as py{python}."""
    is_inherited: bool
    """Whether a matrix that this one extends has it."""
    environments: tuple[Environment, ...]
    """Those that it expands to, on every platform."""

    def listed(self, specs: Specs) -> tuple[str, ...]:
        """Return the specs in its own list, in `defaults`, and in whatever it extends."""
        return spec_of(self.environments[0]).specs(specs.source)

    def listed_for(self, specs: Specs, package: str) -> list[str]:
        return specs.of_package(package, self.listed(specs))

    def from_files(self, specs: Specs, package: str) -> list[list[str]]:
        """Return what dependency files and local projects ask of a package, for each environment.

        They ask nothing of a package that a matrix lists.
        """
        name = None if self.listed_for(specs, package) else f"extra-{specs.source.matrix_key}"
        layers = ([layer for layer in one.layers if layer.name == name] for one in self.environments)
        return [
            specs.of_package(package, (spec for layer in some for spec in layer.settings.specs(specs.source)))
            for some in layers
        ]

    def constraints(self, specs: Specs, package: str) -> list[str]:
        """Return the bounds that constraints files put on a package."""
        bounds = self.environments[0].repositories.pip.constraints if specs.source is PYPI else ()
        return specs.of_package(package, bounds)

    def components_with(self, specs: Specs, package: str) -> list[str]:
        """Return the names of the components that ask for a package."""
        components = (layer for layer in self.environments[0].layers if layer.version)
        return [one.name for one in components if specs.of_package(package, one.settings.specs(specs.source))]


def spec_of(environment: Environment) -> EnvironmentSpec:
    assert environment.origin
    return environment.origin.spec


def find_entry(matrix: Matrix, plan: Plan, name: str | None) -> Entry:
    """Return the entry that has a name or that gives the environment of that name, or else the only entry."""
    keys = {key: key for key in matrix.spec.environments}
    if name is None and len(keys) > 1:
        names = ", ".join(list(plan.environments)[:30])
        raise InputError("no environment was named", f"Give one of: {names}.")
    if name is None or name in keys:
        key = keys[name or next(iter(keys))]
        first = next(one for one in plan.environments.values() if _gives(key, one))
    else:
        first = _environment(plan, name)
        key = next(key for key in keys if _gives(key, first))
    environments = tuple(one for one in plan.by_key.values() if spec_of(one) is spec_of(first))
    # When matrices are merged, an entry keeps the key of the first that has it.
    return Entry(key, place_of(key).file != str(matrix.path), environments)


def _environment(plan: Plan, name: str) -> Environment:
    try:
        return plan.select([redact(name)])[0]
    except InputError as error:
        way_out = f"{error.way_out}\nIf you meant a package, give it an option of its own, such as --pip."
        raise InputError(error.cause, way_out) from error


def _gives(key: str, environment: Environment) -> bool:
    """Return whether an environment comes from the entry that has a key."""
    assert environment.origin
    if environment.name in environment.origin.matrix.spec.environments:
        return key == environment.name
    names = (name for name, _ in axes.expand(key, spec_of(environment), []))
    return place_of(key) == place_of(environment.name) and environment.name in names
