"""push, pull, export and ci."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.cli.section import Command, Section
from envbuild.errors import InputError

section = Section("Share images")


class CompressionChoice(str, Enum):
    """The values of `--compression`."""

    gzip = "gzip"
    zstd = "zstd"


@section.command("push", example="envbuild push cpu --registry ghcr.io/team")
def push(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: Annotated[
        str | None,
        typer.Option(
            "--platform",
            metavar="PLATFORM",
            help="Push only this platform. Default: all those built here.",
        ),
    ] = None,
    registry: options.Registry = None,
    tags: Annotated[
        list[str] | None,
        typer.Option(
            "--tag",
            metavar="TAG",
            help="Also give it this tag, in which {env} stands for its name. May be repeated.",
        ),
    ] = None,
    compression: Annotated[
        CompressionChoice | None,
        typer.Option(
            "--compression",
            help="Default: gzip. zstd is smaller, but `docker pull` reads it only from version 23.",
        ),
    ] = None,
    require: Annotated[
        options.HardwareChoice | None,
        typer.Option("--require", help="Refuse an image if a check was skipped for lack of this hardware."),
    ] = None,
    allow_unchecked: Annotated[
        bool, typer.Option("--allow-unchecked", help="Publish even if checks failed or never ran.")
    ] = False,
    allow_restricted: Annotated[
        bool, typer.Option("--allow-restricted", help="Publish even if a component is not redistributable.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another image under the immutable tag.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Publish checked images to a registry.

    Logins come from Docker's config.
    """
    from envbuild.cli.outcomes import finish_transfers
    from envbuild.publish.names import check_chosen, required_registry
    from envbuild.publish.policy import Policy
    from envbuild.publish.push import Destination, push
    from envbuild.workspace import open_workspace

    policy = Policy(require is not None, allow_unchecked, allow_restricted, overwrite)
    with open_workspace(matrix) as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        check_chosen(tags or (), environments, workspace.plan)
        destination = Destination(
            required_registry(workspace, registry), tags or (), compression and compression.value
        )
        results = []
        for one in environments:
            results += push(workspace, one, destination, policy, every_platform=platform is None)
    finish_transfers(results, "pushed", as_json=as_json)


@section.command("pull", example="envbuild pull cpu --registry ghcr.io/team")
def pull(
    names: options.Names = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    registry: options.Registry = None,
    tag: Annotated[
        str | None,
        typer.Option(
            "--tag", metavar="TAG", help="Take this tag, such as an older one, whatever the lock says."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Download the published images that match the lock.

    In place of ENV, give HOST/PATH/NAME:TAG to load that image into the engine, with no matrix.
    """
    from envbuild.cli.outcomes import finish_transfers
    from envbuild.publish.names import required_registry
    from envbuild.publish.pull import may_be_unpublished, pull
    from envbuild.publish.result import each
    from envbuild.workspace import open_workspace

    if published := options.published_name(names, matrix, everything):
        from envbuild.publish.by_name import pull_published

        if registry is not None or tag is not None:
            raise InputError(
                "an image's name has its registry and its tag", "Leave out --registry and --tag."
            )
        finish_transfers(pull_published(published, platform), "pulled", as_json=as_json)
    with open_workspace(matrix) as workspace:
        environments = options.named_or_all(workspace.plan, names, everything, platform)
        if tag is not None and len(environments) > 1:
            raise InputError("--tag names one image, and several environments were given", "Name one.")
        pull_from = required_registry(workspace, registry)
        workspace.require_trust()
        results = each(environments, lambda one: pull(workspace, one, pull_from, tag), may_be_unpublished)
    finish_transfers(results, "pulled", as_json=as_json)


class FormatChoice(str, Enum):
    """The values of `--format`."""

    oci = "oci"
    docker = "docker"
    apptainer = "apptainer"
    slurm = "slurm"
    devcontainer = "devcontainer"


@section.command("export", example="envbuild export cpu --format apptainer -o cpu.sif")
def export(
    kind: Annotated[
        FormatChoice,
        typer.Option(
            "--format",
            help="A tar for skopeo or `docker load`, a SIF, a Slurm job, or an editor's settings.",
        ),
    ],
    name: options.Name = None,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            show_default=False,
            help="The folder to write in, or the file of a tar or a SIF. Default: this folder.",
        ),
    ] = ".",
    nodes: Annotated[
        int | None, typer.Option("--nodes", metavar="N", help="The Slurm job's nodes. Default: 1.")
    ] = None,
    tasks: Annotated[
        int | None,
        typer.Option(
            "--tasks",
            metavar="N",
            help="The Slurm job's tasks, or ranks, in all. Default: one per node.",
        ),
    ] = None,
    gpus: Annotated[
        int | None,
        typer.Option(
            "--gpus", metavar="N", help="The Slurm job's GPUs in all. Default: what the environment asks for."
        ),
    ] = None,
    cpus: Annotated[
        int | None,
        typer.Option(
            "--cpus",
            metavar="N",
            help="The Slurm job's CPUs for each task. Default: its share of four for each GPU.",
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


class ProviderChoice(str, Enum):
    """The values of `--provider`."""

    github = "github"
    gitlab = "gitlab"


Provider = Annotated[ProviderChoice, typer.Option("--provider", help="The CI system.")]

ci = section.group(
    "ci", summary="Check and publish a matrix in CI.", example="envbuild ci matrix --since origin/main"
)


@ci.command("matrix", cls=Command, epilog="Example: envbuild ci matrix --since origin/main")
def ci_matrix(
    names: options.NamesOrEvery = None,
    matrix: options.Matrix = None,
    since: Annotated[
        str | None,
        typer.Option(
            "--since",
            metavar="REV",
            help="Keep only the jobs whose inputs or checks differ from those of this git revision.",
        ),
    ] = None,
    provider: Provider = ProviderChoice.github,
) -> None:
    """Print a job for each environment and platform, as one line of JSON."""
    from envbuild.features.ci.changes import changed_since
    from envbuild.features.ci.jobs import affordable_caches, for_github, for_gitlab, job_for
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environments = workspace.plan.every_platform(names or ())
        if since is not None:
            environments = changed_since(workspace, environments, since)
        jobs = [job_for(one, workspace.lock.get(one.key)) for one in environments]
        caches = affordable_caches(workspace.lock.values())
    print(json.dumps(for_github(jobs, caches) if provider is ProviderChoice.github else for_gitlab(jobs)))


@ci.command("init", cls=Command, epilog="Example: envbuild ci init --provider gitlab")
def ci_init(
    matrix: options.Matrix = None,
    provider: Provider = ProviderChoice.github,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="The file to write. Default: where the CI system looks for it.",
        ),
    ] = None,
    install: Annotated[
        str | None,
        typer.Option(
            "--install",
            metavar="SPEC",
            help="What the jobs give pip to install envbuild. Default: where this one came from.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it is there.")] = False,
) -> None:
    """Write a workflow that checks changes, publishes images, and verifies them weekly."""
    from envbuild.features.ci.workflow import write_workflow
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        path = write_workflow(workspace, provider.value, output, install, force=force)
    print(f"Wrote {path}. Commit it with the matrix and its lock.")
