"""The manifest of a bundle, bundle.json.

It holds rendered recipes, so a later change to a component or a script does not affect the bundle.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from envbuild.base.parsing.text import file_named
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS
from envbuild.check.code_uses import without_code
from envbuild.errors import HostError
from envbuild.lock.model import BaseImage
from envbuild.matrix.check import Check
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.data import Data
from envbuild.matrix.schema import Base
from envbuild.plan.model import Environment, Layer
from envbuild.render.model import Recipe, Stage
from envbuild.render.scripts import code_hash
from envbuild.sources.pypi.project import LocalProject
from envbuild.sources.steps import LAYER_FORMAT, Copy, unpack_steps
from envbuild.store.archives import safe_name

FORMAT = 2
NAME = "bundle.json"
CHECKSUM_NAME = f"{NAME}.sha256"

Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
AddFile = Callable[[bytes | Path], str]
"""A function that adds a file to the bundle and returns its SHA-256."""

_FOR_CHECKS = {"package", "reports", "host_libraries", "optional_libraries", "stand_ins", "host", "imports"}


class SavedLayer(BaseModel):
    """A layer's name and version, with the settings that the checks need."""

    name: str
    version: str | None
    traits: dict[str, Any]
    projects: list[str] = []
    """The names of the local projects that it installs."""
    data: list[str] = []


class SavedCheck(BaseModel):
    """A check's settings, with the hash of each of its files."""

    settings: dict[str, Any]
    files: dict[str, Hash]


class SavedEnvironment(BaseModel):
    """An environment's recipe and checks, as a bundle stores them."""

    image: str
    steps: list[Stage]
    variables: dict[str, str]
    labels: dict[str, str]
    command: list[str]
    layers: list[SavedLayer]
    checks: list[SavedCheck]
    base_image: Hash | None = None
    """The hash of the base image's archive, as `docker save` writes it."""
    platform: str = str(LINUX_AMD64)
    entrypoint: list[str] = []
    workdir: str | None = None
    data: dict[str, dict[str, Any]] = {}


class Manifest(BaseModel):
    """The content of bundle.json. Each hash names a file in the bundle's store/ folder."""

    version: int = FORMAT
    made_by: str
    layer_format: str = LAYER_FORMAT
    lock: Hash
    environments: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], SavedEnvironment]


def checksum(text: bytes) -> bytes:
    """Return the file that guards the manifest's text, as sha256sum would write it."""
    return f"{hashlib.sha256(text).hexdigest()}  {NAME}\n".encode()


def save(environment: Environment, recipe: Recipe, add: AddFile) -> SavedEnvironment:
    """Return an environment's manifest entry, and add the files that it refers to by calling `add`."""
    for sha256, content in recipe.contents.items():
        if add(content if isinstance(content, bytes) else Path(content)) != sha256:
            raise HostError(f"{content!s} changed while envbuild was reading it", "Run the command again.")
    return SavedEnvironment(
        image=environment.title,
        platform=str(environment.platform),
        steps=list(recipe.stages),
        variables=dict(recipe.variables),
        labels=dict(recipe.labels),
        command=list(recipe.command),
        entrypoint=list(recipe.entrypoint),
        workdir=recipe.workdir,
        data={
            name: one.without_secrets().model_dump(exclude_defaults=True)
            for name, one in environment.data.items()
        },
        layers=[_save_layer(layer) for layer in environment.layers],
        checks=[
            SavedCheck(
                settings=check.model_dump(exclude={"files"}, exclude_defaults=True),
                files={Path(name).name: add(file_named(name)) for name in check.files},
            )
            for check in environment.checks
        ],
    )


def _save_layer(layer: Layer) -> SavedLayer:
    settings = layer.settings.model_copy(update={"imports": without_code(layer.settings.imports)})
    return SavedLayer(
        name=layer.name,
        version=layer.version,
        traits=settings.model_dump(include=_FOR_CHECKS, exclude_defaults=True),
        projects=[project.name for project in layer.projects],
        data=list(layer.data),
    )


def load_recipe(saved: SavedEnvironment, base: BaseImage | None, stored: Callable[[str], Path]) -> Recipe:
    """Return the saved recipe. Raise ValueError if it is one that envbuild could not have written.

    `stored` returns the path of the file with a given SHA-256.
    """
    if not saved.steps or not all(re.fullmatch(r"\w[\w.-]*", stage.name) for stage in saved.steps):
        raise ValueError("its steps are missing or misnamed")
    contents: dict[str, bytes | str] = {}
    steps = (step for stage in saved.steps for layer in stage.layers for step in unpack_steps(layer))
    for file in (file for step in steps if isinstance(step, Copy) for file in step.files):
        safe_name(file.path, "the bundle")
        if file.sha256:
            contents[file.sha256] = str(path := stored(file.sha256))
            # Build results are cached under this hash, so a false one would corrupt other builds.
            if file.code and file.code != code_hash(path.read_bytes()):
                raise ValueError(f"{file.path} is not the script that its hash names")
    return Recipe(
        saved.image,
        base,
        tuple(saved.steps),
        saved.variables,
        saved.labels,
        tuple(saved.command),
        contents,
        PLATFORMS[saved.platform],
        entrypoint=tuple(saved.entrypoint),
        workdir=saved.workdir,
    )


def _load_settings(traits: Mapping[str, Any]) -> LayerSettings:
    settings = LayerSettings.model_validate(traits)
    if settings.imports.code:
        raise ValueError("it names code on this machine for the check of imports")
    return settings


def load_environment(name: str, saved: SavedEnvironment, program: Callable[[str, str], Path]) -> Environment:
    """Return the environment, with only the settings that the checks need.

    `program` takes a file's name and SHA-256, and returns the path of a copy that has that name.
    """
    layers = tuple(
        Layer(
            one.name,
            one.name,
            "",
            _load_settings(one.traits),
            one.version,
            projects=tuple(LocalProject(name, Path(), False, (), False) for name in one.projects),
            data=tuple(one.data),
        )
        for one in saved.layers
    )
    checks = tuple(
        Check.model_validate(one.settings | {"files": [str(program(*file)) for file in one.files.items()]})
        for one in saved.checks
    )
    return Environment(
        name,
        saved.image,
        Base(),
        None,
        layers,
        saved.variables,
        checks,
        platform=PLATFORMS[saved.platform],
        data={title: Data.model_validate(one) for title, one in saved.data.items()},
    )
