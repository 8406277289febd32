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
    use: VersionText | None = None
    why: Line = ""
    optional: bool = False
    same: int = Field(default=0, ge=0)
    """How many leading parts of the two versions must be equal, if this component has a version set."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        return {"allow": data} if isinstance(data, str | list) else data


class MainPackage(Model):
    """The package that is installed at the component's version."""

    kind: PackageKey
    name: Line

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
    requires: dict[Name, Rule] = Field(default_factory=dict)
    platforms: Many[PlatformName] = ()
    """The platforms that it exists for. If none is listed, it exists for all."""
    bases: Many[Name] = ()
    """The Debian releases that it can be installed on. If none is listed, any base will do."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    pip_limits: RequirementRanges = Field(default_factory=dict)
    """Bounds that apply when pip packages are resolved. They install nothing."""
    conda_limits: dict[CondaSpec, Many[Range]] = Field(default_factory=dict)
    """The same, for conda packages."""
    compile: Line | None = None
    """A shell script that runs with `build_apt` installed, and installs its output under $DESTDIR."""
    script: Line | None = None
    """A shell script that runs last in the layer."""
    prune: Many[Annotated[Line, text_rule(_not_empty)]] = ()
    """Patterns of this layer's paths to leave out of the image."""
    strip: bool = False
    """True drops debugging sections from this layer's programs and libraries under /opt/conda."""
    virtual: dict[Line, Line] = Field(default_factory=dict)
    """conda's virtual packages, such as __cuda."""
    reports: MultilineText | None = None
    """A command that prints the version that the running image really has."""
    host: HostNeeds = Field(default_factory=HostNeeds)
    redistributable: bool = True
    """False if its licence forbids publishing an image that holds it."""
    host_libraries: Many[Line] = ()
    """Libraries that the host provides when a container runs, such as the GPU driver's."""
    stand_ins: dict[Name, Input] = Field(default_factory=dict)
    """Libraries that checks get in place of `host_libraries` where there is no GPU."""


class VersionVariant(LayerSettings):
    when: Many[Range]
    using: dict[Name, VersionText] = Field(default_factory=dict)
    """The versions of other components that this entry is for. It requires them."""


class Component(LayerSettings):
    title: Line
    summary: Line
    order: int = Field(default=60, ge=1, le=89)
    """The position in the layer order. Stable components have low numbers, and volatile ones high."""
    default: VersionText = "latest"
    stands_for: Many[Line] = ()
    """conda packages that select this component when an environment.yml lists them with a version."""
    conflicts: Many[Name] = ()
    releases: Releases | None = None
    versions: Many[VersionVariant] = ()
    """Settings for particular versions.

    The last entry that matches overrides the settings above. If there are entries, a version that matches
    none of them is rejected.
    """
