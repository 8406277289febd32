"""The plan: each environment as ordered layers and checks."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from envbuild.errors import InputError, suggest
from envbuild.matrix.check import Check
from envbuild.matrix.component import Traits
from envbuild.matrix.schema import Base
from envbuild.matrix.text import place_of


@dataclass(frozen=True)
class Layer:
    """A component at one version, the base, or a part of the environment's own extras."""

    name: str
    title: str
    summary: str
    traits: Traits
    version: str | None = None
    """As asked, so it may be partial. Only components have one."""
    allowed: tuple[tuple[str, ...], ...] = ()
    """Range lists that the locked version must each be in, for the rules that were applied to hold."""


@dataclass(frozen=True)
class Environment:
    name: str
    image: str
    base: Base
    as_of: datetime.date | None
    layers: tuple[Layer, ...]
    variables: Mapping[str, str]
    checks: tuple[Check, ...]

    @property
    def components(self) -> dict[str, str]:
        return {layer.name: layer.version for layer in self.layers if layer.version}


@dataclass(frozen=True)
class Plan:
    environments: Mapping[str, Environment]

    def select(self, names: Iterable[str]) -> list[Environment]:
        """The named environments, or all of them if none is named."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if name not in self.environments:
                raise InputError(f"there is no environment '{name}'", suggest(name, self.environments))
        return [self.environments[name] for name in chosen or self.environments]


def file_named(name: str) -> Path:
    """A path from a matrix or component, which is relative to the file that it is written in."""
    return Path(place_of(name).file).parent / name
