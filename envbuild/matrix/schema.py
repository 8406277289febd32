"""What a matrix file may hold."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from envbuild.matrix.check import Check
from envbuild.matrix.fields import (
    AptSpec,
    CondaSpec,
    Day,
    Line,
    Many,
    Model,
    Name,
    PipSpec,
    VariableName,
    VariableValue,
    VersionText,
    matching,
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
    registry: Line | None = None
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
