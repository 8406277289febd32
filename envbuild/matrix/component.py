"""The schema of a component file. Components are data: envbuild's code knows none of them by name."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from envbuild.base.parsing.fields import (
    Line,
    Many,
    Model,
    MultilineText,
    Name,
    VersionText,
    invalid,
    text_rule,
)
from envbuild.matrix.host import HostNeeds
from envbuild.matrix.input import Input
from envbuild.matrix.releases import Range, Releases, RequirementRanges
from envbuild.matrix.schema import Additions, PlatformName
from envbuild.matrix.source_fields import PackageKey
from envbuild.sources.conda.spec import CondaSpec
from envbuild.sources.protocol import PackageSource
from envbuild.sources.registry import PACKAGE_SOURCES


class Rule(Model):
    """A compatibility rule on another component, which is added to the environment unless `optional`."""

    allow: Many[Range] = ("*",)
    """The version ranges of the other component that work (default: all)."""
    use: VersionText | None = None
    """The version to install when the matrix gives none."""
    why: Line = ""
    """The reason, which is shown when the rule is broken."""
    optional: bool = False
    """If true, the other component is not added, and the rule applies only when the environment already has
    it."""
    same: int = Field(default=0, ge=0)
    """How many leading parts of the two versions must be equal, if this component has a version set. `nvcc`
    has `same: 2` on `cuda`, so nvcc 12.4 needs CUDA 12.4."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        return {"allow": data} if isinstance(data, str | list) else data


class MainPackage(Model):
    """The package that is installed at the component's version."""

    kind: PackageKey
    """The package's source: `apt`, `conda` or `pip`."""
    name: Line
    """The package's name."""

    @property
    def source(self) -> PackageSource:
        return next(source for source in PACKAGE_SOURCES if source.matrix_key == self.kind)

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        if len(data.split()) != 2:
            raise invalid(f"{data!r} is not a kind and a name", "Write it like 'conda python'.")
        return dict(zip(("kind", "name"), data.split(), strict=True))


def _not_empty(pattern: str) -> str:
    if not pattern:
        raise invalid("an empty pattern would prune the whole layer", "Remove it.")
    return pattern


class LayerSettings(Additions):
    """Everything that can differ between a component's versions."""

    package: MainPackage | None = None
    """The main package, which is installed at the component's version: `apt NAME`, `conda NAME` or `pip
    NAME`."""
    requires: dict[Name, Rule] = Field(default_factory=dict)
    """The components that it depends on, each with version ranges or a whole rule. A component with `pip`
    entries needs `python: '*'` here, and those entries cannot be local paths."""
    platforms: Many[PlatformName] = ()
    """The platforms that it exists for, such as `linux/amd64` (default: all). Any other is refused before a
    download."""
    bases: Many[Name] = ()
    """The Debian releases that it can be installed on (default: all). Any other is refused before a download,
    but a base image is not checked."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    """Individual files, which are locked without their dependencies. Scripts find each one in
    `$INPUTS/NAME/`."""
    pip_limits: RequirementRanges = Field(default_factory=dict)
    """Bounds on pip packages that their metadata lacks, each with the component's versions that it applies
    to. They install nothing."""
    conda_limits: dict[CondaSpec, Many[Range]] = Field(default_factory=dict)
    """The same as `pip_limits`, for conda packages."""
    compile: Line | None = None
    """A script that runs with the `build_apt` packages installed. Only what it puts under `$DESTDIR` is
    kept."""
    script: Line | None = None
    """A script that runs last in the layer. What it changes is kept, and its `$DESTDIR` is `/`."""
    prune: Many[Annotated[Line, text_rule(_not_empty)]] = ()
    """Patterns of paths to leave out of this layer, in which `*` also matches `/`, and a leading `!` keeps
    the matches unless a parent folder is pruned. The component's scripts still see pruned files, except those
    of a `.tar.bz2` package."""
    strip: bool = False
    """If true, removes the debugging sections, but not the symbols, from this layer's programs and libraries
    under `/opt/conda`. The output of `compile` is stripped only if `build_apt` installs binutils, as gcc
    does."""
    virtual: dict[Line, Line] = Field(default_factory=dict)
    """conda's virtual packages, such as `__cuda`, with their versions."""
    reports: MultilineText | None = None
    """A command that prints the version that is installed in the image. The `versions` check runs it."""
    host: HostNeeds = Field(default_factory=HostNeeds)
    """What the component needs from the host."""
    redistributable: bool = True
    """False if its licence forbids publishing an image that holds it."""
    host_libraries: Many[Line] = ()
    """Libraries that the host supplies when a container runs, such as the GPU driver's."""
    stand_ins: dict[Name, Input] = Field(default_factory=dict)
    """Inputs that checks get in place of `host_libraries` on a machine without a GPU."""


class VersionVariant(LayerSettings):
    when: Many[Range]
    """The version ranges that this entry is for. It is required."""
    using: dict[Name, VersionText] = Field(default_factory=dict)
    """The versions of other components that this entry requires, as in `{cuda: 11.1}`. The entry does not
    match if the matrix asks for another."""


class Component(LayerSettings):
    title: Line
    """The component's name in messages. It is required."""
    summary: Line
    """A one-line description. It is required."""
    order: int = Field(default=60, ge=1, le=89)
    """The position of its layers, from 1 to 89 (default 60), which should be higher than that of the
    components it requires. Those that rarely change get low numbers: Python is 10, CUDA 20 and frameworks
    50."""
    default: VersionText = "latest"
    """The version to use when the matrix gives none (default `latest`)."""
    stands_for: Many[Line] = ()
    """Names of conda packages. If an environment.yml gives a version for one of them, envbuild selects this
    component, as `cudatoolkit=10.2` selects `cuda`."""
    conflicts: Many[Name] = ()
    """Components that cannot be in the same environment."""
    releases: Releases | None = None
    """A table of the versions that exist, and of where each comes from."""
    versions: Many[VersionVariant] = ()
    """Settings for particular versions, of which the last matching entry is merged over the top-level keys.
    An entry's `host` replaces the top-level one. If there are entries, a version that matches none is
    refused."""
