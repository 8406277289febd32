"""Give built layers a config with nothing in it from this machine or this moment."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from envbuild.engine.client import Engine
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
    identity = details["Id"]
    if details.get("Descriptor") and LAYERS_LABEL in labels:
        identity = "sha256:" + hashlib.sha256(sealed_config(run, layers)).hexdigest()
    variables = {name: value for name, _, value in (entry.partition("=") for entry in run.get("Env") or [])}
    return Image(reference, identity, details["Id"], details["Size"], labels, variables, layers)


def seal(engine: Engine, recipe: Recipe, built: str) -> Image:
    details = engine.image(built)
    if details is None:
        raise HostError(f"{built} was removed while envbuild was using it", "Run the command again.")
    layers = details["RootFS"]["Layers"]
    names = " ".join(stage.name for stage in recipe.stages)
    run = {
        "Env": [f"{name}={value}" for name, value in recipe.variables.items()],
        "Cmd": list(recipe.command),
        "Labels": {**recipe.labels, INPUTS_LABEL: recipe.key, LAYERS_LABEL: names},
    }
    error = engine.load(_archive(sealed_config(run, layers), recipe.image, layers))
    image = describe(engine, recipe.image)
    if error or not image:
        raise HostError(f"the engine did not take {recipe.image}: {error}", "See the engine's own log.")
    return image


def _archive(config: bytes, tag: str, layers: Sequence[str]) -> Iterator[bytes]:
    """The engine has the layers, and so does not open them."""
    manifest = [
        {"Config": "config.json", "RepoTags": [tag], "Layers": [f"{layer[7:]}.tar" for layer in layers]}
    ]
    yield tarstream.data("config.json", config)
    yield tarstream.data("manifest.json", json.dumps(manifest).encode())
    yield tarstream.END
