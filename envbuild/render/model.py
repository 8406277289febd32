"""A recipe: the steps that make an image, as plain values. Bundles store them, so no field may go."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from envbuild.hashing import digest
from envbuild.lock.model import BaseImage
from envbuild.store.artifact import Artifact

LAYER_FORMAT = "2"
"""Part of every key. Raise it when a change to the Python code changes the bytes of a layer."""


def _key(*parts: str) -> str:
    return digest(LAYER_FORMAT, *parts)


@dataclass(frozen=True)
class Trim:
    """What a component leaves out of its layers."""

    prune: tuple[str, ...] = ()
    strip: bool = False
    inverted: bool = False
    """True gives only the pruned files, for a script that runs before they go."""

    @cached_property
    def key(self) -> str:
        return digest(f"{self.strip} {self.inverted}", *self.prune)


@dataclass(frozen=True)
class Python:
    """The image's interpreter, as far as it decides where packages go."""

    version: str
    """Such as '3.7'."""
    free_threaded: bool = False

    @property
    def library(self) -> str:
        return f"python{self.version}{'t' * self.free_threaded}"


@dataclass(frozen=True)
class Deb:
    file: Artifact
    trim: Trim
    kind: Literal["deb"] = "deb"

    @cached_property
    def key(self) -> str:
        return _key(self.kind, self.file.sha256, self.trim.key)


@dataclass(frozen=True)
class Conda:
    file: Artifact
    trim: Trim
    python: Python | None
    kind: Literal["conda"] = "conda"

    @cached_property
    def key(self) -> str:
        file, library = self.file, self.python.library if self.python else ""
        return _key(self.kind, file.sha256, file.source, file.path, self.trim.key, library)


@dataclass(frozen=True)
class Wheel:
    file: Artifact
    trim: Trim
    python: Python
    kind: Literal["wheel"] = "wheel"

    @cached_property
    def key(self) -> str:
        return _key(self.kind, self.file.sha256, self.trim.key, self.python.library)


class File(NamedTuple):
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

    files: tuple[File, ...]
    kind: Literal["copy"] = "copy"

    @cached_property
    def key(self) -> str:
        rows = "".join(
            f"{one.path}\0{one.mode} {one.code or one.sha256} {one.target}\0" for one in self.files
        )
        return _key(self.kind, hashlib.sha256(rows.encode("utf-8", "surrogateescape")).hexdigest())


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
        return _key(self.kind, self.path, self.file.sha256, self.member, str(self.mode))


Package = Deb | Conda | Wheel
Unpack = Package | Copy | Download


@dataclass(frozen=True)
class Archive:
    """An input that is a tar of what some Unpack steps give."""

    path: str
    steps: tuple[Unpack, ...]
    kind: Literal["archive"] = "archive"

    @cached_property
    def key(self) -> str:
        return _key(self.kind, self.path, *(step.key for step in self.steps))


@dataclass(frozen=True)
class DebSet:
    """Debian packages that are installed together. As an input, it is what dpkg has still to do for them."""

    packages: tuple[Deb, ...]
    lower: tuple[Deb, ...]
    """Those of the layers below."""
    unpacker: Literal["host", "either", "dpkg"]
    """`either` leaves to dpkg only the packages that need it."""
    in_base: int = 0
    """How many of `lower` are the base's."""
    kind: Literal["debs"] = "debs"

    @cached_property
    def key(self) -> str:
        return _key(
            self.kind,
            self.unpacker,
            *(deb.key for deb in self.packages),
            "",
            *(deb.key for deb in self.lower),
        )


@dataclass(frozen=True)
class LinkScripts:
    """An input that lists the link scripts of conda packages. If they have none, the step is left out."""

    packages: tuple[Conda, ...]
    kind: Literal["link-scripts"] = "link-scripts"

    @cached_property
    def key(self) -> str:
        return _key(self.kind, *(package.key for package in self.packages))


Input = Copy | Download | Archive | DebSet | LinkScripts


@dataclass(frozen=True)
class Run:
    """Scripts that run on the layers below, in a container with no network. Inputs are in /envbuild."""

    title: str
    scripts: tuple[str, ...]
    inputs: tuple[Input, ...]
    result: Literal["changes", "output"] = "changes"
    """What they change in the container, or only what they put under $DESTDIR."""
    tools: tuple["Layer", ...] = ()
    """Layers that this step runs on but that are not in the image, such as compilers."""
    reads: Literal["everything", "libraries"] = "everything"
    kind: Literal["run"] = "run"

    @cached_property
    def key(self) -> str:
        parts = (*self.inputs, *self.tools)
        return _key(self.kind, self.result, self.reads, " ".join(self.scripts), *(part.key for part in parts))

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
        return _key(self.kind, self.run.key, *(step.key for step in self.sources))


Step = Unpack | Run | Bytecode


@dataclass(frozen=True)
class Layer:
    """Steps whose results make one tar. None of them sees another's result."""

    steps: tuple[Step, ...]
    debs: DebSet | None = None
    """The set that its Debian packages belong to."""
    yields_to: tuple[tuple[int, Conda], ...] = ()
    """Packages of lower layers that conda would install after this layer's first N, and whose files win."""

    @cached_property
    def key(self) -> str:
        order = (f"{count} {package.key}" for count, package in self.yields_to)
        return _key("layer", *(step.key for step in self.steps), self.debs.key if self.debs else "", *order)


@dataclass(frozen=True)
class Stage:
    """The layers of one component, of the base, or of one kind of the environment's own extras."""

    name: str
    heading: str
    layers: tuple[Layer, ...]
    interpreter: int | None = None
    """In the stage that brings Python: how many of its layers it takes to run it."""


@dataclass(frozen=True)
class Recipe:
    image: str
    base: BaseImage | None
    stages: tuple[Stage, ...]
    variables: Mapping[str, str]
    labels: Mapping[str, str]
    command: tuple[str, ...]
    contents: Mapping[str, bytes | str] = field(default_factory=dict)
    """What the Copy steps name, by SHA-256: the content, or the path of a file that has it."""

    @cached_property
    def key(self) -> str:
        """A hash of everything that goes into the image."""
        settings = (
            f"{name}={value}" for part in (self.variables, self.labels) for name, value in part.items()
        )
        layers = (f"{stage.name} {layer.key}" for stage in self.stages for layer in stage.layers)
        return _key("recipe", self.base.content if self.base else "", *layers, *settings, *self.command)


def unpack_steps(step: Step | Input | Layer) -> Iterator[Unpack]:
    """Every Unpack step that something is made from, in the order in which they are needed."""
    parts: tuple[Step | Input | Layer, ...] = ()
    match step:
        case Layer() | Archive():
            parts = step.steps
        case Run():
            parts = (*step.tools, *step.inputs)
        case Bytecode():
            parts = (step.run,)
        case DebSet() if step.unpacker == "dpkg":
            parts = tuple(Download(f"debs/{deb.file.filename}", deb.file) for deb in step.packages)
        case DebSet() | LinkScripts():
            parts = step.packages
        case Conda() | Deb() | Wheel() if step.trim.inverted:
            pass  # Only scripts want these, and few packages have one. They are unpacked on demand.
        case _:
            yield step
    for part in parts:
        yield from unpack_steps(part)
