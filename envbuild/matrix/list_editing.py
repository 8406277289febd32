"""Change one list in a matrix file, and leave every other byte as it is.

`editing.py` rewrites a draft as blocks, to make room for its comments. The edits here keep the user's layout.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from envbuild.base.parsing.document import parse_document
from envbuild.base.parsing.layout import Kind, Node, read_layout
from envbuild.base.parsing.text import decode_text
from envbuild.errors import InputError, MatrixError, Problem
from envbuild.matrix.editing import as_yaml
from envbuild.matrix.splicing import Splicer, UnusualLayoutError

_BY_HAND = "Make this change in an editor, and then run `envbuild lock`."


@dataclass(frozen=True)
class MatrixList:
    """The list that some keys lead to in a valid matrix. It may be absent, empty or a single value.

    Each edit returns a new one. It raises InputError unless the new bytes parse to the old document with
    only that change, so an edit can never reach another value through an alias.
    """

    file: Path
    data: bytes
    keys: tuple[str, ...]
    kept: int
    """How many of the keys must stay when nothing is left under them."""

    @cached_property
    def text(self) -> str:
        return decode_text(self.data, self.file)

    @property
    def items(self) -> list[str]:
        return [item for item in self._slots if item is not None]

    def append(self, value: str) -> "MatrixList":
        return self._first_sound(self._appended(value), [*self.items, value])

    def replace(self, index: int, value: str) -> "MatrixList":
        """Put a value in the place of one of `items`."""
        items = self.items
        return self._first_sound(self._replaced(index, value), [*items[:index], value, *items[index + 1 :]])

    def remove(self, index: int) -> "MatrixList":
        items = self.items
        return self._first_sound(self._removed(index), [*items[:index], *items[index + 1 :]])

    def _appended(self, value: str) -> Iterator[str]:
        """Yield texts that have the value too, the best first.

        An absent key gets a block, empty brackets stay, and an empty key gets a single value. `_removed` can
        thus tell which of them to go back to.
        """
        node, missing = self._nodes[-1], self.keys[len(self._nodes) - 1 :]
        is_in_flow = any(one.is_flow for one in self._nodes)
        if missing:
            yield from self._with_keys(missing, value)
        elif node.kind is Kind.LIST:
            like = node.children[-1] if node.children else None
            yield self._splicer.append(node, self._quoted(value, like, in_flow=is_in_flow))
        elif self.items:
            both = (self._quoted(one, node, in_flow=True) for one in (*self.items, value))
            yield self._overwrite(node, f"[{', '.join(both)}]")
        else:
            yield self._overwrite(node, as_yaml(value, in_flow=is_in_flow))

    def _with_keys(self, keys: tuple[str, ...], value: str) -> Iterator[str]:
        node, splicer = self._nodes[-1], self._splicer
        if any(one.is_flow for one in self._nodes) or node.text:
            pair = f"{as_yaml(keys[-1])}: {as_yaml([value])}"
            for key in reversed(keys[:-1]):
                pair = f"{as_yaml(key, in_flow=True)}: {{{pair}}}"
            yield splicer.append(node, pair) if node.is_flow else self._overwrite(node, f"{{{pair}}}")
            return
        step = self._indent_step()
        words = [*(f"{as_yaml(key)}:" for key in keys), f"- {as_yaml(value)}"]
        lines = [step * depth + word for depth, word in enumerate(words)]
        if not node.children:
            yield splicer.add_lines(node.end, splicer.indent(node.start) + step, lines)
            return
        last = node.children[-1]
        yield splicer.add_lines(last.end, splicer.indent(last.start), lines)
        # A line after a block scalar may change how that scalar ends.
        yield splicer.add_lines_above(last.start, lines)

    def _replaced(self, index: int, value: str) -> Iterator[str]:
        item = self._item(index)
        yield self._overwrite(item, self._quoted(value, item, in_flow=any(n.is_flow for n in self._nodes)))

    def _removed(self, index: int) -> Iterator[str]:
        """Yield texts that lack an item: first without the keys that are left empty, and then with them."""
        item, node = self._item(index), self._nodes[-1]
        if item is node:
            yield self._overwrite(item, "")
            return
        is_left_empty = len(node.children) == 1 and (not node.is_flow or self._nodes[-2].is_flow)
        depth = len(self.keys) - 1
        while depth > self.kept and len(self._nodes[depth].children) == 1:
            depth -= 1
        if is_left_empty and (pair := self._nodes[depth].pair(self.keys[depth])):
            end = pair.end if node.is_flow else self._splicer.line_end(pair.end)
            around = self._splicer.text[pair.start : item.start] + self._splicer.text[item.end : end]
            # A comment or an anchor keeps its key.
            if not set(around) & set("#&"):
                yield self._splicer.remove(self._nodes[depth], pair)
        yield self._splicer.remove(node, item)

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
        if quote in ("'", '"') and value.isprintable() and not set(value) & {quote, "\\"}:
            return quote + value + quote
        return as_yaml(value, in_flow=in_flow)

    def _indent_step(self) -> str:
        """Return the indentation that the innermost block on the way to the list adds to its parent's."""
        blocks = [one for one in self._nodes if one.children]
        indents = [self._splicer.indent(one.children[0].start) for one in blocks]
        return indents[-1].removeprefix(indents[-2]) if len(indents) > 1 else "  "

    def _item(self, index: int) -> Node:
        node = self._nodes[-1]
        written = node.children if node.kind is Kind.LIST else (node,)
        return [one for one, item in zip(written, self._slots, strict=True) if item is not None][index]

    def _first_sound(self, texts: Iterable[str], items: list[str]) -> "MatrixList":
        """Return the first of the texts in which the list has these items, and nothing else has changed."""
        if self._encode(self._splicer.text) != self.data:
            raise InputError(f"an edit cannot keep the encoding of {self.file}", "Save the file as UTF-8.")
        with suppress(UnusualLayoutError):
            for text in texts:
                edited = replace(self, data=self._encode(text))
                with suppress(MatrixError):
                    if edited.items == items and edited._rest == self._rest:
                        return edited
        subject = f"'{'.'.join(self.keys)}' in {self.file}"
        if anchor := next(
            (one.anchor for one in (*self._nodes, *self._nodes[-1].children) if one.anchor), ""
        ):
            raise self._shared(f"the anchor &{anchor}")
        raise InputError(f"envbuild cannot safely edit {subject} as it is written", _BY_HAND)

    def _shared(self, means: str) -> InputError:
        return InputError(
            f"'{'.'.join(self.keys)}' in {self.file} is shared through {means}, "
            "so an edit could change other environments",
            f"{_BY_HAND} Or share the packages through 'defaults' or 'extends'.",
        )

    def _encode(self, text: str) -> bytes:
        return text.encode(json.detect_encoding(self.data), "surrogateescape")

    @cached_property
    def _splicer(self) -> Splicer:
        # surrogateescape carries the bytes of a comment that is in another encoding.
        try:
            return Splicer(self.data.decode(json.detect_encoding(self.data), "surrogateescape"))
        except UnicodeDecodeError:
            return Splicer(self.text)

    @cached_property
    def _document(self) -> Any:
        problems: list[Problem] = []
        document = parse_document(self.text, str(self.file), problems)
        if problems:
            raise MatrixError(problems)
        return document

    @property
    def _rest(self) -> tuple[Any, int]:
        """What no edit may change: the document without the list, and the number of comment signs."""
        signs = self.text.count("#") - "".join(self.items).count("#")
        return _without(self._document, self.keys, self.kept), signs

    @property
    def _slots(self) -> list[Any]:
        """The list's items, with None for each empty one."""
        value = self._document
        for key in self.keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, list) else [value]

    @cached_property
    def _nodes(self) -> list[Node]:
        """The root, and the value of each of the keys for as far as they are written."""
        nodes, value = [read_layout(self._splicer.text, self.text)], self._document
        for key in self.keys:
            if not (pair := nodes[-1].pair(key)):
                if value and key in value and nodes[-1].pair("<<"):
                    raise self._shared("'<<'")
                break
            nodes.append(pair.children[1])
            value = value[key]
            if nodes[-1].kind is Kind.ALIAS:
                raise self._shared(f"the alias *{nodes[-1].anchor}")
        return nodes


def _without(value: Any, keys: tuple[str, ...], kept: int) -> Any:
    """Return a document without the value at the keys, nor the keys past the first `kept` that it empties."""
    if not isinstance(value, dict | None):
        return value
    rest = {key: one for key, one in (value or {}).items() if key != keys[0]}
    if keys[1:] and keys[0] in (value or {}):
        inner = _without((value or {})[keys[0]], keys[1:], kept - 1)
        if inner or kept > 0:
            rest[keys[0]] = inner
    return rest
