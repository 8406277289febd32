"""An image's config, which has nothing in it from this machine or this moment, and how to read it back."""

import json
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from envbuild.engine.client import Engine, engine_errors
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.store import tarstream

INPUTS_LABEL = "envbuild.inputs"
LAYERS_LABEL = "envbuild.layers"
LAYER_REPOSITORY = "envbuild-layer"
LAYER_LABEL = "envbuild.layer"
"""Marks the unfinished images that a build leaves in the engine."""
SCRATCH_REPOSITORY = "envbuild-verify"
DOCKERFILE = "dockerfile"
"""The name of every layer that the engine made from the rendered Dockerfile."""
_CREATED = "2000-01-01T00:00:00Z"

Method = Literal["direct", "dockerfile"]


class Described(Protocol):
    """What a recipe says of its image's config."""

    @property
    def image(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def variables(self) -> Mapping[str, str]: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def command(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Image:
    reference: str
    id: str
    """The digest of its config, whatever the engine calls its ID."""
    engine_id: str
    size: int
    labels: Mapping[str, str]
    variables: Mapping[str, str]
    layers: tuple[str, ...]

    @property
    def layer_names(self) -> list[str]:
        return self.labels.get(LAYERS_LABEL, "").split()

    @property
    def method(self) -> Method:
        """Of a recipe's own layers the last is called `image`, whatever its components are called."""
        return "dockerfile" if self.layer_names[-1:] == [DOCKERFILE] else "direct"


def sealed_config(run: Mapping[str, Any], layers: Sequence[str]) -> bytes:
    """Depends only on what an engine reports of the image, so that the ID can be worked out from that."""
    config = {
        "architecture": "amd64",
        "os": "linux",
        "created": _CREATED,
        "config": {key: run.get(key) for key in ("Env", "Cmd", "Labels")},
        "rootfs": {"type": "layers", "diff_ids": list(layers)},
        "history": [
            {"created": _CREATED, "created_by": f"envbuild: {name}"}
            for name in run["Labels"][LAYERS_LABEL].split()
        ],
    }
    return json.dumps(config, sort_keys=True, separators=(",", ":")).encode()


def describe(engine: Engine, reference: str) -> Image | None:
    if not (details := engine.image(reference)):
        return None
    run = details["Config"]
    labels = run.get("Labels") or {}
    layers = tuple(details["RootFS"]["Layers"])
    identity, size = details["Id"], details["Size"]
    own = archive.digest_of(sealed_config(run, layers)) if LAYERS_LABEL in labels else identity
    if own != identity and engine.uses_containerd_store:
        # That store names an image by its manifest, and gives its compressed size.
        identity = own
        with engine_errors():
            size = sum(step["Size"] for step in engine.api.history(reference))
    variables = {name: value for name, _, value in (entry.partition("=") for entry in run.get("Env") or [])}
    return Image(reference, identity, details["Id"], size, labels, variables, layers)


def is_sealed(engine: Engine, reference: str) -> bool:
    """True of our own images, and false of one built on top of them, which has their labels too."""
    details = engine.image(reference)
    return (
        details is not None and details["Created"] == _CREATED and LAYERS_LABEL in details["Config"]["Labels"]
    )


def built_by(engine: Engine, recipe: Described, method: Method) -> Image | None:
    """The image under the recipe's tag, if that is what this method makes of it."""
    image = describe(engine, recipe.image)
    return (
        image if image and image.labels.get(INPUTS_LABEL) == recipe.key and image.method == method else None
    )


def made_from(engine: Engine, inputs: str) -> Image | None:
    """The image of the recipe with this key, whether or not it still has a tag."""
    with engine_errors():
        listed = engine.api.images(filters={"label": f"{INPUTS_LABEL}={inputs}"})
    return next((describe(engine, one["Id"]) for one in listed if is_sealed(engine, one["Id"])), None)


def config_of(recipe: Described, names: Sequence[str], layers: Sequence[str]) -> bytes:
    """`names` are those of the upper layers. The layers below them are a base image's."""
    named = " ".join(["from"] * (len(layers) - len(names)) + list(names))
    run = {
        "Env": [f"{name}={value}" for name, value in recipe.variables.items()],
        "Cmd": list(recipe.command),
        "Labels": {**recipe.labels, INPUTS_LABEL: recipe.key, LAYERS_LABEL: named},
    }
    return sealed_config(run, layers)


def seal(engine: Engine, recipe: Described, built: str, names: Sequence[str] | None, tag: str) -> Image:
    """Give the layers that the engine has built our config, since it stamps its own with the present."""
    details = engine.image(built)
    if details is None:
        raise HostError(f"{built} was removed while envbuild was using it", "Run the command again.")
    layers = details["RootFS"]["Layers"]
    config = config_of(recipe, names or [DOCKERFILE] * len(layers), layers)
    # Only containerd's store reads the layers of an archive when it has them already.
    whole = engine.uses_containerd_store
    error = engine.load(
        _with_layers(engine, built, config, tag) if whole else _config_only(config, tag, layers)
    )
    image = describe(engine, tag)
    if error or not image:
        raise HostError(f"the engine did not take {tag}: {error}", "See the engine's own log.")
    return image


def _config_only(config: bytes, tag: str, layers: Sequence[str]) -> Iterator[bytes]:
    names = [f"{number}.tar" for number in range(len(layers))]
    # Podman wants each file to be there, though it too reads none that it has.
    yield from (tarstream.data(name, b"") for name in names)
    yield archive.docker_ending(config, [tag], names)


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
