"""Make an image of layers that the engine has already, by giving them another config."""

from collections.abc import Iterator, Mapping, Sequence

from envbuild.base.platforms import Platform
from envbuild.build.loader import partial_config
from envbuild.engine.client import Engine, way_out_of
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.image.config import DOCKERFILE, config_of
from envbuild.image.lookup import Image, inspect_image
from envbuild.image.saved import read_saved
from envbuild.render.model import Recipe
from envbuild.store import tarstream


def replace_config(
    engine: Engine, recipe: Recipe, built: str, tag: str, activated: Mapping[str, str]
) -> Image:
    """Give the layers of the image `built` a reproducible config, and tag the result.

    The engine's own config holds the time of the build. The layers are marked as built from a Dockerfile.
    """
    details = engine.image(built)
    if details is None:
        raise HostError(f"{built} was removed while envbuild was using it", "Run the command again.")
    layers = details["RootFS"]["Layers"]
    config = config_of(recipe, [DOCKERFILE] * len(layers), layers, activated)
    _load(engine, built, layers, config, tag)
    if not (image := inspect_image(engine, tag)):
        raise HostError(f"the engine stopped while it was loading {tag}", "Run the command again.")
    return image


def tag_lower_layers(engine: Engine, whole: str, layers: Sequence[str], platform: Platform, tag: str) -> None:
    """Give a tag to an unfinished image of `layers`, which are the lowest of the image `whole`."""
    _load(engine, whole, layers, partial_config(platform, layers), tag)


def _load(engine: Engine, source: str, layers: Sequence[str], config: bytes, tag: str) -> None:
    # Only containerd's store reads an archive's layers even when it already has them.
    if engine.uses_containerd_store:
        error = engine.load(_with_layers(engine, source, len(layers), config, tag))
    else:
        error = engine.load(_config_only(config, tag, layers))
    if error:
        raise HostError(f"the engine did not take {tag}: {error}", way_out_of(error))


def _with_layers(engine: Engine, built: str, count: int, config: bytes, tag: str) -> Iterator[bytes]:
    with engine.save(built) as stream, read_saved(stream) as saved:
        for info, content in saved.files():
            if info.name.startswith("blobs/"):
                yield from tarstream.stream(info.name, info.size, content)
        names = [info.name for info in saved.layers()]
    yield archive.docker_ending(config, [tag], names[:count])


def _config_only(config: bytes, tag: str, layers: Sequence[str]) -> Iterator[bytes]:
    yield from archive.placeholders(len(layers))
    yield archive.docker_ending(config, [tag], archive.layer_names(len(layers)))
