"""An image's config. It holds nothing from this machine or this moment, so the ID is reproducible."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from envbuild.platforms import Platform

INPUTS_LABEL = "envbuild.inputs"
LAYERS_LABEL = "envbuild.layers"
LAYER_REPOSITORY = "envbuild-layer"
LAYER_LABEL = "envbuild.layer"
"""Marks the unfinished images that a build leaves in the engine."""
SCRATCH_REPOSITORY = "envbuild-verify"
DOCKERFILE = "dockerfile"
"""The name of every layer that the engine made from the rendered Dockerfile."""
CREATED = "2000-01-01T00:00:00Z"

BuildMethod = Literal["direct", "dockerfile"]


class ConfigSource(Protocol):
    """What a recipe says of its image's config."""

    @property
    def image(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def platform(self) -> Platform: ...
    @property
    def variables(self) -> Mapping[str, str]: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def command(self) -> tuple[str, ...]: ...


def canonical_config(run: Mapping[str, Any], layers: Sequence[str], platform: Platform) -> bytes:
    """Depends only on what an engine reports of the image, so that the ID can be worked out from that."""
    config = {
        "architecture": platform.architecture,
        "os": platform.os,
        "created": CREATED,
        "config": {key: run.get(key) for key in ("Env", "Cmd", "Labels")},
        "rootfs": {"type": "layers", "diff_ids": list(layers)},
        "history": [
            {"created": CREATED, "created_by": f"envbuild: {name}"}
            for name in run["Labels"][LAYERS_LABEL].split()
        ],
    }
    return json.dumps(config, sort_keys=True, separators=(",", ":")).encode()


def config_of(recipe: ConfigSource, names: Sequence[str], layers: Sequence[str]) -> bytes:
    """`names` are those of the upper layers. The layers below them are a base image's."""
    named = " ".join(["from"] * (len(layers) - len(names)) + list(names))
    run = {
        "Env": [f"{name}={value}" for name, value in recipe.variables.items()],
        "Cmd": list(recipe.command),
        "Labels": {**recipe.labels, INPUTS_LABEL: recipe.key, LAYERS_LABEL: named},
    }
    return canonical_config(run, layers, recipe.platform)
