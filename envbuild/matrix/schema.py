"""What a matrix file may hold."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from envbuild.matrix.fields import (
    AptSpec,
    CheckName,
    CondaSpec,
    Day,
    Line,
    Many,
    Model,
    Name,
    PipSpec,
    Prose,
    Sha256,
    Url,
    VariableName,
    VariableValue,
    VersionText,
    matching,
    refuse,
)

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
Versions = Annotated[Many[VersionText], BeforeValidator(lambda value: () if value is None else value)]


class Input(Model):
    """One locked file, taken without its dependencies."""

    apt: AptSpec | None = None
    conda: CondaSpec | None = None
    pip: Line | None = None
    url: Url | None = None
    sha256: Sha256 | None = None
    size: int | None = None
    tag: Line | None = None
    """For `pip`: take the wheel with this tag, whether or not the image could install it."""
    install: bool = False
    """For a layer: the file is a wheel to install."""
    take: dict[Line, Line] = Field(default_factory=dict)
    """For a check: patterns of the archive's members, each with the name to give it ('.' keeps its own)."""

    @model_validator(mode="after")
    def _one_origin(self) -> "Input":
        if sum(origin is not None for origin in (self.apt, self.conda, self.pip, self.url)) != 1:
            raise refuse("an input needs exactly one origin", "Give one of apt, conda, pip or url.")
        return self


class Check(Model):
    name: CheckName
    run: Prose
    files: Many[Line] = ()
    """Programs to copy into the check's container, relative to the file that names them."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    timeout: int = Field(default=300, gt=0, le=86400)
    gpus: int = Field(default=0, ge=0)
    root: bool = False


class Base(Model):
    debian: Name = "bookworm"
    security: bool = False


class Contents(Model):
    """What a component or an environment adds to an image."""

    apt: Many[AptSpec] = ()
    conda: Many[CondaSpec] = ()
    pip: Many[PipSpec] = ()
    env: dict[VariableName, VariableValue] = Field(default_factory=dict)
    checks: Many[Check] = ()
    optional_libraries: Many[Line] = ()
    """Patterns of libraries that may be missing, or (starting with /) of files that may miss some."""


class EnvironmentSpec(Contents):
    as_of: Day | None = None
    base: Base | None = None
    components: dict[Line, Versions] = Field(default_factory=dict)
    exclude: Many[dict[Line, Versions]] = ()


class MatrixFile(Model):
    version: FormatVersion = "1"
    name: ImageName | None = None
    as_of: Day | None = None
    base: Base = Field(default_factory=Base)
    defaults: EnvironmentSpec = Field(default_factory=EnvironmentSpec)
    environments: dict[Line, EnvironmentSpec]


def overlay(under: Model, over: Model) -> dict[str, Any]:
    """The fields of `under` once `over` is laid on it: mappings merge by key and lists join."""
    merged = {}
    for field in over.model_fields_set & type(under).model_fields.keys():
        low, high = getattr(under, field), getattr(over, field)
        if isinstance(high, dict):
            high = {key: value for key, value in low.items() if key not in high} | high
        elif isinstance(high, tuple):
            high = low + tuple(item for item in high if item not in low)
        merged[field] = high
    return merged
