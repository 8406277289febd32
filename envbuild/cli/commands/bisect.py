"""envbuild bisect"""

import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild.cli import options
from envbuild.cli.output import print_json
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.features.bisect.result import Bisection

EXAMPLE = "Example: envbuild bisect ENV --good 2020-11-20 --bad 2023-01-01 --check NAME"


def command(
    good: Annotated[str, typer.Option("--good", metavar="DATE", help="An as_of with which the checks pass.")],
    bad: Annotated[str, typer.Option("--bad", metavar="DATE", help="A later one with which they fail.")],
    name: options.OptionalName = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    checks: Annotated[
        list[str] | None,
        typer.Option("--check", metavar="NAME", help="Count only this check. Default: every check."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find the day, and then the package releases, that turned a check red."""
    from envbuild.features.bisect.search import bisect
    from envbuild.workspace import open_workspace

    days = _day("--good", good), _day("--bad", bad)
    with open_workspace(matrix, locked=True) as workspace:
        result = bisect(workspace, options.named_or_only(workspace.plan, name, platform), *days, checks or ())
    if as_json:
        print_json(result.as_json())
    else:
        _print(result)


def _day(option: str, text: str) -> datetime.date:
    from pydantic import TypeAdapter, ValidationError

    from envbuild.base.parsing.fields import Day

    try:
        return TypeAdapter[datetime.date](Day).validate_python(text)
    except ValidationError as error:
        details = error.errors()[0]["ctx"]
        raise InputError(f"{option} {details['cause']}", details["way_out"]) from error


def _print(result: "Bisection") -> None:
    boundary = result.boundary
    print(f"Last good day: {boundary.last_good}\nFirst bad day: {boundary.first_bad}")
    if boundary.skipped:
        print("The days between them could not be judged, so it may have broken on one of those:")
    for days in boundary.skipped:
        span = days.first if days.first == days.last else f"{days.first} to {days.last}"
        print(f"  {span}: {days.reason.splitlines()[0].rstrip(':')}")
    print("Culprit:" if len(result.culprits) == 1 else "Culprits, together:")
    for change in result.culprits:
        print(f"  {change}")
    for change in result.required:
        print(f"  with {change}, which is required and is harmless alone")
    print(f"With no other change, {result.reason}")
    if not result.is_minimal:
        print("Some of these could not be built or checked without the others, so fewer may be enough.")
    if result.others_fail:
        print("The day's other changes fail too, so hold these back and bisect again.")
    if result.left_out:
        print(f"These checks did not count, since the good day skipped them: {', '.join(result.left_out)}")
