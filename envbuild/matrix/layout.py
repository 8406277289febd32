"""Find where each value of a YAML text is written, and splice in new text in the layout of its neighbours."""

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
_COMMENT = r"#[^\r\n]*"
_GAP = re.compile(rf"(?:\s|{_COMMENT})*")
_REST_OF_LINE = re.compile(rf"{SPACE}*,?{SPACE}*({_COMMENT})?(?=[\r\n]|\Z)")
_COMMENT_LINE = re.compile(rf"(?:{NEWLINE.pattern})({SPACE}*){_COMMENT}")
_DASH = re.compile(rf"{SPACE}*-(?:{SPACE}+|(?=[\r\n]|\Z))")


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

    def scalars(self) -> Iterator["Node"]:
        if self.kind is Kind.SCALAR:
            yield self
        for child in self.children:
            yield from child.scalars()


def read_layout(written: str, decoded: str) -> Node:
    """Return the root of a valid document whose root is a mapping, with offsets in `written`.

    `decoded` is the same file as `decode_text` returns it.
    """
    return next(one for one in _NodeReader(written, for_parser(decoded)).roots() if one.kind is Kind.MAPPING)


def _indent_at(text: str, line_start: int) -> str:
    found = _SPACES.match(text, line_start)
    assert found
    return found[0]


def _line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in NEWLINE.finditer(text))]


class _NodeReader:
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
        widened = len(_indent_at(self._parsed, parsed)) - len(_indent_at(self._written, written))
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


class UnusualLayoutError(Exception):
    """The text is valid YAML, but is written in a way that no edit here allows for."""


