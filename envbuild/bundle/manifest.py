"""A bundle's bundle.json. It holds rendered recipes, so that any later envbuild builds the same bytes."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from envbuild.lock.model import BaseImage
from envbuild.matrix.check import Check
from envbuild.matrix.component import Traits
from envbuild.matrix.schema import Base
from envbuild.matrix.text import file_named
from envbuild.plan.model import Environment, Layer
from envbuild.render.model import Entry, Merged, Recipe, Repacked, Stage, Taken
from envbuild.store.archives import safe_name
from envbuild.store.artifact import Artifact

FORMAT = 1

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Keep = Callable[[bytes | Path | Artifact], str]
"""Puts something into the bundle, and returns its SHA-256."""

_FOR_CHECKS = {"package", "reports", "host_libraries", "optional_libraries", "stand_ins", "host"}


class SavedEntry(BaseModel):
    path: str
    mode: int
    form: Literal["text", "file", "locked", "taken", "merged", "repacked"]
    files: list[Hash]
    patterns: list[str] = []


class SavedStage(BaseModel):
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
    dockerfile: str
    stages: list[SavedStage] = Field(min_length=1)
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
    lock: Hash
    environments: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], SavedEnvironment]


def save(environment: Environment, recipe: Recipe, keep: Keep) -> SavedEnvironment:
    return SavedEnvironment(
        image=recipe.image,
        dockerfile=recipe.dockerfile,
        stages=[
            SavedStage(
                name=stage.name, text=stage.text, entries=[_save_entry(one, keep) for one in stage.entries]
            )
            for stage in recipe.stages
        ],
        variables=dict(recipe.variables),
        labels=dict(recipe.labels),
        command=list(recipe.command),
        layers=[
            SavedLayer(
                name=layer.name,
                version=layer.version,
                traits=layer.traits.model_dump(include=_FOR_CHECKS, exclude_defaults=True),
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


def _save_entry(entry: Entry, keep: Keep) -> SavedEntry:
    content = entry.content
    saved: dict[str, Any] = {"files": [keep(file) for file in entry.artifacts]}
    match content:
        case bytes() | Path():
            saved = {"form": "text" if isinstance(content, bytes) else "file", "files": [keep(content)]}
        case Taken():
            saved |= {"form": "taken", "patterns": [content.pattern]}
        case Repacked():
            saved |= {"form": "repacked", "patterns": content.prune}
        case _:
            saved["form"] = "merged" if isinstance(content, Merged) else "locked"
    return SavedEntry(path=entry.path, mode=entry.mode, **saved)


def load_recipe(
    saved: SavedEnvironment,
    locked: dict[str, Artifact],
    base: BaseImage | None,
    stored: Callable[[str], Path],
) -> Recipe:
    def entry(one: SavedEntry) -> Entry:
        path, first = safe_name(one.path, "the bundle"), one.files[0]
        match one.form:
            case "text":
                return Entry(path, stored(first).read_bytes(), one.mode)
            case "file":
                return Entry(path, stored(first), one.mode)
            case "taken":
                return Entry(path, Taken(locked[first], one.patterns[0]), one.mode)
            case "repacked":
                return Entry(path, Repacked(locked[first], tuple(one.patterns)), one.mode)
            case "merged":
                return Entry(path, Merged(tuple(locked[file] for file in one.files)), one.mode)
        return Entry(path, locked[first], one.mode)

    stages: list[Stage] = []
    for stage in saved.stages:
        below, start = (stages[-1], None) if stages else (None, base)
        stages.append(Stage(stage.name, stage.text, tuple(map(entry, stage.entries)), below, start))
    return Recipe(
        saved.image, saved.dockerfile, tuple(stages), saved.variables, saved.labels, tuple(saved.command)
    )


def load_environment(name: str, saved: SavedEnvironment, program: Callable[[str, str], Path]) -> Environment:
    """As much of the plan as the checks need. `program` gives a stored file its name back."""
    layers = tuple(
        Layer(one.name, one.name, "", Traits.model_validate(one.traits), one.version) for one in saved.layers
    )
    checks = tuple(
        Check.model_validate(one.settings | {"files": [str(program(*file)) for file in one.files.items()]})
        for one in saved.checks
    )
    return Environment(name, saved.image, Base(), None, layers, saved.variables, checks)
