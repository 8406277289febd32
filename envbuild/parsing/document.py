"""Parse YAML into dicts, lists and strings that know their file and line.

No scalar is ever converted to a number, so 3.10 stays 3.10.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from envbuild.errors import MatrixError, Place, Problem
from envbuild.parsing.text import Text, located, place_of, read_text

MAX_DEPTH = 32
MAX_VALUES = 250_000

# The C parser is faster, but not every PyYAML build has it.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = {"", "~", "null", "Null", "NULL"}


def read_document(path: Path, problems: list[Problem]) -> Any:
    return parse_document(read_text(path), str(path), problems)


def parse_document(text: str, file: str, problems: list[Problem]) -> Any:
    """Parse a YAML document.

    Problems that leave the rest of it readable are appended to `problems`. Any other raises a MatrixError.
    """
    try:
        return _Reader(_normalize_whitespace(text), file, problems).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = Place(file, mark.line + 1 if mark else 1)
        cause = f"not valid YAML: {error.problem}"
        way_out = "Indent with spaces, not tabs, and quote values that hold ': ' or start with a symbol."
        if "nesting depth" in cause:  # The parser looks ahead, and may meet its own limit first.
            cause, way_out = f"nesting is over the limit of {MAX_DEPTH} levels", "Flatten it."
    except yaml.reader.ReaderError as error:
        place = Place(file, text.encode()[: error.position].count(b"\n") + 1)
        cause, way_out = "there is a control character here", "Remove it, and save the file as UTF-8."
    raise MatrixError([*problems, Problem(place, cause, way_out)])


def _normalize_whitespace(text: str) -> str:
    """Replace the tabs and non-ASCII spaces in indentation with ordinary spaces.

    YAML accepts only the space there, but pasted text has no-break spaces and some editors indent with tabs.
    """
    if not text.isascii():
        text = re.sub(
            r"(?m)^[ \t\xa0\u3000]*(?:-[ \xa0]+)*(?:[\w{}.-]+:[ \xa0\u3000]+)?", _to_ascii_spaces, text
        )
    return "".join(map(_expand_tabs, re.split(r"(?m)^(?=[^\s#-])", text))) if "\n\t" in text else text


def _expand_tabs(section: str) -> str:
    """Replace leading tabs with spaces in one top-level section.

    A section that is also indented with spaces is left alone: its meaning would depend on the tab width.
    """
    if re.search(r"(?m)^\t* +[^\s#]", section):
        return section
    return re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), section)


def _to_ascii_spaces(found: re.Match[str]) -> str:
    return re.sub("[\xa0\u3000]", " ", found[0])


class _Reader:
    """Builds values from parser events, so that the size and depth limits apply before anything is built."""

    def __init__(self, text: str, file: str, problems: list[Problem]) -> None:
        self._events = yaml.parse(text, Loader=_Loader)
        self._file = file
        self._problems = problems
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._deepest = 0
        self._values = 0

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
        if self._values > MAX_VALUES:
            cause = f"with its aliases expanded, the file is over the limit of {MAX_VALUES:,} values"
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
            value, size, height = self._anchors[event.anchor]
            self._check_depth(event, depth + height)
            self._count_values(event, size)
            return value
        before, deepest, self._deepest = self._values, self._deepest, depth
        self._check_depth(event, depth)
        self._count_values(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in _NULLS
            value = None if is_null else located(event.value, self._place(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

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
                merged += value if isinstance(value, list) else [value]
                if not all(isinstance(source, dict) for source in merged):
                    raise self._fatal(event, "'<<' takes mappings", "Point it at a mapping's anchor.")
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
