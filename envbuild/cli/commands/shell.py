"""envbuild shell"""

import inspect
from typing import Any

from envbuild.cli.commands import run

EXAMPLE = "Example: envbuild shell gpu-cuda101 --gpus device=0"


def command(**given: Any) -> None:
    """Open a shell in an environment, as yourself and in this folder."""
    run.command(words=["bash"], entrypoint="", **given)


# typer reads a command's options from its signature, and `shell` has most of `run`'s.
command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        one
        for one in inspect.signature(run.command).parameters.values()
        if one.name not in ("words", "entrypoint")
    ]
)
