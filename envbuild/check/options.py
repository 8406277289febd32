"""Which of an environment's checks to run, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envbuild.plan.model import Environment
from envbuild.plan.planner import BUILT_IN_CHECKS

DATA_INPUT = "data"


@dataclass(frozen=True)
class CheckOptions:
    only: tuple[str, ...] = ()
    data: Path | None = None
    """A folder that replaces every check's input named `data`."""
    require_gpu: bool = False
    keep: Path | None = None
    """Where to save what the checks leave, as ENVIRONMENT/CHECK/."""


def check_names(environment: Environment) -> list[str]:
    return [*BUILT_IN_CHECKS, *(check.name for check in environment.checks)]


def selected(environment: Environment, only: Sequence[str]) -> list[str]:
    """The named checks and those that they come after, in order; or all if none is named."""
    wanted = set(only)
    for check in reversed(environment.checks):
        if check.name in wanted:
            wanted.update(check.after)
    return [name for name in check_names(environment) if name in wanted or not only]
