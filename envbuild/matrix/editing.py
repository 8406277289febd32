"""Edit a matrix as text, so that its comments and its layout stay as they are."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import yaml

from envbuild.base.parsing.document import Loader
from envbuild.net.urls import redact

_WIDTH = 110
_PLAIN = re.compile(r"(?!(?i:null)\Z)(-e )?[\w./][\w./*=<>!~,+@\[\]-]*", re.ASCII)

Value = str | Sequence[str] | Mapping[str, str]
KeyPath = Sequence[str]


def as_yaml(value: Value, *, in_flow: bool = False) -> str:
    """Return a value as one line of YAML. Text is quoted unless it is plainly safe."""
    if isinstance(value, str):
        is_plain = _PLAIN.fullmatch(value) and not (in_flow and set(value) & set(",[]"))
        return value if is_plain else "".join(map(_escaped, json.dumps(value, ensure_ascii=False)))
    if isinstance(value, Mapping):
        pairs = (f"{as_yaml(key, in_flow=True)}: {as_yaml(one, in_flow=True)}" for key, one in value.items())
        return "{" + ", ".join(pairs) + "}"
    return "[" + ", ".join(as_yaml(one, in_flow=True) for one in value) + "]"


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"


def comment_lines(text: str, indent: int, width: int = _WIDTH) -> list[str]:
    """Return text as YAML comments, with no credentials and nothing that could end a comment."""
    words = "".join(one if one.isprintable() else " " for one in redact(text))
    lead = " " * indent + "# "
    return textwrap.wrap(
        words,
        width,
        initial_indent=lead,
        subsequent_indent=lead,
        break_long_words=False,
        break_on_hyphens=False,
    )


@dataclass(frozen=True)
class MatrixText:
    """The text of a matrix. Each edit returns a new one, with `why` as a comment above what changed.

    A path is the keys that lead to a value, such as ("environments", "main", "pip").
    """

    text: str

    def has(self, path: KeyPath) -> bool:
        return self._entry(path) is not None

    def values(self, path: KeyPath) -> list[str]:
        """Return the text, or the texts of the list, at a path."""
        entry = self._entry(path)
        nodes = [] if not entry else entry[1].value if isinstance(entry[1], yaml.SequenceNode) else [entry[1]]
        return [node.value for node in nodes if isinstance(node, yaml.ScalarNode) and node.value]

    def keys(self, path: KeyPath) -> list[str]:
        """Return the keys of the mapping at a path."""
        entry = self._entry(path)
        return (
            [key.value for key, _ in entry[1].value]
            if entry and isinstance(entry[1], yaml.MappingNode)
            else []
        )

    def set(self, path: KeyPath, value: Value, why: str) -> "MatrixText":
        """Give a key a value, in place of any that it has."""
        edited = self._as_block(path[:-1])
        line = f"{as_yaml(path[-1])}: {as_yaml(value)}"
        if not (entry := edited._entry(path)):
            return edited._append(path[:-1], line, why)
        start, indent = entry[0].start_mark.line, entry[0].start_mark.column
        lines = [*edited._comments(*entry), *comment_lines(why, indent), " " * indent + line]
        return edited._splice(start, _end(entry[1]), lines)

    def add(self, path: KeyPath, values: Sequence[str], why: str) -> "MatrixText":
        """Append items to a list."""
        lines = "\n".join(f"- {as_yaml(value)}" for value in values)
        return self._as_block(path, is_list=True)._append(path, lines, why)

    def remove(self, path: KeyPath, matches: Callable[[str], bool]) -> "MatrixText":
        """Take items out of a list. Their comments stay, as the record of what was tried."""
        if not any(map(matches, self.values(path))):
            return self
        edited = self._as_block(path, is_list=True)
        for node in reversed(edited._node(path).value):
            if isinstance(node, yaml.ScalarNode) and matches(node.value):
                edited = edited._splice(node.start_mark.line, _end(node), edited._comments(node))
        return edited

    def unset(self, path: KeyPath) -> "MatrixText":
        """Take a key out, with its value."""
        edited = self._as_block(path[:-1])
        entry = edited._entry(path)
        if not entry:
            return self
        return edited._splice(entry[0].start_mark.line, _end(entry[1]), edited._comments(*entry))

    def with_notes(self, path: KeyPath, start: str, texts: Sequence[str]) -> "MatrixText":
        """Replace the comments that begin with some words by one line for each text, above a key."""
        edited = MatrixText(re.sub(rf"(?m)^ *# {re.escape(start)}.*\n", "", self.text))
        for text in texts:
            edited = edited.note(path, start + text, width=len(start + text) + _WIDTH)
        return edited

    @property
    def has_aliases(self) -> bool:
        """Whether a value is written in one place and used in another, which no edit here allows for."""
        return any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(self.text, Loader))

    def note(self, path: KeyPath, text: str, width: int = _WIDTH) -> "MatrixText":
        """Add a comment above a key."""
        edited = self._as_block(path[:-1])
        entry = edited._entry(path)
        line, indent = (entry[0].start_mark.line, entry[0].start_mark.column) if entry else (0, 0)
        return edited._splice(line, line, comment_lines(text, indent, width))

    @cached_property
    def _root(self) -> yaml.Node:
        root: yaml.Node | None = yaml.compose(self.text, Loader)
        assert root
        return root

    def _comments(self, *nodes: yaml.Node) -> list[str]:
        """Return the comments on the lines of some neighbouring nodes, as lines that can take their place."""
        lines = self.text.split("\n")
        first, last = nodes[0].start_mark.line, _end(nodes[-1])
        position = sum(len(line) + 1 for line in lines[:first])
        end = position + sum(len(line) + 1 for line in lines[first:last])
        gaps = []
        for scalar in _scalars(nodes):
            gaps.append(self.text[position : scalar.start_mark.index])
            position = scalar.end_mark.index
        indent = " " * (len(lines[first]) - len(lines[first].lstrip(" ")))
        return [indent + one for one in re.findall("#.*", "\n".join([*gaps, self.text[position:end]]))]

    def _entry(self, path: KeyPath) -> tuple[yaml.Node, yaml.Node] | None:
        """Return the last key of a path and its value."""
        entry = (self._root, self._root)
        for key in path:
            pairs = entry[1].value if isinstance(entry[1], yaml.MappingNode) else []
            if not (found := [pair for pair in pairs if pair[0].value == key]):
                return None
            entry = found[0]
        return entry

    def _node(self, path: KeyPath) -> yaml.Node:
        entry = self._entry(path)
        assert entry
        return entry[1]

    def _splice(self, start: int, end: int, new: Sequence[str]) -> "MatrixText":
        lines = self.text.removesuffix("\n").split("\n")
        return MatrixText("\n".join([*lines[:start], *new, *lines[end:]]) + "\n")

    def _append(self, path: KeyPath, text: str, why: str) -> "MatrixText":
        """Add lines at the end of a list or mapping that is written as a block."""
        entry = self._entry(path)
        assert entry
        key, node = entry
        lines = self.text.removesuffix("\n").split("\n")
        if isinstance(node, yaml.ScalarNode):
            indent, end = key.start_mark.column + 2, key.start_mark.line + 1
        else:
            first = node.value[0][0] if isinstance(node, yaml.MappingNode) else node.value[0]
            indent, end = len(re.split(r"\S", lines[first.start_mark.line])[0]), _end(node)
        while end < len(lines) and path and lines[end].startswith(" " * indent + "#"):
            end += 1
        return self._splice(end, end, [*comment_lines(why, indent), textwrap.indent(text, " " * indent)])

    def _as_block(self, path: KeyPath, *, is_list: bool = False) -> "MatrixText":
        """Return the text with the path present, and with its value on lines of its own or else empty."""
        edited = self._as_block(path[:-1]) if path else self
        if not (entry := edited._entry(path)):
            return edited._append(path[:-1], f"{as_yaml(path[-1])}:", "")
        key, node = entry
        is_empty = isinstance(node, yaml.ScalarNode) and node.value in ("", "~", "null")
        if (isinstance(node, yaml.CollectionNode) and not node.flow_style) or (is_empty and not node.value):
            return edited
        text = edited.text
        start, end = node.start_mark.index, node.end_mark.index
        parts = [] if is_empty else node.value if isinstance(node, yaml.CollectionNode) else [node]
        lead, lines, position = "\n" + " " * (key.start_mark.column + 2 if path else 0), [], start
        for part in parts:
            first, last = part if isinstance(part, tuple) else (part, part)
            lines += re.findall("#.*", text[position : first.start_mark.index])
            position = last.end_mark.index
            written = text[first.start_mark.index : position]
            lines.append(
                "- " + written
                if is_list
                else written + ":" * (first is last or first.end_mark.index == position)
            )
        rest, _, after = text[end:].partition("\n")
        lines += re.findall("#.*", text[position:end])
        head = text[:start].rstrip(" ") + (f"  {rest.strip()}" if rest.strip() else "")
        return MatrixText(head + "".join(lead + line for line in lines) + "\n" + after)


def _scalars(nodes: Iterable[yaml.Node]) -> Iterator[yaml.Node]:
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            yield from _scalars(part for pair in node.value for part in pair)
        else:
            yield from _scalars(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _end(node: yaml.Node) -> int:
    """Return the first line after a node. A block's own end mark lies past the comments below it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.line) + bool(node.end_mark.column)
