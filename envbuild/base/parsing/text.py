"""Read text files however an editor saved them, and track the file and line that a string came from."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from envbuild.base import paths
from envbuild.errors import InputError, MatrixError, Place, Problem, suggest

MAX_FILE_BYTES = 4 * 2**20
MAX_SPEC = 4096
NOWHERE = Place("(command line)", 0)

_reads: ContextVar[list[Path] | None] = ContextVar("reads", default=None)

_COMMENT = re.compile(r"(?m)^((?:[^#'\"\n]*[ \t])?#).*")

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\t\xa0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\ufeff\u200b", "")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
)


class Text(str):
    """A string that knows the file and line where it was written."""

    place: Place = NOWHERE
    padding: str = ""
    """The odd spaces before it. They are pasted spacing before a name or a path, but part of free text."""


def located(value: str, place: Place) -> Text:
    """Return `value` as a string that carries `place`."""
    text = Text(value)
    text.place = place
    return text


def place_of(value: object) -> Place:
    """Return where a value was written, or NOWHERE if it did not come from a file."""
    return value.place if isinstance(value, Text) else NOWHERE


def is_shipped_text(value: object) -> bool:
    """Return whether a value was written in one of envbuild's own files."""
    place = place_of(value)
    return place != NOWHERE and paths.is_shipped(place.file)


def as_text(value: str) -> Text:
    """Return a string as Text, with its place if it has one."""
    return located(value, place_of(value))


def verbatim(value: Any) -> Any:
    """Return free text, such as a command or a variable's value, exactly as it was written."""
    return located(value.padding + value, value.place) if isinstance(value, Text) and value.padding else value


def file_named(name: str) -> Path:
    """Return the path that a matrix or component names, relative to the file that it is written in."""
    return Path(place_of(name).file).parent / name


def no_such_file(name: str, similar: str = "*") -> Problem:
    """Return the problem with a name for which `file_named` finds no file.

    The files in that folder which match the pattern `similar` are suggested.
    """
    path = file_named(name)
    way_out = "Paths are relative to the file that names them."
    if others := [file.name for file in path.parent.glob(similar)]:
        way_out += f" {suggest(path.name, others)}"
    return Problem(place_of(name), f"there is no file {path}", way_out)


def one_spec(text: str) -> str:
    """Return a package spec with its whitespace collapsed. The length is limited, to bound parsing time."""
    if len(text := " ".join(text.split())) > MAX_SPEC:
        raise InputError(f"this entry is over the limit of {MAX_SPEC:,} characters", "Is it the right file?")
    return text


def plain_line(line: str) -> str:
    """Replace the tabs, special spaces and curly quotes in text pasted from a web page or word processor."""
    return line if line.isascii() and "\t" not in line else line.translate(_LOOK_ALIKES)


@contextmanager
def noting_reads(files: list[Path]) -> Iterator[None]:
    """Add each user's file that the block reads to `files`, however deep the include that leads to it."""
    token = _reads.set(files)
    try:
        yield
    finally:
        _reads.reset(token)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Read a user's text file in UTF-8, UTF-16 or UTF-32, and normalise its line endings."""
    return decode_text(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if (files := _reads.get()) is not None:
        files.append(path)
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20} MiB", "Split it.")
    return data


def decode_text(data: bytes, path: Path) -> str:
    """Return the text that `read_text` would return if the file held these bytes."""
    text = _decode(data, "replace")
    if "\ufffd" in text:
        # Bytes of another encoding, such as GBK, are harmless in a comment but would corrupt a value.
        lines = zip(text.split("\n"), _decode(data, "ignore").split("\n"), strict=False)
        for number, (line, without_bad_bytes) in enumerate(lines, 1):
            if _COMMENT.sub(r"\1", line) != _COMMENT.sub(r"\1", without_bad_bytes):
                place = Place(str(path), number)
                raise MatrixError([Problem(place, "this is not UTF-8 text", "Save the file as UTF-8.")])
    # Blank out the code fences of a block copied from a README. The lines stay, to keep the line numbers.
    return re.sub(r"(?m)^```\w*[ ]*$", "", text) if text.lstrip().startswith("```") else text


def _decode(data: bytes, errors: str) -> str:
    return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), errors))


def read_settings(path: Path) -> str:
    """Read another program's settings file. One that cannot be read counts as empty."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
