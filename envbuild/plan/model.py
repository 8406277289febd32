"""The plan: each environment as ordered layers and checks."""

import datetime
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from envbuild.errors import InputError, suggest
from envbuild.matrix.check import Check
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.host import HostNeeds
from envbuild.matrix.schema import Base
from envbuild.plan.repositories import Repositories
from envbuild.platforms import LINUX_AMD64, Platform
from envbuild.sources.pypi.project import LocalProject

COMPONENT_SUFFIX = ".component"
"""Sets apart the layer of a component that has the name of one of the environment's other layers."""


@dataclass(frozen=True)
class Layer:
    """A component at one version, the base, or a part of the environment's own extras."""

    name: str
    title: str
    summary: str
    settings: LayerSettings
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

    @property
    def traits(self) -> LayerSettings:
        """The name that scripts for envbuild 0.1.0 have for `settings`."""
        return self.settings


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
    repositories: Repositories = field(default_factory=Repositories)
    never_copied: tuple[Path, ...] = ()
    """The matrix's lock, which changes with every other environment."""
    platform: Platform = LINUX_AMD64

    @property
    def host_needs(self) -> list[HostNeeds]:
        return [layer.settings.host for layer in self.layers]

    @property
    def components(self) -> dict[str, str]:
        return {one.name.removesuffix(COMPONENT_SUFFIX): one.version for one in self.layers if one.version}


@dataclass(frozen=True)
class Plan:
    environments: Mapping[str, Environment]

    @property
    def addresses(self) -> dict[str, str]:
        """The matrix's own sources, as written. They may hold logins."""
        return {k: v for one in self.environments.values() for k, v in one.repositories.addresses.items()}

    def select(self, names: Iterable[str]) -> list[Environment]:
        """The named environments, or all of them if none is named."""
        chosen = list(dict.fromkeys(names))
        for name in chosen:
            if name not in self.environments:
                raise InputError(f"there is no environment '{name}'", suggest(name, self.environments))
        return [self.environments[name] for name in chosen or self.environments]