@dataclass(frozen=True)
class Splicer:
    """A YAML text, as it is in its file. Each method takes nodes of that text, and returns a new text."""

    text: str

    def replace(self, start: int, end: int, new: str) -> str:
        """Replace a range. Each \\n in `new` becomes the line ending that is in use there."""
        ending = NEWLINE.search(self.text, start) or NEWLINE.search(self.text)
        return self.text[:start] + new.replace("\n", ending[0] if ending else "\n") + self.text[end:]

    def indent(self, offset: int) -> str:
        """Return the indentation of the line that an offset is in."""
        return _indent_at(self.text, self._line_start(offset))

    def add_lines(self, after: Node, indent: str, lines: list[str]) -> str:
        """Add lines below a pair, and below the comments that are indented under its key."""
        end = self._end_with_comments(after)
        return self.replace(end, end, "".join(f"\n{indent}{line}" for line in lines))

    def has_comments_under(self, pair: Node) -> bool:
        return self._end_with_comments(pair) > self.line_end(pair.end)

    def add_lines_above(self, offset: int, lines: list[str]) -> str:
        start = self._line_start(offset)
        return self.replace(start, start, "".join(f"{self.indent(offset)}{line}\n" for line in lines))

    def comments(self, start: int, end: int, node: Node) -> list[str]:
        """Return the comments in a range that holds one node."""
        found = []
        for scalar in node.scalars():
            found += re.findall(_COMMENT, self.text[start : scalar.start])
            start = scalar.end
        return found + re.findall(_COMMENT, self.text[start:end])

    def as_block(self, node: Node, indent: str) -> str:
        """Give each part of a list or mapping in brackets a line of its own. A scalar becomes a list."""
        end = self.line_end(node.end)
        # The first line is the rest of the one that the node starts in.
        lines, position = [self.text[node.end : end].rstrip()], node.start

        def keep_comments(gap: str) -> None:
            same_line, *later = NEWLINE.split(gap)
            lines[-1] += "".join(f"  {comment}" for comment in re.findall(_COMMENT, same_line))
            lines.extend(re.findall(_COMMENT, "\n".join(later)))

        for child in node.children or (node,):
            keep_comments(self.text[position : child.start])
            if child.kind is Kind.PAIR:
                key, value = child.children
                lines.extend(re.findall(_COMMENT, self.text[key.end : value.start]))
                lines.append(f"{self._source(key)}: {self._source(value)}".rstrip())
            else:
                lines.append(f"- {self._source(child)}")
            position = child.end
        keep_comments(self.text[position : node.end])
        if self._starts_line(node):
            block = "\n".join(indent + line.strip() for line in lines if line)
            return self.replace(self._line_start(node.start), end, block)
        return self.replace(len(self.text[: node.start].rstrip()), end, f"\n{indent}".join(lines))

    def append_line(self, pair: Node, written: str) -> str:
        """Add an item to the end of a key's list that is written as a block."""
        dash = self.dash(pair.children[1].children[-1])
        indent = self.indent(dash.start())
        return self.add_lines(pair, indent, [dash[0].removeprefix(indent).ljust(2) + written])

    def append_in_brackets(self, parent: Node, written: str) -> str:
        """Add an item to the end of a list in brackets, or a pair to the end of such a mapping."""
        if not parent.children:
            inside = self.text.index("[" if parent.kind is Kind.LIST else "{", parent.start) + 1
            return self.replace(inside, inside, written)
        last = parent.children[-1]
        if not self._starts_line(last):
            return self.replace(last.end, last.end, f", {written}")
        line = f"\n{self.indent(last.start)}{written}"
        if not (rest := _REST_OF_LINE.match(self.text, last.end)):
            return self.replace(last.end, last.end, f",{line}")
        if self._comma_after(last) is not None:
            return self.replace(rest.end(), rest.end(), f"{line},")
        return self.replace(last.end, rest.end(), f",{rest[0]}{line}")

    def remove(self, parent: Node, child: Node) -> str:
        """Take an item out of a list, or a pair out of a mapping. The comments beside it stay."""
        if parent.is_flow:
            return self._remove_from_flow(parent, child)
        start = self.dash(child).start() if parent.kind is Kind.LIST else child.start
        return self._remove_lines(start, child)

    def _remove_from_flow(self, parent: Node, child: Node) -> str:
        index = parent.children.index(child)
        before = parent.children[index - 1] if index else None
        after = next(iter(parent.children[index + 1 :]), None)
        comma = self._comma_after(child)
        if self._starts_line(child) and _REST_OF_LINE.match(self.text, child.end):
            text = self._remove_lines(child.start, child)
            spare = self._comma_after(before) if before and comma is None else None
            return text if spare is None else text[:spare] + text[spare + 1 :]
        if after and not NEWLINE.search(self.text, child.end, after.start):
            return self.replace(child.start, after.start, "")
        if before and "#" not in self.text[before.end : child.start]:
            return self.replace(before.end, child.end, "")
        if comma is None:
            return self.replace(child.start, child.end, "")
        return self.replace(child.start, comma + 1, self.text[child.end : comma].replace("\r\n", "\n"))

    def _remove_lines(self, offset: int, node: Node) -> str:
        """Remove the lines from the one that `offset` is in to a node's last, apart from their comments."""
        start, end = self._line_start(offset), self.line_end(node.end)
        if comments := self.comments(start, end, node):
            return self.replace(start, end, "\n".join(self.indent(start) + one for one in comments))
        if not start:
            return self.text[end:].removeprefix("\r").removeprefix("\n")
        return self.text[:start].removesuffix("\n").removesuffix("\r") + self.text[end:]

    def _comma_after(self, node: Node) -> int | None:
        gap = _GAP.match(self.text, node.end)
        return gap.end() if gap and self.text.startswith(",", gap.end()) else None

    def dash(self, item: Node) -> re.Match[str]:
        """Return the indentation, the dash and the spaces that lead to an item of a block list."""
        start = self._line_start(item.start)
        while not (dash := _DASH.match(self.text, start)) and start:
            start = self._line_start(start - 1)
        if not dash:
            raise UnusualLayoutError
        return dash

    def _end_with_comments(self, pair: Node) -> int:
        end, depth = self.line_end(pair.end), len(self.indent(pair.start))
        while (comment := _COMMENT_LINE.match(self.text, end)) and len(comment[1]) > depth:
            end = comment.end()
        return end

    def _source(self, node: Node) -> str:
        return NEWLINE.sub("\n", self.text[node.start : node.end])

    def _starts_line(self, node: Node) -> bool:
        return not self.text[self._line_start(node.start) : node.start].strip()

    def _line_start(self, offset: int) -> int:
        return max(self.text.rfind(ending, 0, offset) for ending in "\r\n") + 1

    def line_end(self, offset: int) -> int:
        return found.start() if (found := NEWLINE.search(self.text, offset)) else len(self.text)
