"""run and shell."""

import inspect
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperOption

from envbuild.cli import options
from envbuild.cli.output import print_table
from envbuild.cli.section import Command, Section
from envbuild.errors import InputError

if TYPE_CHECKING:
    from envbuild.features.run.several import RunResult

section = Section("Work in an environment")


class RunParser(Command):
    """Stops parsing options where the user's command starts, so the -m of `python -m` is not envbuild's.

    If no environment comes before `--`, its name is given as empty.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            name
            for one in self.params
            if isinstance(one, TyperOption) and not one.is_flag
            for name in one.opts
        }
        words, seen_environment = iter(enumerate(args)), False
        for index, word in words:
            if word == "--":
                if not seen_environment:
                    return super().parse_args(ctx, [*args[:index], "--", "", *args[index + 1 :]])
                break
            if word in takes_value:
                next(words, None)
            elif not word.startswith("-"):
                if seen_environment:
                    return super().parse_args(ctx, [*args[:index], "--", *args[index:]])
                seen_environment = True
        return super().parse_args(ctx, args)


@section.command("run", example="envbuild run cpu -v ./data:/data:ro -- python train.py", parser=RunParser)
def run(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[ENV]",
            help="A name, a pattern such as 'py31*', or a published image as HOST/PATH/NAME:TAG. "
            "Default: the matrix's 'default', or its only one.",
            autocompletion=options.environment_names,
            show_default=False,
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- CMD...]", help="The command and its arguments. Default: the environment's 'command'."
        ),
    ] = None,
    everything: options.All = False,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    volumes: Annotated[
        list[str] | None,
        typer.Option(
            "--volume", "-v", metavar="SRC:DST[:ro]", help="Mount a folder, a file or a named volume."
        ),
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME[=VALUE]", help="Set a variable, or pass on your own."),
    ] = None,
    env_files: Annotated[
        list[Path] | None,
        typer.Option("--env-file", metavar="FILE", help="Set the variables of a .env file. -e wins over it."),
    ] = None,
    ports: Annotated[
        list[str] | None,
        typer.Option("--publish", "-p", metavar="[IP:]HOST:PORT", help="Publish a port on the host."),
    ] = None,
    gpus: Annotated[
        str | None,
        typer.Option(
            "--gpus",
            metavar="GPUS",
            help="The GPUs: all, none, a count, or device=0,1. Default: all, if the image uses GPUs.",
        ),
    ] = None,
    root: Annotated[bool, typer.Option("--root", help="Run as root, and not as yourself.")] = False,
    shm_size: Annotated[
        str | None, typer.Option("--shm-size", metavar="SIZE", help="The size of /dev/shm, such as 8g.")
    ] = None,
    network: Annotated[
        str | None, typer.Option("--network", metavar="NAME", help="The network: host, none, or its name.")
    ] = None,
    nodes: Annotated[
        int | None,
        typer.Option(
            "--nodes", metavar="N", help="Start N containers, with ssh and a hostfile ready for mpirun."
        ),
    ] = None,
    entrypoint: Annotated[
        str | None,
        typer.Option(
            "--entrypoint",
            metavar="PROGRAM",
            help="Replace the environment's 'entrypoint'. '' is none.",
        ),
    ] = None,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the equivalent `docker run` line, and run nothing.")
    ] = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Run a command in an environment, as yourself and in this folder.

    It pulls or builds the image if needed, runs no checks, and exits with the command's status. With --all
    or a pattern, it runs the command in each environment in turn, and exits with 1 if it fails in any.
    """
    from envbuild.engine.attach import Console
    from envbuild.engine.resources import parse_gpus, parse_port, parse_size, parse_volume, require_source
    from envbuild.features.run import session
    from envbuild.features.run.command_line import command_line
    from envbuild.features.run.env_file import read_env_files
    from envbuild.features.run.options import RunOptions, parse_variables
    from envbuild.features.run.several import run_each
    from envbuild.plan.model import is_pattern
    from envbuild.workspace import open_workspace

    if everything and name:
        raise InputError(f"both --all and the environment '{name}' were given", "Write `run --all -- CMD`.")
    words, one_only = words or [], context.command.name == "shell"
    request = RunOptions(
        command=tuple(words),
        volumes=tuple(require_source(parse_volume(text)) for text in volumes or ()),
        variables=(*read_env_files(env_files or ()), *parse_variables(variables or [])),
        env_files=tuple(env_files or ()),
        ports=tuple(map(parse_port, ports or ())),
        gpus=None if gpus is None else parse_gpus(gpus),
        root=root,
        shm_size=None if shm_size is None else parse_size(shm_size),
        network=network,
        nodes=nodes,
        entrypoint=None if entrypoint is None else tuple(filter(None, [entrypoint])),
    )
    if published := options.published_name([name], matrix):
        from envbuild.publish.by_name import open_published

        opened, name = open_published(published, platform, offline=offline), None
    else:
        opened = open_workspace(matrix, locked=locked, offline=offline)
    with opened as workspace:
        # Scripts may have the name after the dashes, as in `run -- cpu python -V`.
        may_start_with_name = not published and len(words) > 1 and not words[1].startswith("-")
        if not name and not everything and may_start_with_name and words[0] in workspace.plan.environments:
            name, request = words[0], replace(request, command=tuple(words[1:]))
        if one_only:
            environments = [options.named_or_only(workspace.plan, name, platform)]
        else:
            environments = options.named_or_all(
                workspace.plan, [name] if name else None, everything, platform
            )
        if only_print:
            for environment in environments:
                print(command_line(workspace, environment, request))
            return
        # A script gets the same table and status however many environments its pattern matches.
        if not one_only and (everything or is_pattern(name or workspace.plan.default or "")):
            status = _report(run_each(workspace, environments, request))
        else:
            status = session.run(workspace, environments[0], request, Console())
    raise typer.Exit(status)


def _report(results: "list[RunResult]") -> int:
    """Print the table of results, and return the exit status."""
    rows = [
        (one.name, one.result, "" if one.seconds is None else f"{one.seconds:.1f} s", one.details)
        for one in results
    ]
    # The command's output may lack its last line break, and its reader may be gone.
    with suppress(BrokenPipeError):
        print()
        print_table(("Environment", "Result", "Time", "Details"), rows)
        sys.stdout.flush()
    return max(one.exit_status for one in results)


@section.command("shell", example="envbuild shell gpu-cuda101 --gpus device=0")
def shell(**given: Any) -> None:
    """Open a shell in an environment, as yourself and in this folder."""
    run(words=["bash"], entrypoint="", **given)


# Typer reads a command's options from its signature, and `shell` has most of `run`'s.
shell.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        one.replace(annotation=options.NameOrImage) if one.name == "name" else one
        for one in inspect.signature(run).parameters.values()
        if one.name not in ("words", "entrypoint", "everything")
    ]
)
