"""A bundle's bundle.json. It holds recipes, so that a change to a component or a script does not reach it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from envbuild.errors import HostError
from envbuild.legacy import model as legacy
from envbuild.lock.model import BaseImage
from envbuild.matrix.check import Check
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.schema import Base
from envbuild.parsing.text import file_named
from envbuild.plan.model import Environment, Layer
from envbuild.render.model import Recipe, Stage
from envbuild.render.scripts import code_of
from envbuild.steps import LAYER_FORMAT, Copy, unpack_steps
from envbuild.store.archives import safe_name
from envbuild.store.artifact import Artifact

FORMAT = 2

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Keep = Callable[[bytes | Path | Artifact], str]
"""Puts something into the bundle, and returns its SHA-256."""

_FOR_CHECKS = {"package", "reports", "host_libraries", "optional_libraries", "stand_ins", "host"}


class SavedEntry(BaseModel):
    path: str
    mode: int
    form: legacy.Form
    files: list[Hash] = Field(min_length=1)
    patterns: list[str] = []


class SavedStage(BaseModel):
    """In format 1, a stage of a Dockerfile with its part of the context."""

    name: Annotated[str, Field(pattern=r"^[\w-]+$")]
    text: str
    entries: list[SavedEntry]


class SavedLayer(BaseModel):
    name: str
    version: str | None
    traits: dict[str, Any]


class SavedCheck(BaseModel):
    settings: dict[str, Any]
    files: dict[str, Hash]


class SavedEnvironment(BaseModel):
    image: str
    steps: list[Stage] = []
    dockerfile: str = ""
    stages: list[SavedStage] = []
    """Format 1 has these two in place of the steps."""
    variables: dict[str, str]
    labels: dict[str, str]
    command: list[str]
    layers: list[SavedLayer]
    checks: list[SavedCheck]
    base_image: Hash | None = None
    """As `docker save` writes it."""


class Manifest(BaseModel):
    version: int = FORMAT
    made_by: str
    layer_format: str = LAYER_FORMAT
    lock: Hash
    environments: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], SavedEnvironment]


def save(environment: Environment, recipe: Recipe, keep: Keep) -> SavedEnvironment:
    for sha256, content in recipe.contents.items():
        if keep(content if isinstance(content, bytes) else Path(content)) != sha256:
            raise HostError(f"{content!s} changed while envbuild was reading it", "Run the command again.")
    return SavedEnvironment(
        image=recipe.image,
        steps=list(recipe.stages),
        variables=dict(recipe.variables),
        labels=dict(recipe.labels),
        command=list(recipe.command),
        layers=[
            SavedLayer(
                name=layer.name,
                version=layer.version,
                traits=layer.settings.model_dump(include=_FOR_CHECKS, exclude_defaults=True),
            )
            for layer in environment.layers
        ],
        checks=[
            SavedCheck(
                settings=check.model_dump(exclude={"files"}, exclude_defaults=True),
                files={Path(name).name: keep(file_named(name)) for name in check.files},
            )
            for check in environment.checks
        ],
    )


def load_recipe(saved: SavedEnvironment, base: BaseImage | None, stored: Callable[[str], Path]) -> Recipe:
    """Raises a ValueError for what no envbuild would have written."""
    if not saved.steps or not all(re.fullmatch(r"\w[\w.-]*", stage.name) for stage in saved.steps):
        raise ValueError("its steps are missing or misnamed")
    contents: dict[str, bytes | str] = {}
    steps = (step for stage in saved.steps for layer in stage.layers for step in unpack_steps(layer))
    for file in (file for step in steps if isinstance(step, Copy) for file in step.files):
        safe_name(file.path, "the bundle")
        if file.sha256:
            contents[file.sha256] = str(path := stored(file.sha256))
            # Results are stored under this hash, and other builds would take them for their own.
            if file.code and file.code != code_of(path.read_bytes()):
                raise ValueError(f"{file.path} is not the script that its hash names")
    command = tuple(saved.command)
    return Recipe(saved.image, base, tuple(saved.steps), saved.variables, saved.labels, command, contents)


def load_first_format(
    saved: SavedEnvironment,
    locked: Mapping[str, Artifact],
    base: BaseImage | None,
    stored: Callable[[str], Path],
) -> legacy.Recipe:
    def entry(one: SavedEntry) -> legacy.Entry:
        for sha256 in one.files:
            stored(sha256 if one.form in ("text", "file") else locked[sha256].sha256)
        path = safe_name(one.path, "the bundle")
        return legacy.Entry(path, one.form, tuple(one.files), tuple(one.patterns), one.mode)

    stages: list[legacy.Stage] = []
    for stage in saved.stages:
        below = stages[-1] if stages else None
        stages.append(legacy.Stage(stage.name, stage.text, tuple(map(entry, stage.entries)), below))
    if not stages:
        raise ValueError("it has no stages")
    settings = (saved.variables, saved.labels, tuple(saved.command))
    return legacy.Recipe(saved.image, saved.dockerfile, tuple(stages), *settings, base)


def load_environment(name: str, saved: SavedEnvironment, program: Callable[[str, str], Path]) -> Environment:
    """As much of the plan as the checks need. `program` gives a stored file its name back."""
    layers = tuple(
        Layer(one.name, one.name, "", LayerSettings.model_validate(one.traits), one.version)
        for one in saved.layers
    )
    checks = tuple(
        Check.model_validate(one.settings | {"files": [str(program(*file)) for file in one.files.items()]})
        for one in saved.checks
    )
    return Environment(name, saved.image, Base(), None, layers, saved.variables, checks)
