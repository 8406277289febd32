"""envbuild export"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options

EXAMPLE = "Example: envbuild export cpu --format apptainer -o cpu.sif"


class FormatChoice(str, Enum):
    """The values of `--format`."""

    oci = "oci"
    docker = "docker"
    apptainer = "apptainer"
    slurm = "slurm"
    devcontainer = "devcontainer"


def command(
    kind: Annotated[FormatChoice, typer.Option("--format", help="A tar, a SIF, a job, or settings.")],
    name: options.OptionalName = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A folder, or for a tar or a SIF the file. Default: this folder."
        ),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option("--nodes", metavar="N", help="The Slurm job's nodes. Default: 1.")
    ] = None,
    tasks: Annotated[
        int | None,
        typer.Option("--tasks", metavar="N", help="Its tasks, or ranks, in all. Default: one for each node."),
    ] = None,
    gpus: Annotated[
        int | None,
        typer.Option("--gpus", metavar="N", help="Its GPUs in all. Default: what the environment asks for."),
    ] = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    registry: options.Registry = None,
    offline: options.Offline = False,
) -> None:
    """Write an image for other tools: skopeo, docker load, Apptainer, Slurm or an editor."""
    from envbuild.publish.export import export
    from envbuild.publish.slurm.resources import Resources
    from envbuild.workspace import open_workspace

    resources = Resources(nodes, tasks, gpus)
    with open_workspace(matrix, offline=offline) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        for path in export(workspace, environment, kind.value, output or Path(), registry, resources):
            print(path)
