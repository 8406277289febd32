"""Render a recipe as a Dockerfile: ADD for what the host unpacks, and RUN for what needs a container.

Several of them get a docker-bake.json, so that `docker buildx bake` can build them anywhere.
"""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.templates import comment, fill
from envbuild.errors import InputError
from envbuild.plan.model import Environment
from envbuild.render.activation import ENTRYPOINT
from envbuild.render.model import Recipe
from envbuild.sources.steps import MAX_LAYERS, Bytecode, LayerSteps, PackageStep, Run, Unpack, runs_own_code

BASE_IMAGE = "${BASE_IMAGE}"
APPLY = "apply.sh"
"""The one script that only a Dockerfile needs. It is at the top of the context."""
# The BuildKit of Docker 20.10 does not finish planning a long chain of stages that apply others' results.
_FEW_STAGES = 8
_MAX_STAGES = 16
BAKE_FILE = "docker-bake.json"
_BAKE_GROUP = "default"
_BAKE_PREFIX = '${REGISTRY == "" ? "" : "${REGISTRY}/"}'


@dataclass(frozen=True)
class Heading:
    """A comment that introduces the instructions of one stage of the recipe."""

    text: str


@dataclass(frozen=True)
class From:
    """A FROM instruction, which starts the Dockerfile stage `name` on top of `parent`."""

    parent: str
    name: str
    is_merged: bool = False
    """Whether the parent's files are copied into one layer, since it has too many."""


@dataclass(frozen=True)
class Add:
    """An ADD instruction for the tar of the files that the host unpacked for one layer."""

    path: str
    layer: LayerSteps

    @property
    def packages(self) -> list[str]:
        """The layer's packages and their versions, wrapped into lines for a comment."""
        files = (step.file for step in self.layer.steps if isinstance(step, PackageStep))
        text = comment(", ".join(sorted(f"{file.name}={file.version}".rstrip("=") for file in files)))
        return textwrap.wrap(text, 106, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True)
class Execute:
    """A RUN instruction that runs one step, whose inputs are in `folder` of the context."""

    folder: str
    step: Run | Bytecode
    save: bool
    """Whether the step runs in a separate Dockerfile stage and saves its result for an Apply."""

    @property
    def run(self) -> Run:
        return self.step.run if isinstance(self.step, Bytecode) else self.step

    @property
    def arguments(self) -> str:
        return " ".join(self.run.arguments(save=self.save))


@dataclass(frozen=True)
class Apply:
    """An instruction that adds the result which an Execute saved in the Dockerfile stage `stage`."""

    stage: str
    is_output: bool


Instruction = Heading | From | Add | Execute | Apply


def dockerfile(recipe: Recipe, name: str) -> str:
    """Return the text of the Dockerfile for the environment called `name`."""
    listed = [(type(one).__name__, one) for one in instructions(recipe)]
    return fill(
        "Dockerfile.j2",
        recipe=recipe,
        name=name,
        title=f"{recipe.image.rpartition(':')[0]}:{name}",
        platform_flag="" if recipe.platform == LINUX_AMD64 else f" --platform {recipe.platform}",
        instructions=listed,
        base=BASE_IMAGE,
        apply=APPLY,
        startup=recipe.startup,
        activation=ENTRYPOINT if recipe.activates else (),
    )


def require_short_chain(recipe: Recipe) -> None:
    """Raise InputError if the recipe's Dockerfile could keep an engine busy for ever."""
    steps = (one for one in instructions(recipe) if isinstance(one, Execute))
    if (count := sum(one.save and isinstance(one.step, Run) for one in steps)) > _MAX_STAGES:
        raise InputError(
            f"{recipe.image} needs {count} build stages, and a Dockerfile may have {_MAX_STAGES}",
            "Build it without --builder dockerfile.",
        )


def instructions(recipe: Recipe) -> Iterator[Instruction]:
    """Yield the instructions of a recipe's Dockerfile.

    Every stage and file has a number in its name, so that the names of two components cannot collide.
    """
    writer = _Writer(BASE_IMAGE, recipe.base.layers) if recipe.base else _Writer("scratch", 0)
    for stage in recipe.stages:
        yield Heading(stage.heading)
        writer.name, writer.is_open = stage.name, False
        for index, layer in enumerate(stage.layers):
            if index == stage.interpreter:
                writer.interpreter, writer.is_open = writer.top, False
            yield from writer.layer(layer)


class _Writer:
    """Turns layers into instructions, and tracks the current Dockerfile stage."""

    def __init__(self, top: str, depth: int) -> None:
        self.top = self.interpreter = top
        """`top` is the stage with all the layers so far. `interpreter` is the lowest that can run Python."""
        self.name = ""
        self.is_open = False
        self._count = self._applied = 0
        self._depths = {top: depth}

    def layer(self, layer: LayerSteps) -> Iterator[Instruction]:
        in_place, results = [], []
        for step in layer.steps:
            if isinstance(step, Run) and self._runs_in_place(step):
                in_place.append(step)
            elif isinstance(step, Run | Bytecode):
                main = self.top
                if isinstance(step, Bytecode):
                    self.top = self.interpreter
                self.is_open = False
                yield from self._open()
                if isinstance(step, Run):
                    for tools in step.tools:
                        yield from self.layer(tools)
                execute = Execute(self._numbered("/"), step, save=True)
                yield execute
                results.append(Apply(self.top, execute.run.result == "output"))
                self.top, self.is_open = main, False
        yield from self._open()
        if any(isinstance(step, Unpack) for step in layer.steps):
            yield Add(f"{self._numbered('/')}.tar", layer)
            self._depths[self.top] += 1
        self._depths[self.top] += len(in_place) + len(results)
        yield from (Execute(self._numbered("/"), step, save=False) for step in in_place)
        yield from results
        self._applied += len(results)

    def _runs_in_place(self, run: Run) -> bool:
        """Return whether the RUN's own layer is the step's result.

        For a user's scripts that layer also has a copy of every hard link, which a separate stage avoids.
        """
        prefers_own_stage = runs_own_code(run.scripts) and self._applied < _FEW_STAGES
        return run.result == "changes" and not run.tools and not prefers_own_stage

    def _open(self) -> Iterator[From]:
        """Start a new Dockerfile stage, unless one is open already and has room for more layers."""
        depth = self._depths[self.top]
        is_full = depth >= MAX_LAYERS and self.top != BASE_IMAGE
        if is_full or not self.is_open:
            parent, self.top, self.is_open = self.top, self._numbered("."), True
            self._depths[self.top] = 1 if is_full else depth
            yield From(parent, self.top, is_full)

    def _numbered(self, separator: str) -> str:
        self._count += 1
        return f"{self.name}{separator}{self._count}"


def bake_file(environments: Sequence[Environment]) -> str:
    """Return the text of the bake file.

    It expects each context in a folder beside it that is named after the environment.
    """
    targets = {}
    own_names = {one.name for one in environments}
    for one in environments:
        # A target's name cannot hold a dot.
        name = re.sub(r"[^\w-]", "_", one.name)
        while name == _BAKE_GROUP or name in targets or (name != one.name and name in own_names):
            name += "_"
        targets[name] = {
            "context": one.name,
            "tags": [_BAKE_PREFIX + one.image],
            "platforms": [str(one.platform)],
            "network": "none",
        }
    document = {
        "variable": {"REGISTRY": {"default": ""}},
        "group": {_BAKE_GROUP: {"targets": list(targets)}},
        "target": targets,
    }
    return json.dumps(document, indent=2) + "\n"
