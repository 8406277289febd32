"""Find where each value of a YAML document is written, in a text that has its own line endings and tabs."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import yaml

from envbuild.base.parsing.document import Loader, for_parser
from envbuild.base.parsing.spaces import ODD_SPACES

SPACE = f"[ \t{ODD_SPACES}]"
NEWLINE = re.compile(r"\r\n?|\n")
_SPACES = re.compile(f"{SPACE}*")
_COLON = re.compile(f"{SPACE}*:")


class Kind(Enum):
    SCALAR = auto()
    ALIAS = auto()
    LIST = auto()
    MAPPING = auto()
    PAIR = auto()


@dataclass(frozen=True)
class Node:
    """A value, or a key with its value, and the offsets of its first character and past its last."""

    kind: Kind
    start: int
    end: int
    children: tuple["Node", ...] = ()
    """A list's items, a mapping's pairs, or a pair's key and value."""
    text: str = ""
    """The value of a scalar."""
    anchor: str = ""
    is_flow: bool = False
    """Whether it is a list or a mapping in brackets."""

    def pair(self, key: str) -> "Node | None":
        """Return a mapping's own pair for a key. Those that `<<` brings in do not count."""
        pairs = self.children if self.kind is Kind.MAPPING else ()
        return next((one for one in pairs if one.children[0].text == key), None)


def read_layout(written: str, decoded: str) -> Node:
    """Return the root of a valid document whose root is a mapping, with offsets in `written`.

    `decoded` is the same file as `decode_text` returns it.
    """
    return next(one for one in _Layout(written, for_parser(decoded)).roots() if one.kind is Kind.MAPPING)


def indent_at(text: str, line_start: int) -> str:
    found = _SPACES.match(text, line_start)
    assert found
    return found[0]


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in NEWLINE.finditer(text))]


class _Layout:
    """Builds nodes from the parser's events. PyYAML's own nodes do not show where an alias is."""

    def __init__(self, written: str, parsed: str) -> None:
        self._written, self._written_lines = written, _line_starts(written)
        self._parsed, self._parsed_lines = parsed, _line_starts(parsed)
        self._events = yaml.parse(parsed, Loader)

    def roots(self) -> Iterator[Node]:
        return (self._node(event) for event in self._events if isinstance(event, yaml.NodeEvent))

    def _offset(self, mark: Any) -> int:
        line = min(bisect_right(self._parsed_lines, mark.index), len(self._written_lines)) - 1
        parsed, written = self._parsed_lines[line], self._written_lines[line]
        widened = len(indent_at(self._parsed, parsed)) - len(indent_at(self._written, written))
        return written + max(int(mark.index) - parsed - widened, 0)

    def _node(self, event: Any) -> Node:
        start, end, anchor = self._offset(event.start_mark), self._offset(event.end_mark), event.anchor or ""
        if isinstance(event, yaml.AliasEvent):
            return Node(Kind.ALIAS, start, end, anchor=anchor)
        if isinstance(event, yaml.ScalarEvent):
            if event.style in ("|", ">"):
                end = start + len(self._written[start:end].rstrip())
            return Node(Kind.SCALAR, start, end, text=event.value, anchor=anchor)
        children = []
        while not isinstance(last := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(last))
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        if is_mapping:
            children = list(map(self._pair, children[::2], children[1::2]))
        # The parser ends a block only at the next value, past any comments.
        end = self._offset(last.end_mark) if event.flow_style else children[-1].end
        kind = Kind.MAPPING if is_mapping else Kind.LIST
        return Node(kind, start, end, tuple(children), anchor=anchor, is_flow=bool(event.flow_style))

    def _pair(self, key: Node, value: Node) -> Node:
        if value.start == value.end:
            # The C parser and the Python one put an empty value in different places.
            colon = _COLON.match(self._written, key.end)
            end = colon.end() if colon else key.end
            value = Node(Kind.SCALAR, end, end)
        return Node(Kind.PAIR, key.start, value.end, (key, value))
