"""The lock and the image as they stand. What is handed to others is never resolved or built on the way."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild import atomic
from envbuild.build import history
from envbuild.errors import InputError
from envbuild.hashing import digest
from envbuild.image.config import INPUTS_LABEL, Image, describe, made_from
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.workspace import Workspace

if TYPE_CHECKING:
    from envbuild.build.builder import Stored


def locked_recipe(workspace: Workspace, environment: Environment) -> Recipe:
    if why := workspace.why_stale(environment):
        raise InputError(
            f"{workspace.lock_path} is out of date for {environment.name}: {why}",
            "Run `envbuild lock`, or get the lock that goes with this matrix.",
        )
    return workspace.recipe(environment)


def own_image(workspace: Workspace, environment: Environment) -> Image | None:
    """The image under the environment's tag, unless another matrix of the same name has put it there."""
    engine, tag = workspace.engine, environment.image
    tagged = describe(engine, tag)
    if not tagged or is_current(workspace, environment, tagged):
        return tagged
    others = history.read(workspace, tag)
    own = others.pop(history.matrix_of(workspace), [])
    if own[:1] == [tagged.engine_id] or (not own and was_chosen(workspace, tagged)):
        return tagged
    found = None
    if not workspace.why_stale(environment):
        found = made_from(engine, workspace.recipe(environment).key)
    if not found and any(tagged.engine_id in ids and Path(path).exists() for path, ids in others.items()):
        found = describe(engine, own[0]) if own else None
        return found and replace(found, reference=tag)
    return replace(found, reference=tag) if found else tagged


def existing_image(workspace: Workspace, environment: Environment) -> Image:
    if image := own_image(workspace, environment):
        return image
    is_taken = workspace.engine.image(environment.image)
    raise InputError(
        f"the engine has no image {environment.image}"
        + (" of this matrix: the one with that tag is another matrix's" if is_taken else ""),
        f"Run `envbuild build {environment.name}` or `envbuild pull {environment.name}` first.",
    )


def image_in_store(workspace: Workspace, environment: Environment) -> "Stored | None":
    """What the matrix and lock describe, if it has been built with this store. Use it under using_store()."""
    from envbuild.build.builder import stored_image

    if workspace.why_stale(environment):
        return None
    return stored_image(workspace.recipe(environment), workspace.fetcher)


def is_current(workspace: Workspace, environment: Environment, image: Image | None) -> bool:
    """True also of what envbuild 0.1.0 built from this matrix and lock."""
    if image is None or workspace.why_stale(environment):
        return False
    inputs = image.labels.get(INPUTS_LABEL)
    return inputs == workspace.recipe(environment).key or inputs == workspace.inputs_in_0_1(environment)


def note_chosen(workspace: Workspace, image: Image) -> None:
    """Remember that the user asked for this very image, though the lock describes another."""
    atomic.write_text(workspace.store.folder("chosen") / digest(image.reference), image.id)


def was_chosen(workspace: Workspace, image: Image) -> bool:
    note = workspace.store.root / "chosen" / digest(image.reference)
    return note.exists() and note.read_bytes() == image.id.encode()


def warn_if_stale(workspace: Workspace, environment: Environment, image: Image) -> None:
    if not is_current(workspace, environment, image):
        say(f"{image.reference} was not built from the matrix and lock as they are now")


def current_image(workspace: Workspace, environment: Environment) -> Image:
    image = existing_image(workspace, environment)
    if not is_current(workspace, environment, image):
        raise InputError(
            f"{environment.image} was not built from the matrix and lock as they are now",
            f"Run `envbuild build {environment.name}`.",
        )
    return image
