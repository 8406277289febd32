"""The plan: each environment as ordered layers and checks."""

import datetime
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from envbuild.base.parsing.text import NOWHERE
from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, Platform
from envbuild.engine.resources import GpuSelection, Volume
from envbuild.errors import EnvbuildError, InputError, Place, suggest
from envbuild.matrix.check import Check
from envbuild.matrix.component import LayerSettings
from envbuild.matrix.data import Data
from envbuild.matrix.host import HostNeeds
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import AsOf, Base, EnvironmentSpec
from envbuild.plan.axes import Choice
from envbuild.plan.repositories import Repositories
from envbuild.plan.startup import Startup
from envbuild.sources.pypi.project import LocalProject

COMPONENT_SUFFIX = ".component"
"""Added to the name of a component's layer if another layer of the environment has the same name."""


def qualified_name(name: str, platform: Platform) -> str:
    return f"{name}-{platform.architecture}"


def is_pattern(name: str) -> bool:
    return any(character in name for character in "*?[")


def names_matching(pattern: str, names: Collection[str]) -> list[str]:
    """Return those of the names that a name or a shell's pattern stands for, in their order."""
    if is_pattern(pattern):
        return [name for name in names if fnmatchcase(name, pattern)]
    return [pattern] if pattern in names else []


@dataclass(frozen=True)
class FilePattern:
    """An entry of `files` that has wildcards."""

    text: str
    folder: Path
    """The folder that the entry names before its first wildcard."""


@dataclass(frozen=True)
class Layer:
    """A component at one version, the base, or a part of the environment's own extras."""

    name: str
    title: str
    summary: str
    settings: LayerSettings
    version: str | None = None
    """The version that was requested, which may be partial. Only components have one."""
    allowed: tuple[tuple[str, ...], ...] = ()
    """Lists of version ranges from the rules that were applied. The locked version must be in each list."""
    implied: bool = False
    """Whether this is a Python that the matrix did not ask for. A base image's own Python replaces it."""
    projects: tuple[LocalProject, ...] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    """Maps each path in the image to the local file or folder to copy there."""
    commands: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    """The names under `data` whose files it holds."""
    place: Place = field(default=NOWHERE, compare=False)
    """The line that asked for this component, or for the one that requires it."""
    patterns: Mapping[str, FilePattern] = field(default_factory=dict)
    """For each key of `files` that the matrix does not name exactly, the pattern that matched."""


@dataclass(frozen=True)
class OwnHost:
    """What `run` gives an environment's containers because its own `host` says so.

    The rest of that block, such as its devices, is among `Environment.host_needs`.
    """

    volumes: tuple[Volume, ...] = ()
    ports: tuple[str, ...] = ()
    gpus: GpuSelection | None = None
    shm_size: str | None = None


@dataclass(frozen=True)
class Origin:
    """The part of a matrix that one environment is planned from."""

    matrix: Matrix
    spec: EnvironmentSpec
    """Its entry, merged over the defaults and over the entries that it extends."""
    choice: Choice
    """Its version of each of the entry's components."""
    entry: str = ""
    """The entry's name as it is written, such as py{python}."""
    axes: Mapping[str, str] = field(default_factory=dict)
    allow_failure: bool = False

    @property
    def as_of(self) -> AsOf:
        return self.spec.as_of or self.matrix.spec.as_of or AsOf()

    @property
    def microarch(self) -> str | None:
        return self.spec.microarch or self.matrix.spec.microarch

    @property
    def platforms(self) -> tuple[str, ...]:
        """Its platforms' names, as the matrix lists them."""
        return tuple(dict.fromkeys(self.spec.platforms or self.matrix.spec.platforms or [str(LINUX_AMD64)]))


