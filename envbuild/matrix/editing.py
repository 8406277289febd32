"""Edit a matrix file, and leave every other byte as it is: its comments, layout, encoding and line ends."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from envbuild.base.parsing.document import Loader, for_parser, parse_document
from envbuild.base.parsing.text import decode_text
from envbuild.errors import InputError, MatrixError, Problem
from envbuild.matrix.layout import NEWLINE, SPACE, Kind, Node, Splicer, UnusualLayoutError, read_layout
from envbuild.net.urls import redact

_WIDTH = 110
_PLAIN = re.compile(r"(?!(?i:null)\Z)(-e )?[\w./][\w./*=<>!~,+@\[\]-]*", re.ASCII)
_BY_HAND = "Make this change in an editor, and then run `envbuild lock`."

Value = str | Sequence[str] | Mapping[str, str | None] | None
KeyPath = tuple[str, ...]
"""The keys that lead to a value, such as ("environments", "main", "pip")."""


def as_yaml(value: Value, *, in_flow: bool = False) -> str:
    """Return a value as one line of YAML. Text is quoted unless it is plainly safe."""
    if value is None:
        return "null"
    if isinstance(value, str):
        if _PLAIN.fullmatch(value) and not (in_flow and set(value) & set(",[]")):
            return value
        return "".join(map(_escaped, json.dumps(value, ensure_ascii=False)))
    if isinstance(value, Mapping):
        pairs = (f"{as_yaml(key, in_flow=True)}: {as_yaml(one, in_flow=True)}" for key, one in value.items())
        return "{" + ", ".join(pairs) + "}"
    return "[" + ", ".join(as_yaml(one, in_flow=True) for one in value) + "]"


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"


@dataclass(frozen=True)
class MatrixText:
    """The bytes of a matrix file that is valid YAML. A list in it may be absent, empty or a single value.

    Each edit returns a new one. It raises InputError unless the new bytes parse to the old document with
    only that change and have all its comments, so an edit can never reach another value through an alias.
    """

    file: Path
    data: bytes

    @cached_property
    def text(self) -> str:
        return decode_text(self.data, self.file)

    def has(self, path: KeyPath) -> bool:
        return path[-1] in self.keys(path[:-1])

    def keys(self, path: KeyPath) -> list[str]:
        value = self._value(path)
        return list(map(str, value)) if isinstance(value, dict) else []

    def values(self, path: KeyPath) -> list[str]:
        """Return the texts of a list. The edits of a list take an index in this one."""
        return [str(item) for item in _as_list(self._value(path)) if isinstance(item, str)]

    def require_editable(self) -> None:
        """Raise InputError at once if the file's encoding or its aliases could make a later edit fail."""
        _ = self._splicer
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(for_parser(self.text), Loader)):
            raise InputError(
                f"{self.file} has YAML aliases, so it cannot be edited", "Name a new file with -m."
            )

    def append(self, path: KeyPath, value: str) -> "MatrixText":
        return self._first_sound(self._appended(path, value), path, [*self.values(path), value])

    def replace(self, path: KeyPath, index: int, value: str) -> "MatrixText":
        items, item = self.values(path), self._item(path, index)
        items[index] = value
        written = self._quoted(value, item, in_flow=self._is_in_flow(path))
        return self._first_sound([self._overwrite(item, written)], path, items)

    def remove(self, path: KeyPath, index: int, *, keys_to_keep: int) -> "MatrixText":
        """Take an item out of a list. The keys after the first `keys_to_keep` go too if that empties them."""
        items = self.values(path)
        del items[index]
        return self._first_sound(self._removed(path, index, keys_to_keep), path, items)

    def set(self, path: KeyPath, value: str | Mapping[str, str | None]) -> "MatrixText":
        """Give a key a value, in place of any that it has."""
        pairs = self._pairs(path)
        if len(pairs) < len(path):
            return self._first_sound(self._with_keys(path, value), path, value)
        (key, old), splicer = pairs[-1].children, self._splicer
        written = as_yaml(value, in_flow=self._is_in_flow(path[:-1]))
        edited = Splicer(splicer.replace(key.end, old.end, f": {written}"))
        text = edited.add_lines_above(key.start, splicer.comments(key.end, old.end, old))
        return self._first_sound([text], path, value)

    def as_mapping(self, path: KeyPath) -> "MatrixText":
        """Write a list of names as a mapping whose values are empty. Any other value stays as it is."""
        names = self.values(path)
        if not names or names != _items(self._value(path)):
            return self
        return self.set(path, dict.fromkeys(names))

    def unset(self, path: KeyPath) -> "MatrixText":
        """Take a key out, with its value."""
        if not self.has(path):
            return self
        edited = self._as_blocks(path[:-1])
        text = edited._splicer.remove(edited._nodes(path)[-2], edited._pairs(path)[-1])
        return edited._first_sound([text], path, None)

    def note(self, path: KeyPath, text: str, *, index: int | None = None, wrap: bool = True) -> "MatrixText":
        """Give a key, or the item of its list with an index, a line of its own, with a comment above it.

        The comment has no credentials, and nothing that could end it. An empty text gives none.
        """
        if index is None:
            edited = self._as_blocks(path[:-1])
            # An entry that is only inherited is not written here.
            start = (edited._pairs(path) or edited._root.children[:1])[-1].start
        else:
            edited = self._as_blocks(path)
            start = edited._splicer.dash(edited._item(path, index)).start()
        lines = textwrap.wrap(
            "".join(one if one.isprintable() else " " for one in redact(text)),
            _WIDTH - len(edited._splicer.indent(start)) if wrap else sys.maxsize,
            initial_indent="# ",
            subsequent_indent="# ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        return edited._with_comments(edited._splicer.add_lines_above(start, lines))

    def without_notes(self, start: str) -> "MatrixText":
        """Take out the lines of comment that begin with some words."""
        line = rf"(?<![^\r\n]){SPACE}*# {re.escape(start)}[^\r\n]*(?:{NEWLINE.pattern})"
        return self._with_comments(re.sub(line, "", self._splicer.text))

    def _appended(self, path: KeyPath, value: str) -> Iterator[str]:
        """Yield texts that have the value too, the best first.

        An absent key gets a block, empty brackets stay, and an empty key gets a single value unless it has
        comments under it. `_removed` can thus tell which of them to go back to.
        """
        pairs, node, is_in_flow = self._pairs(path), self._nodes(path)[-1], self._is_in_flow(path)
        if len(pairs) < len(path):
            yield from self._with_keys(path, [value])
        elif node.kind is Kind.LIST:
            written = self._quoted(value, node.children[-1] if node.children else None, in_flow=is_in_flow)
            if node.is_flow:
                yield self._splicer.append_in_brackets(node, written)
            else:
                yield self._splicer.append_line(pairs[-1], written)
        elif items := self.values(path):
            both = (self._quoted(one, node, in_flow=True) for one in (*items, value))
            yield self._overwrite(node, f"[{', '.join(both)}]")
        else:
            if not is_in_flow and self._splicer.has_comments_under(pairs[-1]):
                indent = self._splicer.indent(pairs[-1].start) + self._indent_step(path)
                yield self._splicer.add_lines(pairs[-1], indent, [f"- {as_yaml(value)}"])
            yield self._overwrite(node, as_yaml(value, in_flow=is_in_flow))

    def _with_keys(self, path: KeyPath, value: Value) -> Iterator[str]:
        """Yield texts that have the keys of a path that are not written yet, with a value."""
        pairs, node, splicer = self._pairs(path), self._nodes(path)[-1], self._splicer
        *parents, last = path[len(pairs) :]
        if self._is_in_flow(path) or node.text:
            pair = f"{as_yaml(last, in_flow=True)}: {as_yaml(value, in_flow=True)}"
            for key in reversed(parents):
                pair = f"{as_yaml(key, in_flow=True)}: {{{pair}}}"
            if node.is_flow:
                yield splicer.append_in_brackets(node, pair)
            else:
                yield self._overwrite(node, f"{{{pair}}}")
            return
        words = [f"{as_yaml(key)}:" for key in (*parents, last)]
        if isinstance(value, list):
            words.append(f"- {as_yaml(value[0])}")
        else:
            words[-1] += f" {as_yaml(value)}"
        step = self._indent_step(path)
        lines = [step * depth + word for depth, word in enumerate(words)]
        if not node.children:
            yield splicer.add_lines(pairs[-1], splicer.indent(node.start) + step, lines)
            return
        sibling = node.children[-1]
        yield splicer.add_lines(sibling, splicer.indent(sibling.start), lines)
        # A line after a block scalar may change how that scalar ends.
        yield splicer.add_lines_above(sibling.start, lines)

    def _removed(self, path: KeyPath, index: int, keys_to_keep: int) -> Iterator[str]:
        """Yield texts that lack an item: first without the keys that are left empty, and then with them."""
        nodes, item, splicer = self._nodes(path), self._item(path, index), self._splicer
        node = nodes[-1]
        if item == node:
            yield self._overwrite(item, "")
            return
        is_left_empty = len(node.children) == 1 and (not node.is_flow or nodes[-2].is_flow)
        if is_left_empty and keys_to_keep < len(path):
            depth = len(path) - 1
            while depth > keys_to_keep and len(nodes[depth].children) == 1:
                depth -= 1
            pair = self._pairs(path)[depth]
            end = pair.end if node.is_flow else splicer.line_end(pair.end)
            around = splicer.text[pair.start : item.start] + splicer.text[item.end : end]
            # A comment or an anchor keeps its key.
            if "#" not in around and "&" not in around:
                yield splicer.remove(nodes[depth], pair)
        yield splicer.remove(node, item)

    def _as_blocks(self, path: KeyPath) -> "MatrixText":
        """Return the matrix with the value at a path, and those around it, written as blocks."""
        edited = self._as_blocks(path[:-1]) if path else self
        pairs, node = edited._pairs(path), edited._nodes(path)[-1]
        is_single_item = node.kind is Kind.SCALAR and edited.values(path)
        if len(pairs) < len(path) or not (is_single_item or (node.is_flow and node.children)):
            return edited
        indent = edited._splicer.indent(pairs[-1].start) + edited._indent_step(path) if pairs else ""
        return edited._first_sound([edited._splicer.as_block(node, indent)], path, edited._value(path))

    def _overwrite(self, node: Node, written: str) -> str:
        text, start = self._splicer.text, node.start
        if node.anchor and node.kind is Kind.SCALAR:
            written = f"&{node.anchor} {written}".rstrip()
        if start == node.end:
            written = (" " if text[start - 1] == ":" else ": ") + written
        elif not written and text[start - 2 : start] == ": " and not text.startswith((",", "}"), node.end):
            start -= 1
        return self._splicer.replace(start, node.end, written)

    def _quoted(self, value: str, like: Node | None, *, in_flow: bool) -> str:
        """Return a value as YAML, in the same quotes as another if it needs no escapes in them."""
        quote = self._splicer.text[like.start : like.start + 1] if like else ""
        if quote in ("'", '"') and value.isprintable() and quote not in value and "\\" not in value:
            return quote + value + quote
        return as_yaml(value, in_flow=in_flow)

    def _indent_step(self, path: KeyPath) -> str:
        """Return the indentation that the innermost block on a path adds to its parent's."""
        blocks = [one for one in self._nodes(path) if one.kind is Kind.MAPPING and not one.is_flow]
        indents = [self._splicer.indent(one.children[0].start) for one in blocks]
        return indents[-1].removeprefix(indents[-2]) if len(indents) > 1 else "  "

    def _first_sound(self, texts: Iterable[str], path: KeyPath, value: Any) -> "MatrixText":
        """Return the first of the texts that has a value at a path, and in which nothing else has changed."""
        with suppress(UnusualLayoutError):
            for text in texts:
                edited = replace(self, data=self._encode(text))
                with suppress(MatrixError):
                    has_value = _items(edited._value(path)) == _items(value)
                    if has_value and edited._rest(path) == self._rest(path):
                        return edited
        nodes = self._nodes(path)
        for node in (*nodes, *nodes[-1].children):
            if node.anchor:
                raise self._shared(path, f"the anchor &{node.anchor}")
        subject = f"'{'.'.join(path)}' in {self.file}" if path else self.file
        raise InputError(f"envbuild cannot safely edit {subject} as it is written", _BY_HAND)

    def _with_comments(self, text: str) -> "MatrixText":
        """Return the matrix with a new text if that differs only in its comments, or else as it is."""
        edited = replace(self, data=self._encode(text))
        with suppress(MatrixError):
            if edited._document == self._document:
                return edited
        return self

    def _rest(self, path: KeyPath) -> tuple[Any, int]:
        """Return what no edit may change: the document without a path, and the number of comment signs."""
        return _without(self._document, path), self.text.count("#") - repr(self._value(path)).count("#")

    def _shared(self, path: KeyPath, means: str) -> InputError:
        return InputError(
            f"'{'.'.join(path)}' in {self.file} is shared through {means}, "
            "so an edit could change other environments",
            f"{_BY_HAND} Or share the packages through 'defaults' or 'extends'.",
        )

    def _encode(self, text: str) -> bytes:
        return text.encode(json.detect_encoding(self.data), "surrogateescape")

    @cached_property
    def _splicer(self) -> Splicer:
        # surrogateescape carries the bytes of a comment that is in another encoding.
        with suppress(UnicodeError):
            written = self.data.decode(json.detect_encoding(self.data), "surrogateescape")
            if self._encode(written) == self.data:
                return Splicer(written)
        raise InputError(f"an edit cannot keep the encoding of {self.file}", "Save the file as UTF-8.")

    @cached_property
    def _document(self) -> Any:
        problems: list[Problem] = []
        document = parse_document(self.text, str(self.file), problems)
        if problems:
            raise MatrixError(problems)
        return document

    def _value(self, path: KeyPath) -> Any:
        value = self._document
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @cached_property
    def _root(self) -> Node:
        return read_layout(self._splicer.text, self.text)

    def _pairs(self, path: KeyPath) -> list[Node]:
        """Return each key of a path with its value, for as far as they are written."""
        pairs, node = [], self._root
        for depth, key in enumerate(path):
            if not (pair := node.pair(key)):
                if node.pair("<<") and self.has(path[: depth + 1]):
                    raise self._shared(path, "'<<'")
                break
            pairs.append(pair)
            node = pair.children[1]
            if node.kind is Kind.ALIAS:
                raise self._shared(path, f"the alias *{node.anchor}")
        return pairs

    def _nodes(self, path: KeyPath) -> list[Node]:
        """Return the root, and the value of each key of a path for as far as they are written."""
        return [self._root, *(pair.children[1] for pair in self._pairs(path))]

    def _is_in_flow(self, path: KeyPath) -> bool:
        return any(node.is_flow for node in self._nodes(path))

    def _item(self, path: KeyPath, index: int) -> Node:
        node = self._nodes(path)[-1]
        written = node.children if node.kind is Kind.LIST else (node,)
        items = zip(written, _as_list(self._value(path)), strict=True)
        return [one for one, value in items if isinstance(value, str)][index]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _items(value: Any) -> list[Any]:
    """Return a value in a form that does not show how a list is written."""
    return [item for item in _as_list(value) if item is not None]


def _without(value: Any, path: KeyPath) -> Any:
    """Return a document without the value at a path, and without the keys that this leaves empty."""
    if not path:
        return None
    if not isinstance(value, dict | None):
        return value
    rest = dict(value or {})
    if inner := _without(rest.pop(path[0], None), path[1:]):
        rest[path[0]] = inner
    return rest
