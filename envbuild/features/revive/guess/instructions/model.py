"""What set-up instructions say."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from envbuild.net.urls import is_remote, strip_credentials
from envbuild.project.public_sources import is_public_address, is_public_channel


@dataclass(frozen=True)
class Source:
    """An index or a channel that may be private."""

    kind: str
    """`index`, `links` for one page of files, or `channel`."""
    address: str
    """Its address without credentials, a ${VARIABLE}, or a channel's name."""


def private_source(kind: str, written: str) -> Source | None:
    """Return the source that a command names, unless it is well known or is a folder."""
    written = re.sub(r"\$(\w+)", r"${\1}", written)
    if kind == "channel":
        is_name = re.fullmatch(r"[A-Za-z0-9][\w./-]*", written, re.ASCII)
        is_private = (is_name or is_remote(written)) and not is_public_channel(written)
    else:
        is_private = is_remote(written) and not is_public_address(written)
    return Source(kind, strip_credentials(written)) if is_private else None


class Kind(Enum):
    PIP = auto()
    CONDA = auto()
    APT = auto()
    FILE = auto()
    """A dependency file that is installed."""
    PYTHON = auto()
    """The value is a PEP 440 specifier, or several with `||` between them."""
    VERSION = auto()
    """A pip requirement from prose. It limits a package that is needed anyway, and adds none."""
    SOURCE = auto()
    """A setting that makes every later command use its `sources`."""
    COMPONENT = auto()
    VARIABLE = auto()
    COMMAND = auto()
    SETTING = auto()
    """The value of the environment's key that `keys` names."""
    UNREAD = auto()
    """Something that was not understood, or that does not carry over to envbuild."""


@dataclass(frozen=True)
class Statement:
    """One thing that instructions ask for. A component's or a variable's value is NAME=VALUE."""

    kind: Kind
    value: str
    where: str
    sources: tuple[Source, ...] = ()
    """The private indexes or channels that its command names."""
    keys: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        return re.sub(r"(:|, cell )\d+$", "", self.where)
