"""The plan: each environment as ordered layers and checks."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from envbuild.errors import InputError, suggest
from envbuild.matrix.check import Check
from envbuild.matrix.component import Traits
from envbuild.matrix.schema import Base
from envbuild.plan.repositories import Origins

__all__ = ["Environment", "Layer", "LocalProject", "Plan"]

COMPONENT_SUFFIX = ".component"
"""Sets apart the layer of a component that has the name of one of the environment's other layers."""


@dataclass(frozen=True)
class LocalProject:
    """A Python project in a folder of the user's. Its needs are locked; its code is theirs to change."""

    name: str
    folder: Path
    editable: bool
    build_requires: tuple[str, ...]
    version_from_git: bool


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
    implied: bool = False
    """The interpreter that `pip` brought along, which gives way to a base image's own."""
    projects: tuple[LocalProject, ...] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """Paths in the image, each with the file or folder to copy there."""
    commands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Environment:
    name: str
    image: str
    base: Base
    as_of: datetime.date | None
    layers: tuple[Layer, ...]
    variables: Mapping[str, str]
    checks: tuple[Check, ...]
    conda_as_of: datetime.date | None = None
    origins: Origins = field(default_factory=Origins)
    never_copied: tuple[Path, ...] = ()
    """The matrix's lock, which changes with every other environment."""

    @property
    def components(self) -> dict[str, str]:
        return {one.name.removesuffix(COMPONENT_SUFFIX): one.version for one in self.layers if one.version}


@dataclass(frozen=True)
class Plan:
    environments: Mapping[str, Environment]

    @property
    def addresses(self) -> dict[str, str]:
        """The matrix's own sources, as written. They may hold logins."""
        return {k: v for one in self.environments.values() for k, v in one.origins.addresses.items()}

    def select(self, names: Iterable[str]) -> list[Environment]:
        """The named environments, or all of them if none is named."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if name not in self.environments:
                raise InputError(f"there is no environment '{name}'", suggest(name, self.environments))
        return [self.environments[name] for name in chosen or self.environments]
