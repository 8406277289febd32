"""A check, as a matrix or a component declares it."""

from pydantic import Field

from envbuild.matrix.fields import (
    CheckName,
    Line,
    Many,
    Model,
    Name,
    Prose,
)
from envbuild.matrix.input import Input


class Check(Model):
    name: CheckName
    run: Prose
    files: Many[Line] = ()
    """Programs to copy into the check's container, relative to the file that names them."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    timeout: int = Field(default=300, gt=0, le=86400)
    gpus: int = Field(default=0, ge=0)
    root: bool = False
