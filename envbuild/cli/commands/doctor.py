"""envbuild doctor"""

from dataclasses import asdict
from typing import Annotated

import typer

from envbuild import __version__
from envbuild.base import logs
from envbuild.base.platforms import parse_platform
from envbuild.cli import options
from envbuild.cli.output import print_json, print_table
from envbuild.errors import HostError

EXAMPLE = "Example: envbuild doctor gpu-cuda101"


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[ENV]", help="An environment. Default: the machine in general.")
    ] = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    as_json: options.Json = False,
) -> None:
    """Say whether this machine can build and run an environment, and what to do if not."""
    from envbuild.features.diagnose.doctor.gather import gather
    from envbuild.features.diagnose.doctor.judge import judge
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environment = options.select(workspace.plan, [name], platform)[0] if name else None
        asked = (
            parse_platform(platform) if platform else (environment or workspace.plan.select(())[0]).platform
        )
        facts = gather(workspace, environment, asked)
    diagnoses = judge(facts, workspace.plan, environment, asked)
    if as_json:
        found = {"facts": asdict(facts), "verdicts": [asdict(one) for one in diagnoses]}
        print_json({"envbuild": __version__, "environment": name, **found})
    else:
        rows = []
        for one in diagnoses:
            first, *rest = logs.printable(one.finding).splitlines()
            rest += [f"-> {one.way_out}"] if one.way_out else []
            rows += [(one.subject, one.status, first), *(("", "", line) for line in rest)]
        print_table(("Subject", "Result", "Details"), rows)
    if any(one.status == "failed" for one in diagnoses):
        raise typer.Exit(HostError.exit_status)