@dataclass(frozen=True)
class Environment:
    """One image to build: its base, its layers from the bottom up, its variables and its checks.

    An environment of the matrix that has several platforms has one of these for each.
    """

    name: str
    image: str
    """The image's tag here: MATRIX:NAME on the default platform, and MATRIX:NAME-ARCHITECTURE on others."""
    base: Base
    as_of: datetime.date | None
    layers: tuple[Layer, ...]
    variables: Mapping[str, str]
    checks: tuple[Check, ...]
    conda_as_of: datetime.date | None = None
    repositories: Repositories = field(default_factory=Repositories)
    platform: Platform = LINUX_AMD64
    microarch: str | None = None
    """The highest of the platform's `microarchitectures` that conda packages may need, if the matrix says."""
    startup: Startup = field(default_factory=Startup)
    """Its command, user and so on, as far as the matrix gives them."""
    origin: Origin | None = field(default=None, compare=False, repr=False)
    """None for an environment that comes from a bundle."""
    other_platforms: tuple[Platform, ...] = ()
    """The rest of the platforms that the matrix lists for it."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The labels that the matrix gives."""
    host: OwnHost = OwnHost()
    data: Mapping[str, Data] = field(default_factory=dict)
    """Its models and data sets by name, both those that are mounted and those in a layer."""

    @property
    def platforms(self) -> tuple[Platform, ...]:
        """All of its platforms, in the same order whichever one this is for."""
        return tuple(one for one in PLATFORMS.values() if one in (self.platform, *self.other_platforms))

    @property
    def axes(self) -> Mapping[str, str]:
        """Its label or version on each axis that is in its name, in that order."""
        return self.origin.axes if self.origin else {}

    @property
    def allow_failure(self) -> bool:
        return bool(self.origin and self.origin.allow_failure)

    def is_allowed(self, error: EnvbuildError) -> bool:
        """Return whether `allow_failure` covers an error."""
        return self.allow_failure and error.may_be_allowed

    @property
    def key(self) -> str:
        """The name of its entry in the lock. That for linux/amd64 is the bare name, as it is in old locks."""
        return self.name if self.platform == LINUX_AMD64 else f"{self.name}@{self.platform}"

    @property
    def title(self) -> str:
        """MATRIX:NAME, which is the same for every platform and on every machine."""
        return f"{self.image.rpartition(':')[0]}:{self.name}"

    @property
    def stem(self) -> str:
        """The name for files that are written about it, which is the same on every machine."""
        return self.name if self.platform == LINUX_AMD64 else qualified_name(self.name, self.platform)

    @property
    def arguments(self) -> str:
        """The words that select it on a command line."""
        return f"{self.name} --platform {self.platform}" if self.other_platforms else self.name

    @property
    def host_needs(self) -> list[HostNeeds]:
        return [layer.settings.host for layer in self.layers]

    @property
    def mounted_data(self) -> list[str]:
        """The names of its models and data sets that are not in the image."""
        return [name for name, one in self.data.items() if not one.layer]

    @property
    def components(self) -> dict[str, str]:
        """The requested version of each component, by name."""
        return {one.name.removesuffix(COMPONENT_SUFFIX): one.version for one in self.layers if one.version}


@dataclass(frozen=True)
class Plan:
    """All the environments of a matrix."""

    environments: Mapping[str, Environment]
    """Each by its name, on its default platform: this machine's if it has that, and otherwise its first."""
    others: Mapping[str, tuple[Environment, ...]] = field(default_factory=dict)
    """Those that have several platforms, on the rest of them."""
    default: str | None = None
    """The name or the pattern for commands that need one and are given none."""

    @cached_property
    def by_key(self) -> dict[str, Environment]:
        """Every environment on each of its platforms, by the name of its entry in the lock."""
        return {one.key: one for one in self.every_platform(())}

    @cached_property
    def addresses(self) -> dict[str, str]:
        """The addresses of the matrix's own repositories and data, as written. They may hold credentials."""
        environments = self.by_key.values()
        data = {data.request.spec: data.url for one in environments for data in one.data.values() if data.url}
        return data | {k: v for one in environments for k, v in one.repositories.addresses.items()}

    def select(self, names: Iterable[str], platform: Platform | None = None) -> list[Environment]:
        """Return the named environments, or all of them if no name is given, each on one platform.

        A name may be a pattern, such as py31*. With `platform`, each environment that is named exactly must
        have it, and others that lack it are left out.
        """
        given = list(names)
        chosen = list(dict.fromkeys(name for pattern in given for name in self._matching(pattern)))
        if platform is None:
            return [self.environments[name] for name in chosen or self.environments]
        found = [one for one in self.every_platform(chosen) if one.platform == platform]
        for one in (self.environments[name] for name in given if not is_pattern(name)):
            if platform not in one.platforms:
                listed = ", ".join(map(str, one.platforms))
                raise InputError(
                    f"{one.name} is for {listed}, not {platform}",
                    f"Write 'platforms: [{listed}, {platform}]' in its entry of your matrix.",
                )
        if not found:
            raise InputError(f"no environment is for {platform}", "List it under 'platforms' in the matrix.")
        return found

    def _matching(self, name: str) -> list[str]:
        if found := names_matching(name, self.environments):
            return found
        if is_pattern(name):
            raise InputError(f"no environment matches '{name}'", suggest("", self.environments))
        raise InputError(f"there is no environment '{name}'", self._way_to(name))

    def _way_to(self, name: str) -> str:
        origin = next((one.origin for one in self.environments.values()), None)
        if origin and name in origin.matrix.extendable:
            return f"To have the shipped one, write '{name}: {{extends: {name}}}' under 'environments'."
        return suggest(name, self.environments)

    def every_platform(self, names: Iterable[str]) -> list[Environment]:
        """Return the named environments, or all of them, on each of their platforms."""
        return [
            variant
            for one in self.select(names)
            for variant in sorted((one, *self.others.get(one.name, ())), key=lambda variant: variant.key)
        ]
