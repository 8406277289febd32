"""The schema of a matrix file."""

from typing import Annotated, Any, Literal, TypeVar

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
from envbuild.errors import MatrixError, Place, Problem
from envbuild.matrix.axis import Axes, Selector, SwitchOrSelectors
from envbuild.matrix.check import Check, Imports
from envbuild.matrix.command import Command, Entrypoint, Workdir
from envbuild.matrix.data import Data, DataName
from envbuild.matrix.host import Host
from envbuild.matrix.repositories import AptRepository, ChannelName, Index
from envbuild.matrix.service import Healthcheck, LabelName, Port, User
from envbuild.matrix.source_fields import PackageLists
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.debian.spec import AptSpec
from envbuild.sources.protocol import PackageSource
from envbuild.sources.pypi.corrections import BuildConstraint, Exclude, Override, with_later

MAX_ENVIRONMENTS = 20_000

_M = TypeVar("_M", bound=Model)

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


PlatformName = Annotated[str, text_rule(lambda text: str(parse_platform(text)))]
_ANY_SHAPE = WithJsonSchema({"type": ["string", "array", "object", "null"]})
FileTargets = Annotated[dict[Line, Line | None], BeforeValidator(_as_mapping), _ANY_SHAPE]
Channels = Annotated[dict[ChannelName, Line | None], BeforeValidator(_as_mapping), _ANY_SHAPE]


class Base(Model):
    """What the image starts from."""

    debian: Name = "bookworm"
    """`bullseye`, `bookworm` (the default) or `trixie`. It is bootstrapped from locked packages, and no image
    is pulled."""
    security: bool = False
    """If true, includes Debian's security updates."""
    image: ImageReference | None = None
    """An existing image to start from, in place of `debian`."""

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
    """The last day (UTC) whose Python packages may be used. A bare date under `as_of` sets only this."""
    conda: Day | None = None
    """The last day (UTC) whose conda packages may be used."""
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

    build_apt: Many[AptSpec] = ()
    """Debian packages that are available only to source builds and `compile`. They are not in the image."""
    env: dict[VariableName, VariableValue] = Field(default_factory=dict)
    """Environment variables, which win over those that conda packages set. Values are literal, except that
    `PATH` and `LD_LIBRARY_PATH` extend the existing value: `/opt/bin` prepends to it, and `$PATH:/opt/bin`
    appends."""
    checks: Many[Check] = ()
    """Commands that test the image."""
    imports: Imports = Field(default_factory=Imports)
    """Narrows, extends or turns off the `imports` check. `false` turns it off, and a list stands for
    `only`."""
    optional_libraries: Many[Line] = ()
    """Patterns of libraries that the `libraries` check and `doctor` allow to be missing. A pattern that
    starts with `/` instead matches files whose libraries may be missing."""
    optional_link_scripts: Many[Line] = ()
    """Patterns of conda packages whose link scripts may fail without failing the build. A build has no
    network, so a script that downloads always fails."""

    def specs(self, source: PackageSource) -> tuple[str, ...]:
        """Return the package specs that are listed for a source."""
        return tuple(getattr(self, source.matrix_key))


