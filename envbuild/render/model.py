"""A recipe: the Dockerfile, and what each of its stages needs in the context."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from envbuild.hashing import digest, sha256_of
from envbuild.lock.model import BaseImage
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class Taken:
    """One file out of a locked archive."""

    archive: Artifact
    pattern: str


@dataclass(frozen=True)
class Merged:
    """The payloads of Debian packages, as one tar."""

    packages: tuple[Artifact, ...]


@dataclass(frozen=True)
class Repacked:
    """A conda package in a form that is quick to unpack, without the files that the layer would drop."""

    package: Artifact
    prune: tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    path: str
    content: bytes | Path | Artifact | Taken | Merged | Repacked
    mode: int = 0o644

    @property
    def artifacts(self) -> tuple[Artifact, ...]:
        if isinstance(self.content, Taken):
            return (self.content.archive,)
        if isinstance(self.content, Repacked):
            return (self.content.package,)
        if isinstance(self.content, Merged):
            return self.content.packages
        return (self.content,) if isinstance(self.content, Artifact) else ()

    @cached_property
    def identity(self) -> str:
        if isinstance(self.content, bytes):
            return digest(self.content)
        if isinstance(self.content, Path):
            return sha256_of(self.content)
        how = self.content.prune if isinstance(self.content, Repacked) else ()
        how += (self.content.pattern,) if isinstance(self.content, Taken) else ()
        return digest(type(self.content).__name__, *how, *(file.sha256 for file in self.artifacts))


@dataclass(frozen=True)
class Stage:
    name: str
    text: str
    entries: tuple[Entry, ...]
    below: "Stage | None"
    start: BaseImage | None = None
    """For the lowest stage, the existing image that it starts from."""

    @property
    def argument(self) -> str:
        """The build argument through which the next stage names this one."""
        return "LAYER_" + self.name.upper().replace("-", "_")

    @cached_property
    def key(self) -> str:
        """A hash of everything that goes into this stage and those below it."""
        instructions = [line for line in self.text.splitlines() if not line.startswith("#")]
        files = (f"{entry.path} {entry.mode} {entry.identity}" for entry in self.entries)
        return digest(self.below.key if self.below else "", *instructions, *files)

    @property
    def artifacts(self) -> list[Artifact]:
        return [file for entry in self.entries for file in entry.artifacts]


@dataclass(frozen=True)
class Recipe:
    image: str
    dockerfile: str
    stages: tuple[Stage, ...]
    variables: Mapping[str, str]
    labels: Mapping[str, str]
    command: tuple[str, ...]

    @property
    def layer_names(self) -> list[str]:
        """One for each layer of the image."""
        start = self.stages[0].start
        return ["from"] * (start.layers if start else 0) + [stage.name for stage in self.stages]

    @property
    def key(self) -> str:
        return self.stages[-1].key
