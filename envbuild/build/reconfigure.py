"""Give an image that the engine built from a Dockerfile envbuild's reproducible config."""

import json
import tarfile
from collections.abc import Iterator, Mapping, Sequence

from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.image.config import DOCKERFILE, ConfigSource, config_of
from envbuild.image.lookup import Image, inspect_image
from envbuild.store import tarstream


def replace_config(
    engine: Engine,
    recipe: ConfigSource,
    built: str,
    names: Sequence[str] | None,
    tag: str,
    activated: Mapping[str, str],
) -> Image:
    """Give the layers of the image `built` a reproducible config, and tag the result.

    The engine's own config holds the time of the build. `names` names the layers; without it, they are marked
    as built from a Dockerfile.
    """
    details = engine.image(built)
    if details is None:
        raise HostError(f"{built} was removed while envbuild was using it", "Run the command again.")
    layers = details["RootFS"]["Layers"]
    config = config_of(recipe, names or [DOCKERFILE] * len(layers), layers, activated)
    # Only containerd's store reads an archive's layers even when it already has them.
    needs_layers = engine.uses_containerd_store
    error = engine.load(
        _with_layers(engine, built, config, tag) if needs_layers else _config_only(config, tag, layers)
    )
    image = inspect_image(engine, tag)
    if error or not image:
        raise HostError(f"the engine did not take {tag}: {error}", "See the engine's own log.")
    return image


def _with_layers(engine: Engine, built: str, config: bytes, tag: str) -> Iterator[bytes]:
    names: list[str] = []
    with engine.save(built) as saved, tarfile.open(fileobj=saved, mode="r|", bufsize=1 << 16) as tar:
        for info in tar:
            content = tar.extractfile(info) if info.isreg() else None
            if content and info.name == "manifest.json":
                names = json.load(content)[0]["Layers"]
            elif content and info.name.startswith("blobs/"):
                yield from tarstream.stream(info.name, info.size, content)
    yield archive.docker_ending(config, [tag], names)


def _config_only(config: bytes, tag: str, layers: Sequence[str]) -> Iterator[bytes]:
    yield from archive.placeholders(len(layers))
    yield archive.docker_ending(config, [tag], archive.layer_names(len(layers)))