class EnvironmentSpec(Additions):
    """One image, or one for each combination of `axes` and of the versions that `components` lists."""

    extends: Line | None = None
    """Another entry of `environments` to start from, or a shipped environment such as `mindspore:cpu`. It is
    merged in the same way as `defaults`."""
    as_of: AsOf | None = None
    """Overrides the matrix's `as_of`."""
    platforms: Many[PlatformName] = ()
    """Overrides the matrix's `platforms`."""
    microarch: Line | None = None
    """Overrides the matrix's `microarch`."""
    base: Base | None = None
    """Overrides the matrix's `base`."""
    components: dict[Line, Versions] = Field(default_factory=dict)
    """Components and their versions, to which those that they require are added. A list is an axis, a partial
    version (`3.10`, `12.x`) means the newest match, and with none (`nvcc:`) the components' rules and
    defaults choose."""
    axes: Axes = Field(default_factory=dict)
    """More axes, each a list of values or a mapping from labels to values. `{NAME}` stands for the value in
    any other value of this entry, and for the label in its name."""
    exclude: Many[Selector] = ()
    """Combinations to leave out, such as `{python: 3.13, numpy: 1.26}`."""
    allow_failure: SwitchOrSelectors = ()
    """`true`, or combinations as under `exclude`, that may fail to lock, to build or to pass without failing
    the command. One that has failed is never pushed."""
    requirements: Many[Line] = ()
    """Files that list Python packages: requirements.txt, pyproject.toml, and the manifests and locks of uv,
    Poetry and Pipenv."""
    constraints: Many[Line] = ()
    """Files in the form of requirements.txt that limit versions and install nothing, as pip's `-c` does."""
    conda_file: Many[Line] = ()
    """Files that list conda packages: environment.yml, and the manifests and locks of pixi and conda-lock."""
    conda_pins: Literal["builds", "versions", "names"] = "builds"
    """How much of each conda entry of those files to keep: `builds` (all of it; the default), `versions` or
    `names`."""
    skip: Many[Line] = ()
    """Entries of the dependency files to leave out, by name or by a pattern such as `mkl*`. Write `.` to skip
    `-e .`, and an address to skip an index."""
    torch_backend: Line | None = None
    """The build of torch and of the packages that are made for it, by uv's name for it: `cpu`, `cu126`,
    `rocm6.4`, `xpu` and so on. They then come from PyTorch's index, and a CUDA build gets the host's GPUs."""
    pip_overrides: Many[Override] = ()
    """Requirements that replace every other one on their packages, such as `idna==3.7`. They install nothing
    by themselves."""
    pip_excludes: Many[Exclude] = ()
    """Packages that pip leaves out, whatever needs them."""
    build_constraints: Many[BuildConstraint] = ()
    """Bounds on the tools that Python packages are built from source with, such as `setuptools<66`."""
    files: FileTargets = Field(default_factory=dict)
    """Files, folders and patterns to copy into the image, each with an optional target. A relative target is
    under `/opt/project`."""
    compile: Many[MultilineText] = ()
    """Build commands that can use the `build_apt` packages. Each runs in `/opt/project`, as root and with no
    network."""
    run: Many[MultilineText] = ()
    """Build commands that run after `compile` and in the same way, with only what is in the image."""
    command: Command = ()
    """What `envbuild run ENV` and `docker run IMAGE` start when they are given no command: a script for
    `bash -eo pipefail`, or a list of words. By default the image starts bash, or its entrypoint."""
    entrypoint: Entrypoint = ()
    """Words that come before the command, so that `envbuild run serve -- --port 80` gives them other
    arguments. `shell` and checks do not use it."""
    workdir: Workdir | None = None
    """The absolute path in which the command starts, which is created in the image. By default `envbuild run`
    starts in `/work`, your own folder, and `docker run` in `/`."""
    user: User | None = None
    """Whom `docker run IMAGE` runs as: a name or an ID, with an optional `:GROUP` (default root). The image
    gets an account and a home for it. Build steps, checks and `envbuild run` keep their own users."""
    expose: Many[Port] = ()
    """The ports that the command listens on, such as `8000`, `53/udp` or a range of up to 1,000. To publish
    one under `envbuild run`, use `host`."""
    labels: dict[LabelName, VariableValue] = Field(default_factory=dict)
    """Labels for the image. They may replace those that envbuild sets, except for `envbuild.*`."""
    healthcheck: Healthcheck = Field(default_factory=Healthcheck)
    """How an engine tells whether the command is working. A bare command stands for `run`, and `false` turns
    off one that is inherited."""
    host: Host = Field(default_factory=Host)
    """What the environment's containers get from the host: ports, volumes, shared memory, GPUs and
    devices."""
    data: dict[DataName, Data] = Field(default_factory=dict)
    """Models and data sets, by name. Containers find each in `/opt/data/NAME`."""
    _parts: "tuple[EnvironmentSpec, EnvironmentSpec | dict[str, Any]] | None" = PrivateAttr(default=None)
    _unfilled: tuple[dict[str, Any], ...] = PrivateAttr(default=())

    @property
    def parts(self) -> "tuple[EnvironmentSpec, EnvironmentSpec | dict[str, Any]] | None":
        """The lower and the upper part that it was merged from, if either has placeholders."""
        return self._parts

    @property
    def unfilled(self) -> tuple[dict[str, Any], ...]:
        """The keys of its parts that have placeholders. They cannot be validated yet, so it lacks them."""
        return self._unfilled

    def with_unfilled(self, keys: dict[str, Any]) -> "EnvironmentSpec":
        result = self.model_copy()
        result._parts, result._unfilled = (self, keys), (keys,)
        return result


