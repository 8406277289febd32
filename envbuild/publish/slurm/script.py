"""Render a job's batch script, and tell whether one has been edited since."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from envbuild.base.hashing import digest
from envbuild.base.paths import WORK
from envbuild.base.templates import fill
from envbuild.publish.slurm.mpi import Mpi

_CHECKSUM = b"# Checksum of the lines above, as envbuild wrote them: "


class Root(Enum):
    """A folder that a path starts from, as the script writes it."""

    SYSTEM = ""
    SUBMITTED = '"$PWD"'
    EXPORTED = '"$here"'


@dataclass(frozen=True)
class Bind:
    """A folder or file to mount in the container."""

    root: Root
    source: str
    """Its path from `root`, which may be empty."""
    target: str
    read_only: bool

    @property
    def source_word(self) -> str:
        if self.source:
            return f"{self.root.value}/{_quote(self.source)}"
        return self.root.value or "/"


@dataclass(frozen=True)
class Job:
    """Everything that a batch script says."""

    name: str
    image: str
    """The name of the SIF file beside the script."""
    directives: Sequence[str]
    entrypoint: Sequence[str] = ()
    command: Sequence[str] = ()
    workdir: str = WORK
    binds: Sequence[Bind] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    devices: Sequence[str] = ()
    """Paths under /dev, to pass on those nodes that have them."""
    locks_memory: bool = False
    mpi: Mpi | None = None
    starts_mpi: bool = False
    """Whether the entrypoint or the command calls mpirun, so that each task would start a job of its own."""

    def mount_point_word(self, inner: Bind) -> str | None:
        """Return where a mount's target is on the host, if it lies in a writable one. It must exist there."""
        enclosing = [one for one in self.binds if inner.target.startswith(f"{one.target}/")]
        if not enclosing or enclosing[-1].read_only:
            return None
        outer = enclosing[-1]
        return outer.source_word + _quote(inner.target.removeprefix(outer.target))

    @property
    def has_gpus(self) -> bool:
        return any(directive.startswith(("--gpus", "--gres=gpu")) for directive in self.directives)


def render_script(job: Job) -> bytes:
    """Return the script, whose last line is a checksum of the others."""
    name = re.sub(r"[^\w.-]", "_", job.name, flags=re.ASCII)
    text = fill(
        "job.sbatch.j2", Path(__file__).parent, job=job, name=name, work=WORK, quote=_quote, words=_words
    )
    body = f"{text}\n".encode()
    return body + _checksum_line(body)


def is_edited(script: bytes) -> bool:
    """Return whether a script is anything but one that `render_script` returned."""
    body = script.rpartition(_CHECKSUM)[0]
    return script != body + _checksum_line(body)


def is_based_on(script: bytes, rendered: bytes) -> bool:
    """Return whether a script started out as `rendered`, however it has been edited."""
    return rendered.splitlines()[-1] in script


def _checksum_line(body: bytes) -> bytes:
    return _CHECKSUM + f"{digest(body)[:16]}\n".encode()


def _quote(text: str) -> str:
    """Quote text as one word of bash, on one line. sbatch reads lines, and knows nothing of quotes."""
    if text.isprintable():
        return shlex.quote(text)
    plain = re.compile(rb"[\w ./=-]")
    characters = (bytes([byte]) for byte in os.fsencode(text))
    return "$'" + "".join(one.decode() if plain.match(one) else rf"\x{one.hex()}" for one in characters) + "'"


def _words(words: Iterable[str]) -> str:
    return " ".join(map(_quote, words))
