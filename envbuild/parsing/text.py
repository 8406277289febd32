"""Text files as editors save them, and strings that remember where they were written."""

import json
import re
from pathlib import Path

from envbuild.errors import InputError, MatrixError, Place, Problem

MAX_FILE_BYTES = 4 * 2**20
MAX_SPEC = 4096
NOWHERE = Place("(command line)", 0)

_COMMENT = re.compile(r"(?m)^((?:[^#'\"\n]*[ \t])?#).*")

_LOOK_ALIKES = str.maketrans(
    dict.fromkeys("\t\xa0\u2009\u202f\u3000", " ")
    | dict.fromkeys("\ufeff\u200b", "")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
)


class Text(str):
    """A string with its file and line."""

    place: Place = NOWHERE


def located(value: str, place: Place) -> Text:
    text = Text(value)
    text.place = place
    return text


def place_of(value: object) -> Place:
    return value.place if isinstance(value, Text) else NOWHERE


def file_named(name: str) -> Path:
    """A path from a matrix or component, which is relative to the file that it is written in."""
    return Path(place_of(name).file).parent / name


def one_spec(text: str) -> str:
    """A package's line with single spaces. Its length is bounded, and with it the time that reading takes."""
    if len(text := " ".join(text.split())) > MAX_SPEC:
        raise InputError(f"this entry is over the limit of {MAX_SPEC:,} characters", "Is it the right file?")
    return text


def plain_line(line: str) -> str:
    """Without what text pasted from a web page or a word processor brings along."""
    return line if line.isascii() and "\t" not in line else line.translate(_LOOK_ALIKES)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB", "Split it.")
    text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data), errors="replace"))
    # A comment in GBK or Latin-1 does no harm. A value would be silently wrong, unless the file means U+FFFD.
    if text.count("\ufffd") > data.count("\ufffd".encode()):
        before, undecodable, _ = _COMMENT.sub(r"\1", text).partition("\ufffd")
        if undecodable:
            place = Place(str(path), before.count("\n") + 1)
            raise MatrixError([Problem(place, "this is not UTF-8 text", "Save the file as UTF-8.")])
    # The fence of a block copied out of a README. Its lines stay, so that the others keep their numbers.
    return re.sub(r"(?m)^```\w*[ ]*$", "", text) if text.lstrip().startswith("```") else text


def read_settings(path: Path) -> str:
    """Read another program's settings file. One that cannot be read counts as empty."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