class MatrixFile(Model):
    """An envbuild matrix."""

    version: FormatVersion = "1"
    """The version of the matrix format, which is 1."""
    name: ImageName | None = None
    """The name of the images, which are tagged `NAME:ENV`. The default is the file's name, or the folder's
    name for `envbuild.yaml`."""
    extends: Line | None = None
    """Another matrix to start from: a path, or a shipped matrix's name."""
    default: Line | None = None
    """The environment, or a pattern of names, for commands that need a name and are given none."""
    registry: Line | None = None
    """Where images are published."""
    as_of: AsOf | None = None
    """A cut-off date for packages, for environments that do not set their own. A bare date applies to PyPI
    only."""
    platforms: Many[PlatformName] = ()
    """The platforms to build for, for environments that do not set their own: `linux/amd64` (the default) and
    `linux/arm64`."""
    microarch: Line | None = None
    """The highest processor level that conda packages may need, such as `x86_64_v3`, for environments that do
    not set their own. The default is the lowest that has the newest versions."""
    base: Base = Field(default_factory=Base)
    """What images start from, for environments that do not set their own (default: Debian bookworm). `base:
    trixie` and `base: ubuntu:22.04` are short forms."""
    indexes: dict[Name, Index] = Field(default_factory=dict)
    """Additional Python indexes for every environment, by name and in the order in which they are
    searched."""
    channels: Channels = Field(default_factory=dict)
    """Additional conda channels for every environment: a list of names, or a mapping. A value is an address,
    another channel to use instead, or nothing for the public channel of that name."""
    apt_repositories: dict[Name, AptRepository] = Field(default_factory=dict)
    """Additional repositories of Debian packages for every environment, by name. They are not added to the
    image's own apt sources."""
    defaults: EnvironmentSpec = Field(default_factory=EnvironmentSpec)
    """Settings that every environment starts from. Mappings are merged by key, and lists are joined,
    except that `command`, `entrypoint` and `platforms` are replaced."""
    environments: dict[Line, EnvironmentSpec] = Field(default_factory=dict)
    """The environments, by name. A name has up to 100 letters, digits, `_`, `.` and `-`."""


def too_many(last: str) -> MatrixError:
    """Return the error for a matrix with too many environments, located at the entry `last`."""
    cause = f"the matrix is over the limit of {MAX_ENVIRONMENTS:,} environments"
    return MatrixError([Problem(place_of(last), cause, "Shorten the axes, or split the matrix.")])


def overlay(under: _M, over: Model) -> _M:
    """Return `under` with the keys that `over` sets applied on top of it.

    Mappings are merged by key, lists are concatenated, and other values are replaced. `command`,
    `entrypoint`, `platforms`, `bases` and a health check's `run` are each one value, although they are
    written as lists.
    """
    fields = over.model_fields_set & type(under).model_fields.keys()
    result = under.model_copy(update={field: _merged(field, under, over) for field in fields})
    if isinstance(result, EnvironmentSpec) and isinstance(over, EnvironmentSpec):
        assert isinstance(under, EnvironmentSpec)
        if under.parts or over.parts:
            result._parts, result._unfilled = (under, over), under.unfilled + over.unfilled
    return result


def _merged(field: str, under: Model, over: Model) -> Any:
    low, high = getattr(under, field), getattr(over, field)
    if isinstance(high, Imports):
        return overlay(low.model_copy(update={"enabled": True}), high)
    if isinstance(high, Host | Healthcheck):
        return overlay(low, high)
    if isinstance(high, dict):
        return {key: value for key, value in low.items() if key not in high} | high
    is_one_value = field in ("command", "entrypoint", "platforms", "bases") or isinstance(over, Healthcheck)
    if not isinstance(high, tuple) or is_one_value:
        return high
    if field in ("pip_overrides", "build_constraints"):
        return with_later(low, high)
    if field in ("run", "compile"):
        return low + high  # A command may be meant to run twice.
    if (isinstance(over, Host) or field in ("allow_failure", "expose")) and not high:
        return high  # An empty list takes back what the host was asked for, what may fail, or the ports.
    # Texts are looked up in a set, since a list may have thousands of them.
    texts = {item for item in low if isinstance(item, str)}
    return low + tuple(item for item in high if item not in (texts if isinstance(item, str) else low))
