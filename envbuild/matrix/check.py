"""The model of a check, as a matrix or a component declares it."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from envbuild.base.parsing.fields import CheckName, Line, Many, Model, MultilineText, Name
from envbuild.base.parsing.text import place_of
from envbuild.errors import Problem, suggest
from envbuild.matrix.input import Input


class Check(Model):
    name: CheckName
    run: MultilineText
    files: Many[Line] = ()
    """Programs to copy into the check's container, relative to the file that names them."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    timeout: int = Field(default=300, gt=0, le=86400)
    gpus: int = Field(default=0, ge=0)
    root: bool = False
    after: Many[CheckName] = ()
    """Earlier checks that must pass first. The files that each one left are in /envbuild/after/NAME."""
    nodes: int = Field(default=1, ge=1, le=64)
    """More than one node gives a cluster with ssh between the nodes. `run` runs on the first node."""
    hardware: bool = False
    """Whether the check gets the devices and the adb connection that components ask for under `host`."""


def order_problems(checks: Iterable[Check]) -> Iterator[Problem]:
    """Yield a problem for each name under `after` that is not an earlier check.

    Checks run in the order in which they are written.
    """
    earlier: list[str] = []
    for check in checks:
        for name in check.after:
            if name not in earlier:
                cause = f"'{check.name}' comes after '{name}', which is not an earlier check"
                yield Problem(
                    place_of(name), cause, suggest(name, earlier) if earlier else "Put that one first."
                )
        earlier.append(check.name)
