"""A component's table of the releases that exist, and of where each one comes from."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated
from urllib.parse import urljoin

from pydantic import Field

from envbuild.base.parsing.fields import Line, Many, Model, matching
from envbuild.base.parsing.text import file_named, located, no_such_file, read_text
from envbuild.base.parsing.validate import validate
from envbuild.base.platforms import Platform, parse_platform
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.matrix.input import Input
from envbuild.sources.pypi.spec import PipSpec

Range = Annotated[
    str,
    matching(r"\*|[a-z0-9.]+", "a version range", "Write 10.1, 1.0..1.2, 1.5.. or '*'.", lower=True),
]
RequirementRanges = dict[PipSpec, Many[Range]]
"""pip requirements, each with the versions of a component that it applies to."""

_COLUMNS = ("version", "platform", "url", "sha256")


@dataclass(frozen=True)
class Release:
    """One row of the table: a version, for one platform and for some versions of other components."""

    version: str
    platform: Platform
    needs: Mapping[str, tuple[str, ...]]
    """The versions of other components that it works with, by their names."""
    url: str
    """The address of its wheel. It is empty if the release is the component's `package`."""
    sha256: str
    place: Place

    def wheel(self) -> Input:
        """Return the wheel as an input that is installed. Raises MatrixError if the row is not valid."""
        given = {"url": self.url, "sha256": self.sha256, "install": "true"}
        problems: list[Problem] = []
        data = {located(key, self.place): located(value, self.place) for key, value in given.items()}
        wheel = validate(Input, data, self.place.file, problems)
        if problems:
            raise MatrixError(problems)
        return wheel


class Releases(Model):
    """The releases of a component. Any other version or combination is refused before a download."""

    table: Line
    """A CSV file with the columns `version`, `platform`, one for each component whose versions a release
    depends on, `url` and `sha256`. A row without the last two is the component's `package`."""
    root: Line = ""
    """The address that those in the table are relative to."""
    requirements: RequirementRanges = Field(default_factory=dict)
    """What the wheels with an address require, each with the versions that it applies to. Locking does not
    download them to find out."""

    @cached_property
    def rows(self) -> tuple[Release, ...]:
        """The table's rows. Raises MatrixError if it cannot be read."""
        path = file_named(self.table)
        if not path.is_file():
            raise MatrixError([no_such_file(self.table, "*.csv")])
        return _read(path, self.root)


def _read(path: Path, root: str) -> tuple[Release, ...]:
    text = read_text(path)
    # Spreadsheets in many countries separate cells with semicolons.
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(text.splitlines(keepends=True), delimiter=delimiter, skipinitialspace=True)
    filled = (cells for cells in reader if "".join(cells).strip())
    try:
        columns = [name.strip().lower() for name in next(filled, ())]
        if not {"version", "platform"} <= {*columns}:
            cause = "the first line does not name the columns version and platform"
            raise InputError(cause, f"Start the file with a line such as '{','.join(_COLUMNS)}'.")
        rows = tuple(
            _release(_by_column(columns, cells), root, Place(str(path), reader.line_num)) for cells in filled
        )
        if not rows:
            raise InputError("the table has no releases", "Add a row below the names of the columns.")
    except InputError as error:
        cause, way_out = error.cause, error.way_out
    except csv.Error as error:
        cause, way_out = f"this is not CSV: {error}", "Is it the right file?"
    else:
        return rows
    raise MatrixError([Problem(Place(str(path), reader.line_num or 1), cause, way_out)])


def _by_column(columns: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    if len(cells) != len(columns):
        raise InputError("this row does not have one cell for each column", "Count its commas.")
    pairs = [(name, cell.strip()) for name, cell in zip(columns, cells, strict=True) if name or cell.strip()]
    named = {name: cell for name, cell in pairs if name}
    if len(named) < len(pairs):
        raise InputError("a column has no name, or the name of another", "Correct the first line.")
    return named


def _release(cells: Mapping[str, str], root: str, place: Place) -> Release:
    heading = Place(place.file, 1)
    needs: dict[str, tuple[str, ...]] = {
        located(name, heading): tuple(cell.split()) for name, cell in cells.items() if name not in _COLUMNS
    }
    version, platform, url, sha256 = (cells.get(name, "") for name in _COLUMNS)
    for name, cell in {"version": version, "platform": platform, **needs}.items():
        if not cell:
            raise InputError(f"this row has no {name}", f"Fill in the column '{name}'.")
    if (url or sha256) and not (url.endswith(".whl") and sha256):
        raise InputError("an address must be a wheel's, and have a SHA-256", "Give both, or neither.")
    return Release(version, parse_platform(platform), needs, urljoin(root, url) if url else "", sha256, place)
