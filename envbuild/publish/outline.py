"""What it takes to check an environment's image without its matrix. Bundles and published images carry it."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from envbuild.base import atomic
from envbuild.base.parsing.text import file_named
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS
from envbuild.check.code_uses import without_code
from envbuild.lock.model import Locked
from envbuild.matrix.check import Check, order_problems
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.data import Data
from envbuild.matrix.schema import Base
from envbuild.plan.model import Environment, Layer
from envbuild.sources.model import Group
from envbuild.sources.pypi.project import LocalProject
from envbuild.store.blobs import Store
from envbuild.store.layout import PROGRAMS

EnvironmentName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
AddFile = Callable[[bytes | Path], str]
"""A function that adds a file to what is being written, and returns its SHA-256."""

FOR_CHECKS = {"package", "reports", "host_libraries", "optional_libraries", "stand_ins", "host", "imports"}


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


class Outline(BaseModel):
    """An environment's layers, checks and data."""

    image: str
    platform: str = str(LINUX_AMD64)
    variables: dict[str, str]
    layers: list[SavedLayer] = Field(min_length=1)
    checks: list[SavedCheck]
    data: dict[str, dict[str, Any]] = {}


def save_outline(environment: Environment, add: AddFile) -> Outline:
    """Return an environment's outline, and add its checks' files by calling `add`."""
    return Outline(
        image=environment.title,
        platform=str(environment.platform),
        variables=dict(environment.variables),
        layers=[_save_layer(layer) for layer in environment.layers],
        checks=[
            SavedCheck(
                settings=check.model_dump(exclude={"files"}, exclude_defaults=True),
                files={Path(name).name: add(file_named(name)) for name in check.files},
            )
            for check in environment.checks
        ],
        data={
            name: one.without_secrets().model_dump(exclude_defaults=True)
            for name, one in environment.data.items()
        },
    )


def _save_layer(layer: Layer) -> SavedLayer:
    settings = layer.settings.model_copy(update={"imports": without_code(layer.settings.imports)})
    return SavedLayer(
        name=layer.name,
        version=layer.version,
        traits=settings.model_dump(include=FOR_CHECKS, exclude_defaults=True),
        projects=[project.name for project in layer.projects],
        data=list(layer.data),
    )


def _load_settings(traits: Mapping[str, Any]) -> LayerSettings:
    settings = LayerSettings.model_validate(traits)
    if settings.imports.code:
        raise ValueError("it names code on this machine for the check of imports")
    return settings


def load_environment(name: str, saved: Outline, program: Callable[[str, str], Path]) -> Environment:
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


def validate_lock(environment: Environment, locked: Locked) -> None:
    """Raise ValueError or KeyError if an earlier check, an input or data that is needed is not there."""
    if problem := next(order_problems(environment.checks), None):
        raise ValueError(problem.cause)
    for check in environment.checks:
        for name in check.inputs:
            if Group.check(check.name, name) not in locked.inputs:
                raise ValueError(f"its lock lacks the input '{name}' of the check '{check.name}'")
    for name in (*environment.data, *(name for layer in environment.layers for name in layer.data)):
        if locked.data[name].request.source != environment.data[name].request.source:
            raise ValueError(f"its lock has other files for the data '{name}'")


def restore_program(store: Store, name: str, content: bytes) -> Path:
    """Put a check's file into the store under its own name, and return its path."""
    if Path(name).name != name or name in ("", "..") or "\0" in name:
        raise ValueError(f"{name!r} is not a file's name")
    path = store.folder(PROGRAMS) / hashlib.sha256(content).hexdigest() / name
    with atomic.replacing(path) as file:
        file.write(content)
    return path
