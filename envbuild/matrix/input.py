"""A single locked file that a layer or a check uses."""

from pydantic import Field, model_validator

from envbuild.parsing.fields import AptSpec, CondaSpec, Line, Model, Sha256, Url, refuse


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
