"""The schema of a matrix file."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)

from envbuild.base.parsing.fields import (
    Day,
    Line,
    Many,
    Model,
    MultilineText,
    Name,
    VariableName,
    VariableValue,
    VersionText,
    invalid,
    matching,
    text_rule,
)
from envbuild.base.parsing.text import NOWHERE, place_of
from envbuild.base.platforms import parse_platform
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.matrix.check import Check
from envbuild.matrix.command import Command, Entrypoint, Workdir
from envbuild.matrix.data import Data, DataName
from envbuild.matrix.host import Host
from envbuild.matrix.imports import Imports
from envbuild.matrix.repositories import AptRepository, ChannelName, Index
from envbuild.matrix.source_fields import PackageLists
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.debian.spec import AptSpec
from envbuild.sources.protocol import PackageSource

MAX_ENVIRONMENTS = 20_000

ImageName = Annotated[
    str,
    matching(
        r"[a-z0-9]+([._/-][a-z0-9]+)*",
        "an image name",
        "Use lower-case letters and digits, with single dots, dashes or underscores between them.",
    ),
]
FormatVersion = Annotated[
    str, matching("1", "a matrix format that this envbuild reads", "Write 'version: 1', or upgrade envbuild.")
]
ImageReference = Annotated[
    str,
    matching(
        r"([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?"
        r"(@sha256:[0-9a-f]{64})?",
        "an image",
        "Write it like debian:12, or registry.example.com/team/base:1.",
    ),
]
# `nvcc:` and `nvcc: true` both ask for the component and leave its version to the rules.
Versions = Annotated[
    Many[VersionText],
    BeforeValidator(lambda value: () if value is None or str(value).lower() in ("true", "yes") else value),
]


def _as_mapping(value: Any) -> Any:
    """Convert a list of bare names and `name: value` items to a mapping. A bare name maps to None."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict | str | None) for item in items):
        return value
    pairs = (item if isinstance(item, dict) else {item: None} for item in items if item)
    return {source: target for pair in pairs for source, target in pair.items()}


def _platform_name(text: str) -> str:
    try:
        return str(parse_platform(text))
    except InputError as error:
        raise invalid(error.cause, error.way_out) from error


PlatformName = Annotated[str, text_rule(_platform_name)]
Platforms = Annotated[
    Many[PlatformName], Field(description="linux/amd64, which is the default, and linux/arm64.")
]
_ANY_SHAPE = WithJsonSchema({"type": ["string", "array", "object", "null"]})
FileTargets = Annotated[dict[Line, Line | None], BeforeValidator(_as_mapping), _ANY_SHAPE]
Channels = Annotated[dict[ChannelName, Line | None], BeforeValidator(_as_mapping), _ANY_SHAPE]
Microarch = Annotated[
    Line | None, Field(description="The oldest processor that conda packages must run on, such as x86_64_v3.")
]


