"""A single locked file that a layer or a check uses."""

from pydantic import Field, model_validator

from envbuild.base.parsing.fields import Line, Sha256, invalid
from envbuild.matrix.source_fields import InputSpecs
from envbuild.sources.protocol import Source
from envbuild.sources.registry import SOURCES


class Input(InputSpecs):
    """A single locked file, downloaded without its dependencies."""

    sha256: Sha256 | None = None
    """The hash of the file at `url`. Without it, locking downloads the file and pins its hash."""
    size: int | None = None
    """The size in bytes of the file at `url`."""
    tag: Line | None = None
    """For `pip`: selects the wheel with this tag, even if the image could not install it."""
    install: bool = False
    """If true, the file is installed into the component's layer. It must be a wheel."""
    take: dict[Line, Line] = Field(default_factory=dict)
    """For a check or a stand-in: maps patterns of an archive's members to new names. `.` keeps a member's
    name."""

    def specs(self) -> dict[Source, str]:
        """Return the spec under each source's key. A valid input has exactly one."""
        by_source = {source: getattr(self, source.matrix_key) for source in SOURCES}
        return {source: spec for source, spec in by_source.items() if spec is not None}

    @model_validator(mode="after")
    def _has_one_source(self) -> "Input":
        if len(self.specs()) != 1:
            *others, last = (source.matrix_key for source in SOURCES)
            raise invalid("an input needs exactly one origin", f"Give one of {', '.join(others)} or {last}.")
        return self
