"""The lock and the image as they stand. What is handed to others is never resolved or built on the way."""

from envbuild import atomic
from envbuild.build.seal import INPUTS_LABEL, Image, describe
from envbuild.errors import InputError
from envbuild.hashing import digest
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.workspace import Workspace


def locked_recipe(workspace: Workspace, environment: Environment) -> Recipe:
    if why := workspace.why_stale(environment):
        raise InputError(
            f"{workspace.lock_path} is out of date for {environment.name}: {why}",
            "Run `envbuild lock`, or get the lock that goes with this matrix.",
        )
    return workspace.recipe(environment)


def existing_image(workspace: Workspace, environment: Environment) -> Image:
    if image := describe(workspace.engine, environment.image):
        return image
    raise InputError(
        f"the engine has no image {environment.image}",
        f"Run `envbuild build {environment.name}` or `envbuild pull {environment.name}` first.",
    )


def is_current(workspace: Workspace, environment: Environment, image: Image | None) -> bool:
    if image is None or workspace.why_stale(environment):
        return False
    return image.labels.get(INPUTS_LABEL) == workspace.recipe(environment).key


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
