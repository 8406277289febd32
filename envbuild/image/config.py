"""Write an image's config. It holds nothing about the host or the time, so the image ID is reproducible."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from envbuild.base.platforms import Platform
from envbuild.render.model import Recipe

INPUTS_LABEL = "envbuild.inputs"
LAYERS_LABEL = "envbuild.layers"
HEALTH_LABEL = "envbuild.healthcheck"
"""A copy of the config's Healthcheck, as JSON. Podman does not report that, and the ID depends on it."""
LAYER_REPOSITORY = "envbuild-layer"
BASE_TAG_PREFIX = f"{LAYER_REPOSITORY}:from-"
LAYER_LABEL = "envbuild.layer"
"""Marks the unfinished images that a build leaves in the engine."""
SCRATCH_REPOSITORY = "envbuild-verify"
BISECT_REPOSITORY = "envbuild-bisect"
DOCKERFILE = "dockerfile"
"""The name of every layer that the engine made from the rendered Dockerfile."""
CREATED = "2000-01-01T00:00:00Z"
RUN_SETTINGS = ("Env", "Cmd", "Entrypoint", "WorkingDir", "User", "ExposedPorts", "Healthcheck")

BuildMethod = Literal["direct", "dockerfile"]


def canonical_config(run: Mapping[str, Any], layers: Sequence[str], platform: Platform) -> bytes:
    """Return the config JSON of an image with these run settings and layer digests.

    It depends only on what an engine reports about the image, so the ID can be recomputed from that report.
    """
    config = {
        "architecture": platform.architecture,
        "os": platform.os,
        "created": CREATED,
        "config": {key: run[key] for key in (*RUN_SETTINGS, "Labels") if run.get(key)},
        "rootfs": {"type": "layers", "diff_ids": list(layers)},
        "history": [
            {"created": CREATED, "created_by": f"envbuild: {name}"}
            for name in run["Labels"][LAYERS_LABEL].split()
        ],
    }
    return json.dumps(config, sort_keys=True, separators=(",", ":")).encode()


def config_of(
    recipe: Recipe, names: Sequence[str], layers: Sequence[str], activated: Mapping[str, str]
) -> bytes:
    """Return the config JSON of a recipe's image.

    `layers` holds the digests of all layers, and `names` names the top ones. Those below belong to a base
    image. `activated` holds the variables that conda's packages added during the build.
    """
    named = " ".join(["from"] * (len(layers) - len(names)) + list(names))
    labels = {**recipe.labels, INPUTS_LABEL: recipe.key, LAYERS_LABEL: named}
    if health := recipe.startup.health:
        labels[HEALTH_LABEL] = json.dumps(health.settings())
    variables = [f"{name}={value}" for name, value in {**recipe.variables, **activated}.items()]
    run = {**recipe.startup.settings(), "Env": variables, "Labels": labels}
    return canonical_config(run, layers, recipe.platform)
