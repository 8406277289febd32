"""Give built layers a config with nothing in it from this machine or this moment."""

import hashlib
import json
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from envbuild.engine.client import Engine, engine_errors
from envbuild.errors import HostError
from envbuild.render.model import Recipe
from envbuild.store import tarstream

INPUTS_LABEL = "envbuild.inputs"
LAYERS_LABEL = "envbuild.layers"
_CREATED = "2000-01-01T00:00:00Z"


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


def sealed_config(run: Mapping[str, Any], layers: Sequence[str]) -> bytes:
    """Depends only on what an engine reports of the image, so that the ID can be worked out from that."""
    config = {
        "architecture": "amd64",
        "os": "linux",
        "created": _CREATED,
        "config": {key: run[key] for key in ("Env", "Cmd", "Labels")},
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
    if LAYERS_LABEL in labels and engine.uses_containerd_store:
        # That store names an image by its manifest, and gives its compressed size.
        identity = "sha256:" + hashlib.sha256(sealed_config(run, layers)).hexdigest()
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


def seal(engine: Engine, recipe: Recipe, built: str, tag: str | None = None) -> Image:
    details = engine.image(built)
    if details is None:
        raise HostError(f"{built} was removed while envbuild was using it", "Run the command again.")
    layers = details["RootFS"]["Layers"]
    names = " ".join(recipe.layer_names)
    run = {
        "Env": [f"{name}={value}" for name, value in recipe.variables.items()],
        "Cmd": list(recipe.command),
        "Labels": {**recipe.labels, INPUTS_LABEL: recipe.key, LAYERS_LABEL: names},
    }
    config = sealed_config(run, layers)
    tag = tag or recipe.image
    # Only containerd's store reads the layers of an archive when it has them already.
    whole = engine.uses_containerd_store
    error = engine.load(
        _with_layers(engine, built, config, tag) if whole else _config_only(config, tag, layers)
    )
    image = describe(engine, tag)
    if error or not image:
        raise HostError(f"the engine did not take {tag}: {error}", "See the engine's own log.")
    return image


def _ending(config: bytes, tag: str, layer_files: Sequence[str]) -> bytes:
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": list(layer_files)}]
    files = {"config.json": config, "manifest.json": json.dumps(manifest).encode()}
    return b"".join(tarstream.data(name, content) for name, content in files.items()) + tarstream.END


def _config_only(config: bytes, tag: str, layers: Sequence[str]) -> Iterator[bytes]:
    names = [f"{layer.removeprefix('sha256:')}.tar" for layer in layers]
    # Podman wants each file to be there, though it too reads none that it has.
    yield from (tarstream.data(name, b"") for name in names)
    yield _ending(config, tag, names)


def _with_layers(engine: Engine, built: str, config: bytes, tag: str) -> Iterator[bytes]:
    names: list[str] = []
    with engine.save(built) as saved, tarfile.open(fileobj=saved, mode="r|", bufsize=1 << 16) as archive:
        for info in archive:
            content = archive.extractfile(info) if info.isreg() else None
            if content and info.name == "manifest.json":
                names = json.load(content)[0]["Layers"]
            elif content and info.name.startswith("blobs/"):
                yield from tarstream.stream(info.name, info.size, content)
    yield _ending(config, tag, names)
