"""What set-up instructions say."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from envbuild.project.public_sources import Source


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

    @property
    def file(self) -> str:
        return re.sub(r"(:|, cell )\d+$", "", self.where)
