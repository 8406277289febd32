"""envbuild render"""

from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.errors import InputError

EXAMPLE = "Example: envbuild render cpu --context cpu-context"


def command(
    names: options.Names = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            file_okay=False,
            help="Where the Dockerfiles go. Default: dockerfiles/rendered.",
        ),
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a Dockerfile is stale.")
    ] = False,
    context: Annotated[
        Path | None,
        typer.Option(
            "--context",
            metavar="DIR",
            help="Write a folder that `docker build` takes; for several, one each and a bake file.",
        ),
    ] = None,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Write the Dockerfiles, or whole build contexts."""
    from envbuild.publish.dockerfiles import check_dockerfiles, write_contexts, write_dockerfiles
    from envbuild.workspace import open_workspace
    from envbuild.workspace.trust.gate import inside

    if context and (check or output):
        raise InputError("--context goes with neither --check nor --output", "Give one or the other.")
    folder = context or output or inside(Path(), "dockerfiles/rendered")
    with open_workspace(matrix, locked=locked or check, offline=offline) as workspace:
        environments = options.select(workspace.plan, names, platform)
        if not context and platform is None:
            environments = workspace.plan.every_platform(names or ())
        if check:
            check_dockerfiles(workspace, environments, folder)
            return
        for path in (write_contexts if context else write_dockerfiles)(workspace, environments, folder):
            print(path)
