"""Find images in an engine, and read what envbuild recorded in them."""

from collections.abc import Mapping
from dataclasses import dataclass

from envbuild.engine.client import Engine
from envbuild.image import archive
from envbuild.image.config import (
    CREATED,
    DOCKERFILE,
    INPUTS_LABEL,
    LAYERS_LABEL,
    BuildMethod,
    ConfigSource,
    canonical_config,
)
from envbuild.platforms import PLATFORMS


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
    run = details.get("Config") or {}
    labels = run.get("Labels") or {}
    layers = tuple(details["RootFS"].get("Layers") or ())
    identity, size = details["Id"], details["Size"]
    platform = PLATFORMS.get(f"{details.get('Os')}/{details.get('Architecture')}")
    config_digest = identity
    if platform and LAYERS_LABEL in labels:
        config_digest = archive.digest_of(canonical_config(run, layers, platform))
    if config_digest != identity and engine.uses_containerd_store:
        # That store names an image by its manifest, and its size counts the blobs, which may be compressed.
        identity = config_digest
        size = sum(engine.layer_sizes(reference)) or size
    variables = {name: value for name, _, value in (entry.partition("=") for entry in run.get("Env") or [])}
    return Image(reference, identity, details["Id"], size, labels, variables, layers)


def is_envbuild_image(engine: Engine, reference: str) -> bool:
    """Return whether envbuild made the image.

    This is false for an image built on top of one of ours, although it inherits our labels.
    """
    details = engine.image(reference) or {}
    labels = (details.get("Config") or {}).get("Labels") or {}
    return details.get("Created") == CREATED and LAYERS_LABEL in labels


def find_up_to_date(engine: Engine, recipe: ConfigSource, method: BuildMethod) -> Image | None:
    """Return the image with the recipe's tag, if it was built from this recipe with this method."""
    image = inspect_image(engine, recipe.image)
    return (
        image if image and image.labels.get(INPUTS_LABEL) == recipe.key and image.method == method else None
    )


def find_by_inputs(engine: Engine, inputs: str) -> Image | None:
    """Return the image built from the recipe with this key, whether or not it still has a tag."""
    listed = engine.list_images(label=f"{INPUTS_LABEL}={inputs}")
    return next(
        (inspect_image(engine, one["Id"]) for one in listed if is_envbuild_image(engine, one["Id"])), None
    )
