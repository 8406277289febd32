"""Parse and validate the options of `envbuild run`, before anything is built."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from envbuild.engine.flags import ALL_GPUS, GpuSelection
from envbuild.engine.options import Volume, is_port_mapping
from envbuild.errors import InputError

# These volume options are accepted and ignored. They tune file sharing or SELinux labels, and neither
# applies: labelling is off for envbuild's containers.
_IGNORED_OPTIONS = {"rw", "z", "Z", "cached", "delegated", "consistent"}
_VOLUME = re.compile(
    r"(?P<source>(?:[A-Za-z]:(?=[\\/].*:/))?[^:]+):(?P<target>/[^:]*)(?::(?P<options>[^:]+))?"
)


@dataclass(frozen=True)
class Variable:
    """An environment variable to set in the container."""

    name: str
    value: str
    inherited: bool = False
    """Whether the value came from the caller's environment. Such a value is never printed."""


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


def parse_volume(text: str) -> Volume:
    if not (found := _VOLUME.fullmatch(text)) or not found["target"].strip("/."):
        raise InputError(f"-v {text!r} is not a volume", "Write it like ./data:/data or /srv/sets:/data:ro.")
    options = set(found["options"].split(",")) if found["options"] else set()
    if unknown := sorted(options - _IGNORED_OPTIONS - {"ro"}):
        raise InputError(f"-v {text!r} has the unknown option '{unknown[0]}'", "Use ro or rw.")
    source, target = found["source"], posixpath.normpath("/" + found["target"].lstrip("/"))
    # A bare name is a named volume only if no such path exists. Docker would mount an empty volume instead of
    # the local folder, which is never what the user means.
    if re.fullmatch(r"[A-Za-z0-9][\w.-]+", source, re.ASCII) and not os.path.exists(source):
        return Volume(source, target, "ro" in options, named=True)
    path = Path(os.path.abspath(os.path.expanduser(source)))
    if "ro" in options and not path.exists():
        raise InputError(f"-v {text!r}: there is no {path}", "Check the path.")
    return Volume(str(path), target, "ro" in options)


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


def parse_port(text: str) -> str:
    if not is_port_mapping(text):
        raise InputError(f"-p {text!r} is not a port", "Write it like 8888:8888 or 127.0.0.1:8080:80.")
    return text


def parse_gpus(text: str) -> GpuSelection:
    value = text.strip("\"' ").removeprefix("count=")
    if value in (ALL_GPUS, "none"):
        return ALL_GPUS if value == ALL_GPUS else 0
    if re.fullmatch("[0-9]{1,3}", value):
        return int(value)
    names = tuple(value.removeprefix("device=").split(","))
    if not all(re.fullmatch(r"[0-9]+(:[0-9]+)?|(GPU|MIG)-[\w/-]+", name) for name in names):
        raise InputError(f"--gpus {text!r} names no GPUs", "Write all, none, a count, or device=0,1.")
    return names


def parse_size(text: str) -> str:
    if not (found := re.fullmatch(r"([1-9][0-9]{0,6}[kmg])b?", text.lower())):
        raise InputError(f"--shm-size {text!r} is not a size", "Write it like 512m or 8g.")
    return found[1]
