"""Read the sizes of images' layers, and find which images share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from envbuild.check.result import Outcome
from envbuild.engine.client import Engine
from envbuild.features.ci.report import words
from envbuild.image.lookup import inspect_image


@dataclass(frozen=True)
class LayerSize:
    """A layer of an image, with its size in bytes."""

    name: str
    digest: str
    size: int


LayerSizes = Mapping[str, Sequence[LayerSize]]
"""Each environment's layers, lowest first, by the environment's title."""


def read_layer_sizes(engine: Engine, outcomes: Sequence[Outcome]) -> LayerSizes:
    stacks = {}
    for outcome in outcomes:
        image = inspect_image(engine, outcome.image) if outcome.id else None
        if not image or image.id != outcome.id:
            continue
        sizes = engine.layer_sizes(image.engine_id)
        names = image.layer_names
        # Only an image that envbuild finished has a name and a history entry for each layer.
        if len(names) == len(sizes) == len(image.layers):
            stacks[words.title(outcome)] = list(map(LayerSize, names, image.layers, sizes))
    return stacks


def users_of(stacks: LayerSizes) -> dict[LayerSize, list[str]]:
    """Return the names of the environments that use each layer."""
    users: dict[LayerSize, list[str]] = {}
    for environment, layers in stacks.items():
        for layer in layers:
            users.setdefault(layer, []).append(environment)
    return users
