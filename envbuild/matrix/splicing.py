"""Put one item into a YAML list or mapping, or take one out, in the layout of its neighbours."""

import re
from dataclasses import dataclass

from envbuild.base.parsing.layout import NEWLINE, SPACE, Kind, Node, indent_at

_COMMENT = r"#[^\r\n]*"
_GAP = re.compile(rf"(?:\s|{_COMMENT})*")
_REST_OF_LINE = re.compile(rf"{SPACE}*,?{SPACE}*({_COMMENT})?(?=[\r\n]|\Z)")
_COMMENT_LINE = re.compile(rf"(?:{NEWLINE.pattern})({SPACE}*){_COMMENT}")
_DASH = re.compile(rf"{SPACE}*-(?:{SPACE}+|(?=[\r\n]|\Z))")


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
        return indent_at(self.text, self._line_start(offset))

    def add_lines(self, offset: int, indent: str, lines: list[str]) -> str:
        """Add lines below the one that an offset is in, and below the deeper comments that follow it."""
        end = self.line_end(offset)
        while (comment := _COMMENT_LINE.match(self.text, end)) and len(comment[1]) > len(indent):
            end = comment.end()
        return self.replace(end, end, "".join(f"\n{indent}{line}" for line in lines))

    def add_lines_above(self, offset: int, lines: list[str]) -> str:
        start = self._line_start(offset)
        return self.replace(start, start, "".join(f"{self.indent(offset)}{line}\n" for line in lines))

    def append(self, parent: Node, written: str) -> str:
        """Add an item to the end of any list, or a pair to the end of a mapping in brackets."""
        if not parent.is_flow:
            dash = self._dash(parent.children[-1])
            indent = self.indent(dash.start())
            lead = dash[0].removeprefix(indent).ljust(2)
            return self.add_lines(parent.end, indent, [lead + written])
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
        start = self._dash(child).start() if parent.kind is Kind.LIST else child.start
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
        around = f"{self.text[start : node.start]}\n{self.text[node.end : end]}"
        if comments := re.findall(_COMMENT, around):
            return self.replace(start, end, "\n".join(self.indent(start) + one for one in comments))
        if not start:
            return self.text[end:].removeprefix("\r").removeprefix("\n")
        return self.text[:start].removesuffix("\n").removesuffix("\r") + self.text[end:]

    def _comma_after(self, node: Node) -> int | None:
        gap = _GAP.match(self.text, node.end)
        return gap.end() if gap and self.text.startswith(",", gap.end()) else None

    def _dash(self, item: Node) -> re.Match[str]:
        """Return the indentation, the dash and the spaces that lead to an item of a block list."""
        start = self._line_start(item.start)
        while not (dash := _DASH.match(self.text, start)) and start:
            start = self._line_start(start - 1)
        if not dash:
            raise UnusualLayoutError
        return dash

    def _starts_line(self, node: Node) -> bool:
        return not self.text[self._line_start(node.start) : node.start].strip()

    def _line_start(self, offset: int) -> int:
        return max(self.text.rfind(ending, 0, offset) for ending in "\r\n") + 1

    def line_end(self, offset: int) -> int:
        return found.start() if (found := NEWLINE.search(self.text, offset)) else len(self.text)
