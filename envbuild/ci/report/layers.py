"""Images' layers with their sizes, and which images share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from envbuild.check.result import Outcome
from envbuild.engine.client import Engine, engine_errors
from envbuild.image.config import LAYERS_LABEL, describe


@dataclass(frozen=True)
class Layer:
    name: str
    digest: str
    size: int


Stacks = Mapping[str, Sequence[Layer]]
"""By environment, lowest layer first."""


def read_stacks(engine: Engine, outcomes: Sequence[Outcome]) -> Stacks:
    stacks = {}
    for outcome in outcomes:
        image = describe(engine, outcome.image) if outcome.id else None
        if not image or image.id != outcome.id:
            continue
        with engine_errors():
            history = engine.api.history(image.engine_id)
        names = image.labels.get(LAYERS_LABEL, "").split()
        # Only a sealed image has a name and an entry of history for each layer.
        if len(names) == len(history) == len(image.layers):
            sizes = [entry["Size"] for entry in reversed(history)]
            stacks[outcome.name] = list(map(Layer, names, image.layers, sizes))
    return stacks


def users_of(stacks: Stacks) -> dict[Layer, list[str]]:
    users: dict[Layer, list[str]] = {}
    for environment, layers in stacks.items():
        for layer in layers:
            users.setdefault(layer, []).append(environment)
    return users
