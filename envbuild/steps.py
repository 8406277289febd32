"""The steps that images are made of. Sources and `render` describe them, and `build` carries them out.

Each step has a `key`, a hash of everything that decides its result, under which the store keeps that result.
Bundles store steps by their field names and `kind`, so neither may change.
"""

import hashlib
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, cast

from pydantic import Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema

from envbuild.hashing import digest
from envbuild.store.artifact import Artifact
from envbuild.store.tree import Entry, Tree
from envbuild.store.tree_cache import TreeWriter

LAYER_FORMAT = "2"
"""Part of every key. Raise it when a change to the Python code changes the bytes of a layer."""


def step_key(*parts: str) -> str:
    return digest(LAYER_FORMAT, *parts)


@dataclass(frozen=True)
class Pruning:
    """What a component leaves out of its layers."""

    prune: tuple[str, ...] = ()
    strip: bool = False
    inverted: bool = False
    """True gives only the pruned files, for a script that runs before they go."""

    @cached_property
    def key(self) -> str:
        return digest(f"{self.strip} {self.inverted}", *self.prune)


@dataclass(frozen=True)
class Interpreter:
    """The image's interpreter, as far as it decides where packages go."""

    version: str
    """Such as '3.7'."""
    free_threaded: bool = False

    @property
    def library(self) -> str:
        return f"python{self.version}{'t' * self.free_threaded}"


class CopiedFile(NamedTuple):
    """A file if it has a SHA-256, a link if it has a target, and otherwise a folder."""

    path: str
    mode: int = 0o755
    sha256: str = ""
    size: int = 0
    target: str = ""
    code: str = ""
    """For a script of envbuild's: the hash of its code without the comments, which keys use instead."""


@dataclass(frozen=True)
class Copy:
    """Files of the user's, or envbuild's own. Their content is in the recipe's `contents`."""

    files: tuple[CopiedFile, ...]
    kind: Literal["copy"] = "copy"

    @cached_property
    def key(self) -> str:
        rows = "".join(
            f"{one.path}\0{one.mode} {one.code or one.sha256} {one.target}\0" for one in self.files
        )
        return step_key(self.kind, hashlib.sha256(rows.encode("utf-8", "surrogateescape")).hexdigest())


@dataclass(frozen=True)
class Download:
    """A locked file as it is; or, with `member`, the one file in it that matches that pattern."""

    path: str
    file: Artifact
    member: str = ""
    mode: int = 0o755
    """The member's."""
    kind: Literal["download"] = "download"

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, self.path, self.file.sha256, self.member, str(self.mode))


class _DefinedBySources:
    """A base class whose subclasses are in `sources/`. A bundle's field of this type holds any of them."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        if subclasses := cls.__subclasses__():
            return handler.generate_schema(reduce(operator.or_, cast(list[Any], subclasses)))
        return handler(source)


@dataclass(frozen=True)
class PackageStep(_DefinedBySources, ABC):
    """Unpack one locked package. A subclass adds a `kind` field with a literal value of its own."""

    file: Artifact
    trim: Pruning

    has_python_files: ClassVar[bool] = False
    """Whether such packages can have Python files in conda's prefix, which are then compiled."""
    layer_files: ClassVar[Mapping[str, Entry]] = {}
    """Files that every layer with such a package gets."""

    @cached_property
    @abstractmethod
    def key(self) -> str: ...

    @abstractmethod
    def unpack(self, archive: Path, writer: TreeWriter) -> None:
        """Write the package's files at their paths in the image."""


Unpack = PackageStep | Copy | Download


class Trees(Protocol):
    """Gives the results of Unpack steps."""

    def start(self, steps: Iterable[Unpack]) -> None:
        """Begin to download and unpack in the background."""

    def tree(self, step: Unpack) -> Tree:
        """Wait for the step's result."""


class PackageSet(_DefinedBySources, ABC):
    """An input of a Run step that tells an installer what is left to do for some unpacked packages."""

    @cached_property
    @abstractmethod
    def key(self) -> str: ...

    @abstractmethod
    def unpack_steps(self) -> tuple[Unpack, ...]:
        """Return the steps whose results `files` will certainly need."""

    @abstractmethod
    def files(self, trees: Trees) -> dict[str, Entry]:
        """Return the files that the Run step finds in /envbuild."""

    def is_empty(self, trees: Trees) -> bool:
        """Whether there is nothing to do, so that the Run step is left out."""
        return False

    def left_to_installer(self, trees: Trees) -> set[str]:
        """Return the keys of the packages that the Run step unpacks, and the host therefore does not."""
        return set()


@dataclass(frozen=True)
class TarInput:
    """An input that is a tar of what some Unpack steps give."""

    path: str
    steps: tuple[Unpack, ...]
    kind: Literal["archive"] = "archive"

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, self.path, *(step.key for step in self.steps))


RunInput = Copy | Download | TarInput | PackageSet


@dataclass(frozen=True)
class Run:
    """Scripts that run on the layers below, in a container with no network. Inputs are in /envbuild."""

    title: str
    scripts: tuple[str, ...]
    inputs: tuple[RunInput, ...]
    result: Literal["changes", "output"] = "changes"
    """What they change in the container, or only what they put under $DESTDIR."""
    tools: tuple["LayerSteps", ...] = ()
    """Layers that this step runs on but that are not in the image, such as compilers."""
    reads: Literal["everything", "libraries"] = "everything"
    kind: Literal["run"] = "run"

    @cached_property
    def key(self) -> str:
        parts = (*self.inputs, *self.tools)
        return step_key(
            self.kind, self.result, self.reads, " ".join(self.scripts), *(part.key for part in parts)
        )

    def arguments(self, *, save: bool) -> list[str]:
        """For step.pl. `save` has it pack the result, for use outside the container."""
        return [*["--output"] * (self.result == "output"), *["--save"] * save, *self.scripts]


@dataclass(frozen=True)
class Bytecode:
    """A Run step that compiles the Python files of some Unpack steps, with only the interpreter below it."""

    sources: tuple[Unpack, ...]
    run: Run
    kind: Literal["bytecode"] = "bytecode"

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, self.run.key, *(step.key for step in self.sources))


Step = Unpack | Run | Bytecode


@dataclass(frozen=True)
class LayerSteps:
    """Steps whose results make one tar. None of them sees another's result."""

    steps: tuple[Step, ...]
    package_set: Annotated[PackageSet | None, Field(alias="debs")] = None
    """The set that decides which of its packages the host unpacks."""
    yields_to: tuple[tuple[int, PackageStep], ...] = ()
    """Packages of lower layers that are installed after this layer's first N, and whose files win."""

    @cached_property
    def key(self) -> str:
        order = (f"{count} {package.key}" for count, package in self.yields_to)
        return step_key(
            "layer",
            *(step.key for step in self.steps),
            self.package_set.key if self.package_set else "",
            *order,
        )


def unpack_steps(step: Step | RunInput | LayerSteps) -> Iterator[Unpack]:
    """Every Unpack step that something is made from, in the order in which they are needed."""
    parts: tuple[Step | RunInput | LayerSteps, ...] = ()
    match step:
        case LayerSteps() | TarInput():
            parts = step.steps
        case Run():
            parts = (*step.tools, *step.inputs)
        case Bytecode():
            parts = (step.run,)
        case PackageSet():
            parts = step.unpack_steps()
        case PackageStep() if step.trim.inverted:
            pass  # Only scripts want these, and few packages have one. They are unpacked on demand.
        case _:
            yield step
    for part in parts:
        yield from unpack_steps(part)
