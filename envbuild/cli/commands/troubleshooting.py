"""doctor, explain and bisect."""

import datetime
import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from envbuild import __version__
from envbuild.base import logs
from envbuild.base.platforms import parse_platform
from envbuild.base.progress import say
from envbuild.cli import options
from envbuild.cli.output import print_json, print_table, warnings_of
from envbuild.cli.section import Section
from envbuild.errors import HostError, InputError

if TYPE_CHECKING:
    from envbuild.features.bisect.search import Bisection

section = Section("Find out what is wrong")


@section.command("doctor", example="envbuild doctor gpu-cuda101")
def doctor(
    name: Annotated[
        str | None, typer.Argument(metavar="[ENV]", help="An environment. Default: the machine in general.")
    ] = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    as_json: options.Json = False,
) -> None:
    """Say whether this machine can build and run an environment, and what to do if not.

    With no name, it examines the machine in general. It exits 3 if something fails.
    """
    from envbuild.features.diagnose.doctor.gather import gather
    from envbuild.features.diagnose.doctor.judge import judge
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform) if name else None
        typical = environment or workspace.plan.select(())[0]
        target = parse_platform(platform) if platform else typical.platform
        facts = gather(workspace, environment, target)
    diagnoses = judge(facts, workspace.plan, environment, target)
    if as_json:
        print_json(
            {
                "envbuild": __version__,
                "environment": name,
                "facts": asdict(facts),
                "verdicts": [asdict(one) for one in diagnoses],
                "warnings": warnings_of(typical),
            }
        )
    else:
        rows = []
        for one in diagnoses:
            first, *rest = logs.printable(one.finding).splitlines()
            if one.way_out:
                rest.append(f"-> {one.way_out}")
            rows.append((one.subject, str(one.status), first))
            rows += [("", "", line) for line in rest]
        print_table(("Subject", "Result", "Details"), rows)
    if any(one.status == "failed" for one in diagnoses):
        raise typer.Exit(HostError.exit_status)


@section.command("explain", example="envbuild run cpu -- python train.py 2>&1 | envbuild explain")
def explain(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", show_default=False, help="A log. Default: stdin.")
    ] = None,
    matrix: options.Matrix = None,
    as_json: options.Json = False,
) -> None:
    """Give the cause and the fix of the errors in a log.

    With no file, it reads stdin. It exits 1 if it knows none of the errors.
    """
    from envbuild.features.diagnose.explain import blocks, load_knowledge, search
    from envbuild.matrix.load import find_matrix

    knowledge = load_knowledge(find_matrix(matrix).path)
    path = None if str(file) == "-" else file
    # Check the path here, since typer 0.29.1 would reject "-" as a missing file.
    if path and (path.is_dir() or not path.exists()):
        raise InputError(f"there is no file {path}", "Name a log, or pipe one in.")
    if not path and sys.stdin.isatty():
        say("Paste the log, then press Ctrl-D (on Windows, Ctrl-Z and Enter).")
    with path.open("rb") if path else nullcontext(sys.stdin.buffer) as log:
        findings = search(blocks(log), knowledge)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    elif findings:
        print("\n\n".join(f"Line {f.line}: {f.text}\n  Cause: {f.cause}\n  Fix: {f.fix}" for f in findings))
    if not findings:
        say("envbuild does not know any error in this text. `envbuild doctor ENV` checks the machine.")
        raise typer.Exit(1)


@section.command("bisect", example="envbuild bisect ENV --good 2020-11-20 --bad 2023-01-01 --check NAME")
def bisect(
    good: Annotated[
        str, typer.Option("--good", metavar="DATE", help="A value of 'as_of' with which the checks pass.")
    ],
    bad: Annotated[str, typer.Option("--bad", metavar="DATE", help="A later date with which they fail.")],
    name: options.Name = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    checks: Annotated[
        list[str] | None,
        typer.Option(
            "--check",
            metavar="NAME",
            help="Count only this check and those that it comes after. It may be repeated. "
            "Default: every check that the good day does not skip.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find the day, and then the package releases, that turned a check red.

    It exits 1 unless the good day passes and the bad day fails. It then halves the range, and tries that
    day's changes until none can be dropped. If the checks broke more than once, it finds one of those days.
    A day that cannot be locked, built or checked is skipped. Your matrix, lock, image and results stay as
    they are, and the images that it builds are removed.

    Debian's packages, components, pinned versions and your own files do not move. conda's date moves if the
    matrix gives conda one, or if the environment has its own conda packages and no 'as_of'. Yanked releases
    are passed over, so users may have seen the failure before the first bad day.
    """
    from envbuild.features.bisect.search import bisect
    from envbuild.workspace import open_workspace

    good_day, bad_day = _parse_day("--good", good), _parse_day("--bad", bad)
    with open_workspace(matrix, locked=True) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        result = bisect(workspace, environment, good_day, bad_day, checks or ())
    if as_json:
        print_json(result.as_json() | {"warnings": warnings_of(environment)})
    else:
        _print_bisection(result)


def _parse_day(option: str, text: str) -> datetime.date:
    from pydantic import TypeAdapter, ValidationError

    from envbuild.base.parsing.fields import Day

    try:
        return TypeAdapter[datetime.date](Day).validate_python(text)
    except ValidationError as error:
        details = error.errors()[0]["ctx"]
        raise InputError(f"{option} {details['cause']}", details["way_out"]) from error


def _print_bisection(result: "Bisection") -> None:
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
