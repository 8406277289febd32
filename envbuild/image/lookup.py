"""Find images in an engine, and read what envbuild recorded in them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from envbuild.base.platforms import PLATFORMS
from envbuild.engine.client import Engine
from envbuild.image import archive
from envbuild.image.config import (
    CREATED,
    DOCKERFILE,
    HEALTH_LABEL,
    INPUTS_LABEL,
    LAYERS_LABEL,
    BuildMethod,
    canonical_config,
)
from envbuild.plan.startup import Startup
from envbuild.render.model import Recipe

if TYPE_CHECKING:
    from envbuild.registry.client import PublishedImage

# An image may have these, though envbuild sets none of them.
_OTHER_SETTINGS = ("Volumes", "OnBuild", "StopSignal", "Shell")


@dataclass(frozen=True)
class Image:
    """An image in an engine."""

    reference: str
    id: str
    """The digest of the image's config. The engine may use another ID, which is `engine_id`."""
    engine_id: str
    size: int
    labels: Mapping[str, str]
    variables: Mapping[str, str]
    layers: tuple[str, ...]
    platform: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The config's run settings, such as Env and Cmd."""

    @property
    def startup(self) -> Startup:
        return Startup.from_settings(self.settings)

    @property
    def layer_names(self) -> list[str]:
        return self.labels.get(LAYERS_LABEL, "").split()

    @property
    def method(self) -> BuildMethod:
        """How the image was built.

        A direct build always calls its last layer `image`, so a component's name cannot be mistaken for the
        Dockerfile marker.
        """
        return "dockerfile" if self.layer_names[-1:] == [DOCKERFILE] else "direct"


def inspect_image(engine: Engine, reference: str) -> Image | None:
    """Return the image with this tag or ID, or None if the engine does not have it."""
    if not (details := engine.image(reference)):
        return None
    # From API 1.52 on, Docker leaves out the fields that are empty.
    image = described(
        reference,
        details["Id"],
        details.get("Config") or {},
        details["RootFS"].get("Layers") or (),
        f"{details.get('Os')}/{details.get('Architecture')}",
    )
    if engine.is_podman:
        image = _with_healthcheck(image)
    expected = _reproducible_id(image) or image.id
    if expected == image.id or not engine.uses_containerd_store:
        return replace(image, size=details["Size"])
    # That store names an image by its manifest, and its size counts the blobs, which may be compressed.
    is_plain = details.get("Created") == CREATED and not any(map(image.settings.get, _OTHER_SETTINGS))
    size = sum(engine.layer_sizes(reference)) or details["Size"]
    return replace(image, id=expected if is_plain else image.id, size=size)


def _with_healthcheck(image: Image) -> Image:
    """Return the image with the health check that its label names, if its ID shows that it has that one."""
    with suppress(KeyError, ValueError, RecursionError):
        health = json.loads(image.labels[HEALTH_LABEL])
        completed = replace(image, settings={**image.settings, "Healthcheck": health})
        if _reproducible_id(completed) == image.id:
            return completed
    return image


def described(
    reference: str, identity: str, run: Mapping[str, Any], layers: Sequence[str], platform: str
) -> Image:
    """Return the image that has these parts in its config. Its size is not known."""
    variables = {name: value for name, _, value in (entry.partition("=") for entry in run.get("Env") or [])}
    labels = run.get("Labels") or {}
    return Image(reference, identity, identity, 0, labels, variables, tuple(layers), platform, run)


def as_image(published: "PublishedImage", reference: str = "") -> Image:
    """Return an image that is in a registry. Its size is not known."""
    run = published.config.config.model_dump(by_alias=True, exclude_none=True)
    return described(reference, published.id, run, published.diff_ids, str(published.config))


def _reproducible_id(image: Image) -> str | None:
    """Return the ID that the image has if envbuild wrote its config."""
    if image.platform not in PLATFORMS or LAYERS_LABEL not in image.labels:
        return None
    return archive.digest_of(canonical_config(image.settings, image.layers, PLATFORMS[image.platform]))


def why_not_ours(image: Image) -> str | None:
    """Return what shows that envbuild did not make the image as it is, or None if envbuild did.

    Labels prove nothing, since an image that is committed or built on top of envbuild's inherits them.
    """
    if why := why_layers_differ(image):
        return why
    return None if image.id == _reproducible_id(image) else "its configuration has been changed"


def why_layers_differ(image: Image) -> str | None:
    """Return how the image's layers differ from those that its labels name, or None if they do not."""
    if not image.labels.keys() >= {INPUTS_LABEL, LAYERS_LABEL}:
        return "envbuild did not build it"
    layers, named = len(image.layers), len(image.layer_names)
    return f"it has {layers} layers, not {named}" if layers != named else None


def why_not_from(image: Image, recipe: Recipe) -> str | None:
    """Return what shows that this release did not build the image from the recipe, or None if it did."""
    if why := why_not_ours(image):
        return why
    if image.labels[INPUTS_LABEL] != recipe.key or image.platform != str(recipe.platform):
        return "it was built from other inputs"
    # The values are not compared, since activation may have changed any of them.
    has_variables = image.variables.keys() >= recipe.variables.keys()
    if not has_variables or image.startup != recipe.startup:
        return "its configuration has been changed"
    return None


def is_envbuild_image(engine: Engine, reference: str) -> bool:
    image = inspect_image(engine, reference)
    return bool(image and not why_not_ours(image))


def find_up_to_date(engine: Engine, recipe: Recipe, method: BuildMethod) -> Image | None:
    """Return the image with the recipe's tag, if it was built from this recipe with this method."""
    image = inspect_image(engine, recipe.image)
    return image if image and not why_not_from(image, recipe) and image.method == method else None
