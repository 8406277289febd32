"""The manifest of a bundle, bundle.json.

It holds rendered recipes, so a later change to a component or a script does not affect the bundle.
"""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from envbuild.base.platforms import PLATFORMS
from envbuild.errors import HostError
from envbuild.lock.model import BaseImage
from envbuild.matrix.service import User
from envbuild.plan.model import Environment
from envbuild.plan.startup import Health, Startup
from envbuild.publish.outline import AddFile, EnvironmentName, Hash, Outline, save_outline
from envbuild.render.model import Recipe, Stage
from envbuild.render.scripts import code_hash
from envbuild.sources.steps import LAYER_FORMAT, Copy, unpack_steps
from envbuild.store.archives import safe_name

FORMAT = 3
NAME = "bundle.json"
CHECKSUM_NAME = f"{NAME}.sha256"


class SavedEnvironment(Outline):
    """An environment's recipe and checks, as a bundle stores them."""

    steps: list[Stage]
    labels: dict[str, str]
    base_image: Hash | None = None
    """The hash of the base image's archive, as `docker save` writes it."""
    command: tuple[str, ...]
    entrypoint: tuple[str, ...] = ()
    workdir: str | None = None
    user: User | None = None
    ports: tuple[Annotated[str, Field(pattern="^[0-9]{1,5}/(tcp|udp)$")], ...] = ()
    health: Health | None = None


class Manifest(BaseModel):
    """The content of bundle.json. Each hash names a file in the bundle's store/ folder."""

    version: int = FORMAT
    made_by: str
    layer_format: str = LAYER_FORMAT
    lock: Hash
    environments: dict[EnvironmentName, SavedEnvironment]


def checksum(text: bytes) -> bytes:
    """Return the file that guards the manifest's text, as sha256sum would write it."""
    return f"{hashlib.sha256(text).hexdigest()}  {NAME}\n".encode()


def save(environment: Environment, recipe: Recipe, add: AddFile) -> SavedEnvironment:
    """Return an environment's manifest entry, and add the files that it refers to by calling `add`."""
    for sha256, content in recipe.contents.items():
        if add(content if isinstance(content, bytes) else Path(content)) != sha256:
            raise HostError(f"{content!s} changed while envbuild was reading it", "Run the command again.")
    return SavedEnvironment(
        **dict(save_outline(replace(environment, variables=recipe.variables), add)),
        steps=list(recipe.stages),
        labels=dict(recipe.labels),
        **vars(recipe.startup),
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
        Startup(saved.command, saved.entrypoint, saved.workdir, saved.user, saved.ports, saved.health),
        contents,
        PLATFORMS[saved.platform],
    )