class Base(Model):
    """What the image starts from."""

    debian: Name = Field(default="bookworm", description="The release to bootstrap.")
    security: bool = Field(default=False, description="Take Debian's security updates.")
    image: ImageReference | None = Field(default=None, description="Start from this image instead.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        return {"debian" if data.lower() in known_releases().releases else "image": data}

    @model_validator(mode="after")
    def _not_image_and_debian(self) -> "Base":
        if self.image and "debian" in self.model_fields_set:
            raise invalid("'base' has both 'image' and 'debian'", "Keep one: an image has its own release.")
        return self


class AsOf(Model):
    """Use only packages published by the end of a given day. A bare date applies to PyPI only."""

    pypi: Day | None = None
    conda: Day | None = None
    _places: dict[str, Place] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _from_any_form(cls, data: Any, handler: ModelWrapValidatorHandler["AsOf"]) -> "AsOf":
        data = {"pypi": data} if isinstance(data, str) else data
        as_of = handler(data)
        if isinstance(data, dict):
            as_of._places.update((source, place_of(day)) for source, day in data.items())
        return as_of

    def place(self, source: str) -> Place:
        """Return the line that has a source's date."""
        return self._places.get(source, NOWHERE)


class Additions(PackageLists):
    """What a component or an environment adds to an image."""

    build_apt: Many[AptSpec] = Field(
        default=(), description="Debian packages for source builds; not in the image."
    )
    env: dict[VariableName, VariableValue] = Field(default_factory=dict, description="Variables.")
    checks: Many[Check] = Field(default=(), description="Commands that prove the image.")
    imports: Imports = Field(default_factory=Imports, description="What the check `imports` imports.")
    optional_libraries: Many[Line] = Field(
        default=(),
        description="Patterns of libraries that may be missing, or (from /) of files that may miss some.",
    )
    optional_link_scripts: Many[Line] = Field(
        default=(), description="Patterns of conda packages whose link scripts may fail."
    )

    def specs(self, source: PackageSource) -> tuple[str, ...]:
        """Return the package specs that are listed for a source."""
        return tuple(getattr(self, source.matrix_key))


class EnvironmentSpec(Additions):
    """One image, or one image for each combination if `components` lists several versions."""

    extends: Line | None = Field(
        default=None, description="Another entry under 'environments' to start from."
    )
    as_of: AsOf | None = None
    platforms: Platforms = ()
    microarch: Microarch = None
    base: Base | None = None
    components: dict[Line, Versions] = Field(default_factory=dict, description="Names and versions.")
    exclude: Many[dict[Line, Versions]] = Field(default=(), description="Combinations to leave out.")
    requirements: Many[Line] = Field(
        default=(), description="requirements.txt, pyproject.toml or lock files."
    )
    conda_file: Many[Line] = Field(default=(), description="environment.yml or lock files.")
    conda_pins: Literal["builds", "versions", "names"] = Field(
        default="builds", description="How much of each conda_file entry to keep."
    )
    skip: Many[Line] = Field(default=(), description="Packages or indexes of those files to leave out.")
    files: FileTargets = Field(
        default_factory=dict, description="Paths to copy in, each with an optional target."
    )
    compile: Many[MultilineText] = Field(
        default=(), description="Offline build commands that have 'build_apt'."
    )
    run: Many[MultilineText] = Field(default=(), description="Offline build commands, run last.")
    command: Command = Field(default=(), description="The image's default command: a string, or its words.")
    entrypoint: Entrypoint = Field(default=(), description="The words that come before any command.")
    workdir: Workdir | None = Field(default=None, description="The folder in which commands start.")
    host: Host = Field(default_factory=Host, description="Ports, volumes, shared memory, GPUs and devices.")
    data: dict[DataName, Data] = Field(default_factory=dict, description="Models and data sets, by name.")


class MatrixFile(Model):
    """An envbuild matrix."""

    version: FormatVersion = Field(default="1", description="The format: 1.")
    name: ImageName | None = Field(default=None, description="Images are tagged NAME:ENVIRONMENT.")
    extends: Line | None = Field(default=None, description="A matrix file, or a shipped matrix's name.")
    registry: Line | None = Field(default=None, description="Where images are pushed and pulled.")
    as_of: AsOf | None = None
    platforms: Platforms = ()
    microarch: Microarch = None
    base: Base = Field(default_factory=Base)
    indexes: dict[Name, Index] = Field(default_factory=dict, description="Further Python indexes.")
    channels: Channels = Field(
        default_factory=dict, description="conda channels, each with its address or another's name."
    )
    apt_repositories: dict[Name, AptRepository] = Field(default_factory=dict, description="Further ones.")
    defaults: EnvironmentSpec = Field(default_factory=EnvironmentSpec)
    environments: dict[Line, EnvironmentSpec] = Field(default_factory=dict, description="By name.")


def too_many(last: str) -> MatrixError:
    """Return the error for a matrix with too many environments, located at the entry `last`."""
    cause = f"the matrix is over the limit of {MAX_ENVIRONMENTS:,} environments"
    return MatrixError([Problem(place_of(last), cause, "Shorten the axes, or split the matrix.")])


def overlay(under: Model, over: Model) -> dict[str, Any]:
    """Return the field updates that apply `over` on top of `under`, for use with `model_copy`.

    Mappings are merged by key, lists are concatenated, and other values are replaced. `command`,
    `entrypoint`, `platforms` and `bases` are each one value, although they are written as lists.
    """
    merged = {}
    for field in over.model_fields_set & type(under).model_fields.keys():
        low, high = getattr(under, field), getattr(over, field)
        if isinstance(high, Imports):
            high = low.model_copy(update={"enabled": True} | overlay(low, high))
        elif isinstance(high, Host):
            high = low.model_copy(update=overlay(low, high))
        elif isinstance(high, dict):
            high = {key: value for key, value in low.items() if key not in high} | high
        elif field in ("run", "compile") and isinstance(high, tuple):
            high = low + high  # A command may be meant to run twice.
        elif isinstance(over, Host) and high == ():
            pass  # An empty list takes back what the host was asked for.
        elif isinstance(high, tuple) and field not in ("command", "entrypoint", "platforms", "bases"):
            texts = {item for item in low if isinstance(item, str)}
            high = low + tuple(item for item in high if item not in (texts if isinstance(item, str) else low))
        merged[field] = high
    return merged
