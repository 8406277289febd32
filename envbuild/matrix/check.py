"""The model of a check, as a matrix or a component declares it."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from envbuild.base.parsing.fields import CheckName, Line, Many, Model, MultilineText, Name
from envbuild.base.parsing.text import place_of
from envbuild.errors import Problem, suggest
from envbuild.matrix.input import Input


class Check(Model):
    name: CheckName = Field(description="The check's name. It is required.")
    run: MultilineText = Field(
        description="The command, which runs under `bash -eo pipefail`. It is required."
    )
    files: Many[Line] = Field(
        default=(),
        description="Files to copy into `/envbuild/checks/`, without their folders. Paths are relative to "
        "the YAML file.",
    )
    inputs: dict[Name, Input] = Field(
        default_factory=dict,
        description="Locked files that only this check gets, each in `/envbuild/inputs/NAME/`.",
    )
    timeout: int = Field(
        default=300,
        gt=0,
        le=86400,
        description="The number of seconds after which the check is stopped and fails, up to 86,400 (default "
        "300).",
    )
    gpus: int = Field(
        default=0,
        ge=0,
        description="How many GPUs the check needs (default 0). It is skipped if there are fewer usable "
        "ones.",
    )
    root: bool = Field(default=False, description="If true, the check runs as root.")
    after: Many[CheckName] = Field(
        default=(),
        description="Earlier checks that must all pass, or else this one is skipped. Their output files are "
        "in `/envbuild/after/NAME/`.",
    )
    nodes: int = Field(
        default=1,
        ge=1,
        le=64,
        description="How many containers to start, up to 64 (default 1). More than one makes a cluster with "
        "ssh between its nodes, and the command runs on the first.",
    )
    hardware: bool = Field(
        default=False,
        description="If true, the check gets the devices and the adb connection that the components ask for "
        "under `host`. If it uses the host's adb server, it also gets the host's network.",
    )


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
