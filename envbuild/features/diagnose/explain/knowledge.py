"""The schema of the files that list known errors, and the function that loads them."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, model_validator

from envbuild.base import paths
from envbuild.base.parsing.fields import Line, Many, Model, MultilineText, invalid, text_rule
from envbuild.base.parsing.validate import read_strictly

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
LIBRARY = "library"
"""The text that a regex group of this name captures is looked up in `Knowledge.libraries`."""


def _compiles(value: str) -> str:
    try:
        empty = re.search(value, "")
    except re.error as error:
        way_out = "Put a backslash before ( ) [ ] * + and ? where they are plain text."
        raise invalid(f"{value!r} is not a regular expression: {error}", way_out) from error
    if empty:
        raise invalid(f"{value!r} matches any text", "Write some of the error's own words.")
    return value


class KnownError(Model):
    """An error that envbuild recognises: the patterns that match it, its cause and its fix."""

    match: Many[Annotated[Line, text_rule(_compiles)]] = Field(min_length=1)
    cause: MultilineText
    fix: MultilineText
    example: Line | None = None
    """Sample text that this entry, and no other, must match."""
    fallback: bool = False
    """Whether the entry applies only to lines that no other entry matches."""

    @model_validator(mode="after")
    def _placeholders_are_groups(self) -> "KnownError":
        for pattern in self.match:
            for name in PLACEHOLDER.findall(self.cause + self.fix):
                if name not in re.compile(pattern).groupindex:
                    raise invalid(f"{pattern!r} has no group for {{{name}}}", f"Add (?P<{name}>...) to it.")
        return self


class Knowledge(Model):
    """The known errors of one errors file, or of several merged."""

    errors: Many[KnownError] = ()
    libraries: Many[KnownError] = ()
    """Entries that match a missing library's file name, whichever error message reported it."""


def load_knowledge(matrix: Path | None = None) -> Knowledge:
    """Return the known errors, with those beside the matrix's own components before the shipped ones."""
    folders = dict.fromkeys([*([matrix.resolve().parent] if matrix else []), paths.MATRICES])
    files = [file for home in folders for file in sorted(home.glob("components/errors/*.yaml"))]
    parts = [read_strictly(Knowledge, file) for file in files]
    errors = sorted((entry for part in parts for entry in part.errors), key=lambda entry: entry.fallback)
    libraries = [entry for part in parts for entry in part.libraries]
    return Knowledge.model_construct(errors=tuple(errors), libraries=tuple(libraries))
