"""envbuild run"""

from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperOption

from envbuild.cli import options
from envbuild.cli.help import Command

EXAMPLE = "Example: envbuild run cpu -v ./data:/data:ro -- python train.py"

Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[-- CMD...]", help="The command and its arguments. Default: the environment's 'command'."
    ),
]
Volumes = Annotated[
    list[str] | None,
    typer.Option("--volume", "-v", metavar="SRC:DST[:ro]", help="Mount a folder, a file or a named volume."),
]
Variables = Annotated[
    list[str] | None,
    typer.Option("--env", "-e", metavar="NAME[=VALUE]", help="Set a variable, or pass on your own."),
]
Ports = Annotated[
    list[str] | None, typer.Option("--publish", "-p", metavar="[IP:]HOST:PORT", help="Publish a port.")
]
Gpus = Annotated[
    str | None,
    typer.Option(
        "--gpus",
        metavar="GPUS",
        help="all, none, a count, or device=0,1. Default: all, if the image uses GPUs.",
    ),
]
Root = Annotated[bool, typer.Option("--root", help="Be root, and not yourself.")]
ShmSize = Annotated[
    str | None, typer.Option("--shm-size", metavar="SIZE", help="The size of /dev/shm, like 8g.")
]
Network = Annotated[
    str | None, typer.Option("--network", metavar="NAME", help="host, none, or a network's name.")
]
Nodes = Annotated[
    int | None,
    typer.Option(
        "--nodes", metavar="N", help="Start N containers, with ssh and a hostfile ready for mpirun."
    ),
]
Entrypoint = Annotated[
    str | None,
    typer.Option(
        "--entrypoint", metavar="PROGRAM", help="Replace the environment's 'entrypoint'. '' is none."
    ),
]
Print = Annotated[
    bool, typer.Option("--print", help="Print the equivalent `docker run` line, and run nothing.")
]


class Parser(Command):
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


def command(
    name: options.OptionalName = None,
    words: Words = None,
    matrix: options.Matrix = None,
    platform: options.Platform = None,
    volumes: Volumes = None,
    variables: Variables = None,
    ports: Ports = None,
    gpus: Gpus = None,
    root: Root = False,
    shm_size: ShmSize = None,
    network: Network = None,
    nodes: Nodes = None,
    entrypoint: Entrypoint = None,
    only_print: Print = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Run a command in an environment, as yourself and in this folder."""
    from envbuild.engine.resources import parse_gpus, parse_port, parse_size, parse_volume, require_source
    from envbuild.features.run import session
    from envbuild.features.run.command_line import command_line
    from envbuild.features.run.options import RunOptions, parse_variables
    from envbuild.workspace import open_workspace

    words = words or []
    request = RunOptions(
        command=tuple(words),
        volumes=tuple(require_source(parse_volume(text)) for text in volumes or ()),
        variables=parse_variables(variables or []),
        ports=tuple(map(parse_port, ports or ())),
        gpus=None if gpus is None else parse_gpus(gpus),
        root=root,
        shm_size=None if shm_size is None else parse_size(shm_size),
        network=network,
        nodes=nodes,
        entrypoint=None if entrypoint is None else tuple(filter(None, [entrypoint])),
    )
    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        # Scripts may have the name after the dashes, as in `run -- cpu python -V`.
        if not name and words[1:] and words[0] in workspace.plan.environments and words[1][:1] != "-":
            name, request = words[0], replace(request, command=tuple(words[1:]))
        environment = options.named_or_only(workspace.plan, name, platform)
        if only_print:
            print(command_line(workspace, environment, request))
            return
        status = session.run(workspace, environment, request)
    raise typer.Exit(status)
