"""Keep a lock usable after a shipped component has come to ask for other files than the lock has.

components/NAME.yaml holds the settings that such a component had in 0.1.0, when none had a table of releases.
They apply to an environment for as long as its entry in the lock suits them, and not the current ones.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pydantic import Field

from envbuild.base import paths
from envbuild.base.parsing.fields import Line, Many, Model
from envbuild.base.parsing.validate import read_strictly
from envbuild.base.progress import say
from envbuild.errors import InputError, MatrixError
from envbuild.lock import file as lock_file
from envbuild.lock.environment import why_stale
from envbuild.matrix.component import VersionVariant
from envbuild.matrix.load import Matrix
from envbuild.matrix.releases import Range
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment, Plan
from envbuild.plan.planner import make_plan, plan_environment

_FOLDER = Path(__file__).parent / "components"


class _OldSettings(Model):
    lacks: dict[Range, Line] = Field(default_factory=dict)
    """What an image lacks with these settings, by the component's versions."""
    versions: Many[VersionVariant]


@dataclass(frozen=True)
class KeptPlan:
    """A plan in which some environments may have their components' old settings."""

    plan: Plan
    renewed: Plan
    """The same, but with the current settings wherever the old ones lack something."""
    lacks: Mapping[str, str] = field(default_factory=dict)
    """What those environments lack, by their keys."""

    def warn(self, environments: Iterable[Environment]) -> None:
        for one in environments:
            if lack := self.lacks.get(one.key):
                say(f"warning: {one.key}: its lock predates {lack}. `envbuild lock {one.name}` adds it.")


def plan_for_lock(matrix: Matrix) -> KeptPlan:
    """Return a matrix's plan, with the old settings wherever its lock suits only those.

    Raises MatrixError if the matrix has problems. A lock that cannot be read is left to those who need it.
    """
    try:
        plan = make_plan(matrix)
    except MatrixError:
        # A version that a table of releases leaves out may still be in the lock.
        with suppress(InputError):
            plan = make_plan(_with_old_settings(matrix))
            affected, lock = _affected(matrix, plan), lock_file.read_lock(lock_file.lock_path(matrix.path))
            if affected and not any(why_stale(one, lock.get(one.key)) for one in affected):
                return KeptPlan(plan, plan)
        raise
    kept: dict[str, Environment] = {}
    with suppress(InputError):
        kept = {one.key: one for one in _kept(matrix, plan)}
    lacks = {key: lack for key, one in kept.items() for lack in _lacks(one)}
    whole = {key: one for key, one in kept.items() if key not in lacks}
    return KeptPlan(plan.with_environments(kept), plan.with_environments(whole), lacks)


def _kept(matrix: Matrix, plan: Plan) -> Iterator[Environment]:
    affected = _affected(matrix, plan)
    lock = lock_file.read_lock(lock_file.lock_path(matrix.path)) if affected else {}
    stale = [one for one in affected if one.key in lock and why_stale(one, lock[one.key])]
    old_matrix = _with_old_settings(matrix) if stale else matrix
    for one in stale:
        assert one.origin
        with suppress(MatrixError):
            old = plan_environment(one.name, replace(one.origin, matrix=old_matrix), one.platform)
            if not why_stale(old, lock[one.key]):
                yield old


def _changed(matrix: Matrix) -> list[str]:
    """Return the names of the components that have old settings, and that the user has not replaced."""
    shipped = paths.MATRICES / "components"
    return [file.stem for file in _FOLDER.glob("*.yaml") if shipped / file.name in matrix.components.files]


def _affected(matrix: Matrix, plan: Plan) -> list[Environment]:
    names = _changed(matrix)
    return [one for one in plan.by_key.values() if one.components.keys() & names]


@cache
def _settings(name: str) -> _OldSettings:
    return read_strictly(_OldSettings, _FOLDER / f"{name}.yaml")


def _with_old_settings(matrix: Matrix) -> Matrix:
    catalogue = matrix.components
    for name in _changed(matrix):
        versions = (*catalogue[name].versions, *map(_without_second_copy, _settings(name).versions))
        old = catalogue[name].model_copy(update={"versions": versions, "releases": None})
        catalogue = catalogue.replacing(name, old)
    return replace(matrix, components=catalogue)


def _without_second_copy(entry: VersionVariant) -> VersionVariant:
    """Return an entry that installs a wheel by its address without the component's main package."""
    has_wheel = any(one.install for one in entry.inputs.values())
    return entry.model_copy(update={"package": None}) if has_wheel else entry


def _lacks(environment: Environment) -> Iterator[str]:
    assert environment.origin
    for name in environment.components.keys() & _changed(environment.origin.matrix):
        for versions, lack in _settings(name).lacks.items():
            if version_ranges.within(environment.components[name], [versions]):
                yield lack
