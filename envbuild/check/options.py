"""Which of an environment's checks to run, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envbuild.check import imports
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.plan.planner import BUILT_IN_CHECKS

DATA_INPUT = "data"


@dataclass(frozen=True)
class CheckOptions:
    """Which checks to run, and how. The defaults run every check. For example:

    CheckOptions(only=("lenet",), data=Path("mnist"), require_gpu=True)
    """

    only: tuple[str, ...] = ()
    """The checks to run, along with those that they depend on. If it is empty, every check runs."""
    data: Path | None = None
    """A folder that replaces every check's input named `data`."""
    require_gpu: bool = False
    """Whether a check fails, instead of being skipped, when the engine has too few GPUs for it."""
    keep: Path | None = None
    """A folder in which to save the files that the checks write, under ENVIRONMENT/CHECK/."""


def check_names(environment: Environment, locked: Locked | None = None) -> list[str]:
    """Return the names of the environment's checks, in the order in which they run."""
    with_python = [imports.NAME] if imports.is_on(environment, locked) else []
    return [*BUILT_IN_CHECKS, *with_python, *(check.name for check in environment.checks)]


def given_data(environment: Environment) -> set[str]:
    """Return the names of the checks whose verdicts depend on `--data`, directly or through `after`."""
    names: set[str] = set()
    for check in environment.checks:
        if DATA_INPUT in check.inputs or names.intersection(check.after):
            names.add(check.name)
    return names


def selected(environment: Environment, locked: Locked, only: Sequence[str]) -> list[str]:
    """Return the named checks and those that they depend on, in order, or every check if none is named."""
    wanted = set(only)
    for check in reversed(environment.checks):
        if check.name in wanted:
            wanted.update(check.after)
    return [name for name in check_names(environment, locked) if name in wanted or not only]
