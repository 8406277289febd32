"""Parse YAML into dicts, lists and strings that know their file and line.

No scalar is ever converted to a number, so 3.10 stays 3.10.
"""

import re
from bisect import bisect_left
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from envbuild.base.logins import spans
from envbuild.base.parsing.spaces import ODD_SPACES, invisible_hint, with_plain_structure
from envbuild.base.parsing.text import Text, located, place_of, read_text
from envbuild.errors import MatrixError, Place, Problem

MAX_DEPTH = 32
MAX_VALUES = 250_000
MAX_REPEATED = 4_000_000
"""How many characters all of a file's aliases may stand for."""

# The C parser is faster, but not every PyYAML build has it.
Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = {"", "~", "null", "Null", "NULL"}
_LINE_SEPARATORS = "\x85\u2028\u2029"
# Unicode reserves these code points for a program's internal use.
_STAND_INS = "\ufdd0\ufdd1\ufdd2"
_HIDE, _SHOW = str.maketrans(_LINE_SEPARATORS, _STAND_INS), str.maketrans(_STAND_INS, _LINE_SEPARATORS)


def read_document(path: Path, problems: list[Problem]) -> Any:
    return parse_document(read_text(path), str(path), problems)


def parse_document(text: str, file: str, problems: list[Problem], max_values: int = MAX_VALUES) -> Any:
    """Parse a YAML document.

    Problems that leave the rest of it readable are appended to `problems`. Any other raises a MatrixError.
    """
    try:
        return _Reader(for_parser(text), file, problems, max_values).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = Place(file, mark.line + 1 if mark else 1)
        cause = f"not valid YAML: {error.problem}"
        way_out = "Indent with spaces, not tabs, and quote values that hold ': ' or start with a symbol."
        way_out = invisible_hint(text, place.line) + way_out
        if "nesting depth" in cause:  # The parser looks ahead, and may meet its own limit first.
            cause, way_out = f"nesting is over the limit of {MAX_DEPTH} levels", "Flatten it."
    except yaml.reader.ReaderError as error:
        place = Place(file, text.encode()[: error.position].count(b"\n") + 1)
        cause, way_out = "there is a control character here", "Remove it, and save the file as UTF-8."
    raise MatrixError([*problems, Problem(place, cause, way_out)])


def for_parser(text: str) -> str:
    """Return the text as the parser is given it. It has the same lines, but perhaps wider indentation."""
    return with_plain_structure(_hide_line_separators(text))


def as_written(text: str) -> str:
    """Return text from the parser with the line separators that `for_parser` hid."""
    return text if text.isascii() else text.translate(_SHOW)


def _hide_line_separators(text: str) -> str:
    """Hide the Unicode line separators that are in values, which the parser would take for line ends."""
    ends_a_line = r"\s*(?:-\s|#|[\w.-]+:\s|\Z)"
    return re.sub(f"[{_LINE_SEPARATORS}](?!{ends_a_line})", lambda found: found[0].translate(_HIDE), text)


class _Anchored(NamedTuple):
    """A value that aliases may repeat, and its size with its own aliases expanded."""

    value: Any
    values: int
    characters: int
    height: int


class _Reader:
    """Builds values from parser events, so that the size and depth limits apply before anything is built."""

    def __init__(self, text: str, file: str, problems: list[Problem], max_values: int) -> None:
        self._events = yaml.parse(text, Loader=Loader)
        lines = text.split("\n") if "@" in text else []
        self._logins = cache(lambda number: list(spans("".join(lines[number : number + 1]))))
        self._file = file
        self._problems = problems
        self._anchors: dict[str, _Anchored] = {}
        self._deepest = 0
        self._values = 0
        self._characters = 0
        self._repeated = 0
        self._max_values = max_values

    def document(self) -> Any:
        result = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if result is not None and value is not None:
                    raise self._fatal(event, "a second YAML document starts here", "Remove the '---'.")
                result = result if value is None else value
        return result

    def _place(self, event: Any) -> Place:
        return Place(self._file, event.start_mark.line + 1)

    def _fatal(self, event: Any, cause: str, way_out: str) -> MatrixError:
        return MatrixError([*self._problems, Problem(self._place(event), cause, way_out)])

    def _count_values(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > self._max_values:
            cause = f"with its aliases expanded, the file is over the limit of {self._max_values:,} values"
            raise self._fatal(event, cause, "Use fewer or smaller aliases, or split the file.")

    def _count_repeated(self, event: Any, characters: int) -> None:
        self._characters += characters
        self._repeated += characters
        if self._repeated > MAX_REPEATED:
            cause = f"the text that aliases repeat is over the limit of {MAX_REPEATED:,} characters"
            raise self._fatal(event, cause, "Use fewer or smaller aliases, or split the file.")

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._fatal(event, f"nesting is over the limit of {MAX_DEPTH} levels", "Flatten it.")
        self._deepest = max(self._deepest, depth)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                way_out = f"Define &{event.anchor} above it, or quote the value."
                raise self._fatal(event, f"unknown alias *{event.anchor}", way_out)
            anchored = self._anchors[event.anchor]
            self._check_depth(event, depth + anchored.height)
            self._count_values(event, anchored.values)
            self._count_repeated(event, anchored.characters)
            return anchored.value
        values, characters, deepest, self._deepest = self._values, self._characters, self._deepest, depth
        self._check_depth(event, depth)
        self._count_values(event, 1)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(
                value, self._values - values, self._characters - characters, self._deepest - depth
            )
        self._deepest = max(deepest, self._deepest)
        return value

    def _is_in_login(self, mark: Any) -> bool:
        logins = self._logins(mark.line)
        index = bisect_left(logins, mark.column, key=lambda span: span[1])
        return index < len(logins) and bool(logins[index][0] <= mark.column)

    def _scalar(self, event: Any) -> Text | None:
        if "://" in event.value and self._is_in_login(event.end_mark):
            # The rest of the password would be taken for other values, which messages may quote.
            cause = "YAML ends this address in the middle of its login"
            raise self._fatal(event, cause, "Put the address in quotes, or percent-encode the password.")
        written = as_written(event.value)
        if event.style:
            return located(written, self._place(event))
        if written in _NULLS:
            return None
        text = located(written.lstrip(ODD_SPACES + " ") or written, self._place(event))
        text.padding = written.removesuffix(text)
        return text

    def _mapping(self, depth: int) -> dict[Text, Any]:
        own: dict[Text, Any] = {}
        first: dict[str, Text] = {}
        merged: list[dict[Text, Any]] = []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth + 1)
            value = self._value(next(self._events), depth + 1)
            if not isinstance(key, Text):
                raise self._fatal(event, "a key must be text", "Quote it.")
            if key == "<<":
                sources = value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in sources):
                    raise self._fatal(event, "'<<' takes mappings", "Point it at a mapping's anchor.")
                merged += sources
            elif key in first:
                self._problems.append(repeated(key, first[key]))
            else:
                first[key], own[key] = key, value
        for source in merged:
            for key, value in source.items():
                own.setdefault(key, value)
        return own


def repeated(again: str, first: str) -> Problem:
    """Return the problem to report for a key or name that is written twice."""
    cause = f"'{again}' is written twice: here and at {place_of(first)}"
    return Problem(place_of(again), cause, "Keep one, or rename one.")
