"""envbuild export"""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.errors import InputError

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
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            show_default=False,
            help="A folder, or for a tar or a SIF the file. Default: this folder.",
        ),
    ] = ".",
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
    cpus: Annotated[
        int | None,
        typer.Option(
            "--cpus", metavar="N", help="Its CPUs for each task. Default: a share of four for each GPU."
        ),
    ] = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    registry: options.Registry = None,
    offline: options.Offline = False,
) -> None:
    """Write an image for other tools: skopeo, docker load, Apptainer, Slurm or an editor."""
    from envbuild.features.run.devcontainer import export_devcontainer
    from envbuild.publish.export import export
    from envbuild.publish.slurm.resources import Resources
    from envbuild.workspace import open_workspace

    resources = Resources(nodes, tasks, gpus, cpus)
    if kind is not FormatChoice.slurm and resources != Resources():
        raise InputError(
            f"--nodes, --tasks, --gpus and --cpus are for a Slurm job, not for --format {kind.value}",
            "Leave them out, or give --format slurm.",
        )
    if kind is not FormatChoice.devcontainer and registry is not None:
        raise InputError(
            f"--format {kind.value} exports the local image", "Leave out --registry, and pull first."
        )
    with open_workspace(matrix, offline=offline) as workspace:
        environment = options.named_or_only(workspace.plan, name, platform)
        if kind is FormatChoice.devcontainer:
            written = [export_devcontainer(workspace, environment, Path(output), registry)]
        else:
            written = export(workspace, environment, kind.value, output, resources)
    print(*written, sep="\n")
