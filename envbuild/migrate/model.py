"""A recipe of 0.1.0: a Dockerfile, and what each of its stages needs in the context."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from envbuild.base.hashing import digest
from envbuild.base.platforms import LINUX_AMD64, Platform
from envbuild.lock.model import BaseImage

Form = Literal["text", "file", "locked", "taken", "merged", "repacked"]


@dataclass(frozen=True)
class ContextEntry:
    """One file in a build context."""

    path: str
    form: Form
    files: tuple[str, ...]
    """The SHA-256 of its content, or of each locked file that it is made from."""
    patterns: tuple[str, ...] = ()
    """Patterns of the members to extract from an archive, or of the files to prune from a conda package."""
    mode: int = 0o644

    @property
    def identity(self) -> str:
        if self.form == "file":
            return self.files[0]
        if self.form == "text":
            return digest_of_hashes(self.files)
        return digest(
            "Artifact" if self.form == "locked" else self.form.capitalize(), *self.patterns, *self.files
        )


def digest_of_hashes(hashes: Iterable[str]) -> str:
    """Return what `digest` would return for some contents, given only their SHA-256 hashes."""
    return hashlib.sha256(b"".join(map(bytes.fromhex, hashes))).hexdigest()


@dataclass(frozen=True)
class DockerfileStage:
    """One Dockerfile stage: its text, the context files that it uses, and the stage below it."""

    name: str
    text: str
    entries: tuple[ContextEntry, ...]
    below: "DockerfileStage | None"

    @property
    def argument(self) -> str:
        """The build argument through which the next stage names this one."""
        return "LAYER_" + self.name.upper().replace("-", "_")

    @cached_property
    def key(self) -> str:
        instructions = [line for line in self.text.splitlines() if not line.startswith("#")]
        files = (f"{entry.path} {entry.mode} {entry.identity}" for entry in self.entries)
        return digest(self.below.key if self.below else "", *instructions, *files)


@dataclass(frozen=True)
class LegacyRecipe:
    """A 0.1.0 image: its Dockerfile, its stages and its config."""

    image: str
    dockerfile: str
    stages: tuple[DockerfileStage, ...]
    variables: Mapping[str, str]
    labels: Mapping[str, str]
    command: tuple[str, ...]
    base: BaseImage | None
    platform: Platform = LINUX_AMD64
    entrypoint: tuple[str, ...] = ()
    workdir: str | None = None

    @property
    def key(self) -> str:
        return self.stages[-1].key
