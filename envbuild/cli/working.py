"""What `run` and `shell` share."""

from pathlib import Path
from typing import Annotated

import typer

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
Print = Annotated[
    bool, typer.Option("--print", help="Print the equivalent `docker run` line, and run nothing.")
]


def work(
    name: str,
    words: list[str],
    *,
    matrix: Path | None,
    volumes: list[str] | None,
    variables: list[str] | None,
    ports: list[str] | None,
    gpus: str | None,
    root: bool,
    shm_size: str | None,
    network: str | None,
    nodes: int | None,
    only_print: bool,
    locked: bool,
    offline: bool,
) -> None:
    from envbuild.run import request, session
    from envbuild.workspace import open_workspace

    asked = request.Request(
        command=tuple(words),
        volumes=tuple(map(request.parse_volume, volumes or ())),
        variables=request.parse_variables(variables or []),
        ports=tuple(map(request.parse_port, ports or ())),
        gpus=None if gpus is None else request.parse_gpus(gpus),
        root=root,
        shm_size=None if shm_size is None else request.parse_size(shm_size),
        network=network,
        nodes=nodes,
    )
    with open_workspace(matrix, locked=locked, offline=offline) as workspace:
        (environment,) = workspace.plan.select([name])
        if only_print:
            print(session.command_line(workspace, environment, asked))
            return
        status = session.run(workspace, environment, asked)
    raise typer.Exit(status)
