"""Parse a script that is written in Python 3 or in Python 2."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_Edit = tuple[int, int, bytes]
"""The start and the end of some bytes, and what replaces them."""


def parse_script(text: str) -> ast.Module:
    """Return the syntax tree of a script. If neither Python can read it, raise SyntaxError.

    What only Python 2 can write is replaced by something that Python 3 can parse. The result is for reading
    the script's assignments and calls, and not for running it.
    """
    with suppress(SyntaxError):
        return _parse(text)
    return _parse(_as_python_3(text))


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from error


def _as_python_3(text: str) -> str:
    """Return the text without Python 2's syntax. Every line keeps its number."""
    import tree_sitter
    import tree_sitter_python

    # Python 2 lets tabs and spaces mix.
    text = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(8), text)
    # The grammar knows `exec` only before a name or a string, but without the word, an expression is left.
    source = re.sub(r"(?m)(^ *|[:;] *)exec +(?=[\w'\"])", r"\1", text).encode(errors="replace")
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_python.language()))
    pending, edits = [parser.parse(source).root_node], list[_Edit]()
    while pending:
        node = pending.pop()
        found = list(_edits(node))
        edits += found
        if not any(edit[:2] == (node.start_byte, node.end_byte) for edit in found):
            pending += node.children
    for start, end, new in sorted(edits, reverse=True):
        source = source[:start] + new + source[end:]
    return source.decode(errors="replace")


def _edits(node: "Node") -> Iterator[_Edit]:
    """Yield the edits that one node needs, apart from those of its children."""
    text, whole = node.text or b"", (node.start_byte, node.end_byte)
    parent = node.parent.type if node.parent else ""
    unknown = b"(None" + b"\n" * text.count(b"\n") + b")"
    match node.type:
        case "print_statement" | "exec_statement" | "raise_statement":
            yield *whole, unknown
        case "string" if text.startswith(b"`"):
            yield *whole, unknown
        case "string_start" if text.lower().startswith(b"ur"):
            yield *whole, text[1:]
        # In Python 2 these are no escapes, unless the string is Unicode.
        case "string_content" if re.search(rb"\\[NuU]", text):
            yield *whole, re.sub(rb"\\(?=[NuU])|(\\\\)", lambda found: found[1] or b"\\\\", text)
        case "integer":
            yield *whole, re.sub(rb"^0(?=\d)", b"0o", text.rstrip(b"lL"))
        case "<>":
            yield *whole, b"!="
        case "," if parent == "except_clause":
            yield *whole, b" as "
        case "tuple_pattern" if parent in ("parameters", "lambda_parameters", "default_parameter"):
            yield *whole, b"_%d" % node.start_byte + b"\\\n" * text.count(b"\n")
        case "identifier" if text in (b"async", b"await", b"nonlocal"):
            yield *whole, text + b"_"
