"""Fetch a published image, and take it only if it is the one that the lock describes."""

import hashlib
import tarfile

from envbuild.build.seal import INPUTS_LABEL, LAYERS_LABEL, Image, describe, sealed_config
from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.errors import BuildError, HostError
from envbuild.hashing import digest
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.publish import address, transfer
from envbuild.publish.address import Reference
from envbuild.publish.local import existing_image, is_current, locked_recipe, note_chosen, warn_if_stale
from envbuild.publish.result import Transferred
from envbuild.render.model import Recipe
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.workspace import Workspace

_LOCK_IN_IMAGE = "/usr/share/envbuild/lock.json"


def pull(
    workspace: Workspace, environment: Environment, registry: str, tag: str | None = None
) -> Transferred:
    """Give the published image the environment's local tag. With `tag`, it need not match the lock."""
    engine = workspace.engine
    if tag is None:
        reference = address.immutable(registry, environment, locked_recipe(workspace, environment).key)
    else:
        reference = address.chosen(registry, environment, tag)
    with (
        workspace.store.exclusive(digest(str(address.moving(registry, environment)))),
        transfer.borrowed(engine, reference),
    ):
        if tag is None:
            image = published_image(workspace, environment, registry)
        else:
            image = _older_image(workspace, environment, reference)
        transfer.tag(engine, image.engine_id, environment.image)
    image = existing_image(workspace, environment)
    if not is_current(workspace, environment, image):
        note_chosen(workspace, image)
    return Transferred(environment.name, environment.image, image.id, image.size, tags=(str(reference),))


def published_image(workspace: Workspace, environment: Environment, registry: str) -> Image:
    """The image that was published for the local lock, under the registry's name for it."""
    recipe = locked_recipe(workspace, environment)
    reference = address.immutable(registry, environment, recipe.key)
    way_out = (
        f"Nothing is published for this lock and this envbuild. Run `envbuild build {environment.name}`, "
        f"or take the newest with `envbuild pull {environment.name} --tag {environment.name}`."
    )
    image = _fetch(workspace.engine, environment, reference, way_out)
    if why := _mismatch(workspace.engine, image, recipe):
        workspace.engine.untag(str(reference))
        raise BuildError(
            f"{reference} is not the image that the lock describes: {why}",
            f"Build it here (`envbuild build {environment.name} --no-pull`), and tell whoever published it.",
        )
    return image


def _older_image(workspace: Workspace, environment: Environment, reference: Reference) -> Image:
    image = _fetch(workspace.engine, environment, reference, "Give a tag that `envbuild push` printed.")
    inputs = image.labels.get(INPUTS_LABEL, "")
    own_tag = address.immutable("", environment, inputs).tag
    stem = own_tag[: -address.HASH_LENGTH]
    names_inputs = reference.tag.startswith(stem) and len(reference.tag) == len(own_tag)
    if image.labels.get(ENVIRONMENT_LABEL) != environment.name or (names_inputs and reference.tag != own_tag):
        raise BuildError(
            f"{reference} is not the image of {environment.name} that its tag promises",
            "Give a tag that `envbuild push` printed for this environment.",
        )
    warn_if_stale(workspace, environment, image)
    return image


def _fetch(engine: Engine, environment: Environment, reference: Reference, if_absent: str) -> Image:
    say(f"{environment.image}: pulling {reference}")
    try:
        transfer.pull(engine, reference)
    except transfer.Absent as error:
        raise transfer.Absent(error.cause, if_absent) from error
    if image := describe(engine, str(reference)):
        return image
    raise transfer.failure("pull", reference, "the engine stopped before it had the image")


def _mismatch(engine: Engine, image: Image, recipe: Recipe) -> str | None:
    """Labels alone would not do: an image built on top of ours inherits them."""
    if image.labels.get(INPUTS_LABEL) != recipe.key or LAYERS_LABEL not in image.labels:
        return "it was built from other inputs"
    if len(image.layers) != len(recipe.layer_names):
        return f"it has {len(image.layers)} layers, not {len(recipe.layer_names)}"
    variables = [f"{name}={value}" for name, value in recipe.variables.items()]
    config = sealed_config(
        {"Env": variables, "Cmd": list(recipe.command), "Labels": image.labels}, image.layers
    )
    if image.id != f"sha256:{hashlib.sha256(config).hexdigest()}":
        return "its configuration differs"
    wanted = next(entry.content for entry in recipe.stages[-1].entries if entry.path.endswith("/lock.json"))
    return None if _lock_inside(engine, image) == wanted else f"its {_LOCK_IN_IMAGE} differs"


def _lock_inside(engine: Engine, image: Image) -> bytes | None:
    """The container is never started, so nothing of the image runs."""
    with container(engine, image.engine_id, ["true"]) as box:
        try:
            return box.read(_LOCK_IN_IMAGE)
        except (HostError, tarfile.TarError):
            return None
