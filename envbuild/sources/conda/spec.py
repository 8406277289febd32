"""One conda package, as a matrix or an environment.yml names it."""

import re
from dataclasses import dataclass

from envbuild.errors import InputError
from envbuild.net.urls import without_logins
from envbuild.parsing.text import one_spec

_SUBDIR = "/(?:linux-64|noarch)"
_SPEC = re.compile(
    rf"(?:(\S+?)(?:{_SUBDIR})?::)?([A-Za-z0-9_][A-Za-z0-9_.-]*)"
    r"([ =<>!~\[][A-Za-z0-9_.*+=<>!~,| {}\[\]'\"-]*)?"
)
_FILE = re.compile(rf"(\S+){_SUBDIR}/([\w.-]+)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#[\w:]+)?")
_PINNED = re.compile(r"(?:==?| )\s*(\d[\w.+!]*?)(?:\.?\*)?(?:[= ]([\w.*+]+))?")


@dataclass(frozen=True)
class CondaLine:
    name: str
    bounds: str = ""
    """All that follows the name."""
    channel: str = ""

    @property
    def version(self) -> str:
        """The version, whole or partial, if the bounds are only that and perhaps a build."""
        return found[1] if (found := _PINNED.fullmatch(self.bounds)) else ""

    @property
    def build(self) -> str:
        return found[2] or "" if (found := _PINNED.fullmatch(self.bounds)) else ""

    def __str__(self) -> str:
        return (f"{self.channel}::" if self.channel else "") + self.name + self.bounds


def parse_conda(text: str) -> CondaLine:
    text = one_spec(text)
    if found := _FILE.fullmatch(text):
        return CondaLine(found[2].lower(), f"={found[3]}={found[4]}", found[1])
    if not (found := _SPEC.fullmatch(text)):
        way_out = "Write it like hdf5, hdf5=1.12, 'hdf5>=1.10,<2' or channel::hdf5."
        if "://" in text or text.startswith("-"):
            way_out = "If it is for pip, move it to the list under 'pip:'."
        raise InputError(f"{without_logins(text)[:200]!r} is not a conda package", way_out)
    bounds = re.sub(r"^ +(?=[=<>!~])", "", found[3] or "")
    return CondaLine(found[2].lower(), bounds, found[1] or "")
