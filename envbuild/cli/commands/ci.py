"""envbuild ci"""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from envbuild.cli import options
from envbuild.cli.help import Command, Group

EXAMPLE = "Example: envbuild ci matrix --since origin/main"

group = typer.Typer(cls=Group, help="Check and publish a matrix in CI.", no_args_is_help=True)


class ProviderChoice(str, Enum):
    """The values of `--provider`."""

    github = "github"
    gitlab = "gitlab"


Provider = Annotated[ProviderChoice, typer.Option("--provider", help="The CI system.")]


@group.command("matrix", cls=Command, epilog=EXAMPLE)
def job_matrix(
    names: options.Names = None,
    matrix: options.Matrix = None,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="REV", help="Only those whose inputs or checks differ from REV's."),
    ] = None,
    provider: Provider = ProviderChoice.github,
) -> None:
    """Print a job for each environment and platform, as one line of JSON."""
    from envbuild.features.ci.changes import changed_since
    from envbuild.features.ci.jobs import affordable_caches, for_github, for_gitlab, job_for, within_reach
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        environments = within_reach(workspace.plan.every_platform(names or ()))
        if since is not None:
            environments = changed_since(workspace, environments, since)
        jobs = [job_for(one, workspace.lock.get(one.key)) for one in environments]
        caches = affordable_caches(workspace.lock.values())
    print(json.dumps(for_github(jobs, caches) if provider is ProviderChoice.github else for_gitlab(jobs)))


@group.command("init", cls=Command, epilog="Example: envbuild ci init --provider gitlab")
def init(
    matrix: options.Matrix = None,
    provider: Provider = ProviderChoice.github,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            dir_okay=False,
            help="The file. Default: where the CI system looks.",
        ),
    ] = None,
    install: Annotated[
        str | None,
        typer.Option(
            "--install",
            metavar="SPEC",
            help="What the jobs give pip to get envbuild. Default: this one's origin.",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it is there.")] = False,
) -> None:
    """Write a workflow that checks changes, publishes, and verifies weekly."""
    from envbuild.features.ci.workflow import write_workflow
    from envbuild.workspace import open_workspace

    with open_workspace(matrix) as workspace:
        path = write_workflow(workspace, provider.value, output, install, force=force)
    print(f"Wrote {path}. Commit it with the matrix and its lock.")
