"""Images' layers with their sizes, and which images share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from envbuild.check.result import Outcome
from envbuild.engine.client import Engine
from envbuild.image.config import LAYERS_LABEL
from envbuild.image.lookup import inspect_image


@dataclass(frozen=True)
class LayerSize:
    name: str
    digest: str
    size: int


LayerSizes = Mapping[str, Sequence[LayerSize]]
"""By environment, lowest layer first."""


def read_layer_sizes(engine: Engine, outcomes: Sequence[Outcome]) -> LayerSizes:
    stacks = {}
    for outcome in outcomes:
        image = inspect_image(engine, outcome.image) if outcome.id else None
        if not image or image.id != outcome.id:
            continue
        sizes = engine.layer_sizes(image.engine_id)
        names = image.labels.get(LAYERS_LABEL, "").split()
        # Only a sealed image has a name and an entry of history for each layer.
        if len(names) == len(sizes) == len(image.layers):
            stacks[outcome.name] = list(map(LayerSize, names, image.layers, sizes))
    return stacks


def users_of(stacks: LayerSizes) -> dict[LayerSize, list[str]]:
    users: dict[LayerSize, list[str]] = {}
    for environment, layers in stacks.items():
        for layer in layers:
            users.setdefault(layer, []).append(environment)
    return users
