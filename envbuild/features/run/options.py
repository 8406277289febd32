"""Parse and validate the options of `envbuild run`, before anything is built."""

import os
import re
from dataclasses import dataclass

from envbuild.engine.resources import GpuSelection, Volume
from envbuild.errors import InputError


@dataclass(frozen=True)
class Variable:
    """An environment variable to set in the container."""

    name: str
    value: str
    inherited: bool = False
    """Whether the value came from the caller's environment. Such a value is never printed."""
    secret: bool = False
    """Whether the value must not be printed, although the caller's environment may lack it."""


@dataclass(frozen=True)
class RunOptions:
    """The command and the options that the user gave to `envbuild run`."""

    command: tuple[str, ...]
    volumes: tuple[Volume, ...] = ()
    variables: tuple[Variable, ...] = ()
    ports: tuple[str, ...] = ()
    gpus: GpuSelection | None = None
    """The GPUs to use. If it is None, the components and the host decide."""
    root: bool = False
    shm_size: str | None = None
    network: str | None = None
    nodes: int | None = None
    entrypoint: tuple[str, ...] | None = None
    """The words that come before the command. If it is None, they are the environment's."""


def parse_variables(texts: list[str]) -> tuple[Variable, ...]:
    """Parse the values of `-e`. As with Docker, a bare name that the caller has not set is left out."""
    found = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not re.fullmatch(r"[^\s=]+", name):
            raise InputError(
                "-e needs a name without spaces", "Write -e NAME=VALUE, or -e NAME to pass yours."
            )
        if equals or name in os.environ:
            found.append(Variable(name, value if equals else os.environ[name], inherited=not equals))
    return tuple(found)
