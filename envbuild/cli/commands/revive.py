"""envbuild revive"""

from typing import Annotated

import typer

from envbuild.base.progress import say
from envbuild.cli import options

EXAMPLE = "Example: envbuild revive && envbuild run -- python train.py"


def command(
    matrix: options.Matrix = None,
    rounds: Annotated[
        int, typer.Option("--rounds", metavar="N", min=1, help="The most images to build and check.")
    ] = 20,
    as_json: options.Json = False,
    junit: options.Junit = None,
    report: options.Report = None,
    summary: options.Summary = None,
) -> None:
    """Make this repository run again: write a matrix, build it, and repair it until its checks pass."""
    from envbuild.base.logs import printable
    from envbuild.cli.outcomes import finish
    from envbuild.features.revive.bench import Bench
    from envbuild.features.revive.session import revive
    from envbuild.matrix.load import LOCAL_MATRIX
    from envbuild.workspace import open_file

    path = matrix or LOCAL_MATRIX
    with open_file(path, offline=False) as workspace:
        bench = Bench(workspace)
        revival = revive(bench, rounds)
        count = f"{revival.rounds} round{'s' * (revival.rounds != 1)}"
        if revival.left:
            left = "".join(f"\n  {printable(text)}" for text in revival.left)
            say(f"Not revived, after {count}. {path} is the best matrix so far. What is left:{left}")
        else:
            say(f"Revived in {count}. {path} gives the reason for each choice.")
        finish(
            bench.workspace, [revival.outcome], as_json=as_json, junit=junit, report=report, summary=summary
        )
