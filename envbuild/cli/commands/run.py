"""envbuild run"""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from envbuild.cli import options, working

EXAMPLE = "Example: envbuild run cpu -v ./data:/data:ro -- python train.py"


class Parser(TyperCommand):
    """Our options end where the command starts, so that the -m of `python -m` is never taken for ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        valued = {
            name
            for one in self.params
            if isinstance(one, TyperOption) and not one.is_flag
            for name in one.opts
        }
        words, named = iter(enumerate(args)), False
        for index, word in words:
            if word == "--":
                break
            if word in valued:
                next(words, None)
            elif not word.startswith("-"):
                if named:
                    return super().parse_args(ctx, [*args[:index], "--", *args[index:]])
                named = True
        return super().parse_args(ctx, args)


def command(
    name: options.Name,
    words: Annotated[list[str], typer.Argument(metavar="-- CMD...", help="The command and its arguments.")],
    matrix: options.Matrix = None,
    volumes: working.Volumes = None,
    variables: working.Variables = None,
    ports: working.Ports = None,
    gpus: working.Gpus = None,
    root: working.Root = False,
    shm_size: working.ShmSize = None,
    network: working.Network = None,
    nodes: working.Nodes = None,
    only_print: working.Print = False,
    locked: options.Locked = False,
    offline: options.Offline = False,
) -> None:
    """Run a command in an environment, as yourself and in this folder."""
    working.work(**locals())
