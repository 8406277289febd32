"""What an errors file may hold, and where those files are."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from envbuild import paths
from envbuild.parsing.fields import Line, Many, Model, Prose, refuse, text_rule
from envbuild.parsing.validate import read_strictly

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
LIBRARY = "library"
"""A group of this name is looked up under `libraries`."""


def _compiles(value: str) -> str:
    try:
        empty = re.search(value, "")
    except re.error as error:
        way_out = "Put a backslash before ( ) [ ] * + and ? where they are plain text."
        raise refuse(f"{value!r} is not a regular expression: {error}", way_out) from error
    if empty:
        raise refuse(f"{value!r} matches any text", "Write some of the error's own words.")
    return value


class KnownError(Model):
    match: Many[Annotated[Line, text_rule(_compiles)]] = Field(min_length=1)
    cause: Prose
    fix: Prose
    example: Line | None = None
    """Text that this entry, and no other, must explain."""
    fallback: bool = False
    """Used only for lines that no other entry explains."""

    @model_validator(mode="after")
    def _placeholders_are_groups(self) -> "KnownError":
        for pattern in self.match:
            for name in PLACEHOLDER.findall(self.cause + self.fix):
                if name not in re.compile(pattern).groupindex:
                    raise refuse(f"{pattern!r} has no group for {{{name}}}", f"Add (?P<{name}>...) to it.")
        return self


class Knowledge(Model):
    errors: Many[KnownError] = ()
    libraries: Many[KnownError] = ()
    """What is known of a missing library, by its file's name, however the log says that it is missing."""


def load_knowledge(matrix: Path | None = None) -> Knowledge:
    """The entries beside a matrix's own components, then the shipped ones."""
    homes = dict.fromkeys([*([matrix.resolve().parent] if matrix else []), paths.MATRICES])
    files = [file for home in homes for file in sorted(home.glob("components/errors/*.yaml"))]
    parts = [read_strictly(Knowledge, file) for file in files]
    errors = sorted((entry for part in parts for entry in part.errors), key=lambda entry: entry.fallback)
    libraries = [entry for part in parts for entry in part.libraries]
    return Knowledge.model_construct(errors=tuple(errors), libraries=tuple(libraries))
