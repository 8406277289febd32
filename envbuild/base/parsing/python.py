"""Parse Python 2 or 3 with tree-sitter, with no more work than the size of the source warrants."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from envbuild.errors import InputError

MAX_READINGS = 32
"""How many times over the parser may read a source. Ordinary code takes about three."""

_LANGUAGE = Language(tree_sitter_python.language())
_CHUNK = 256
_SPARE_CHUNKS = 10_000
# A line with three quotes may be the end of a string, however it begins.
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#(?!.*(?:\"\"\"|''')).*")


def without_comment_lines(source: bytes) -> bytes:
    """Empty the lines that are only a comment. At each of them, the parser would read all that follow."""
    return _COMMENT_LINE.sub(b"", source)


def syntax_tree(source: bytes) -> Node:
    """Return the root of a source's tree, or raise InputError if the parser keeps going over it.

    A node's `text` and `parent` take time in proportion to its size and depth, so slice the source instead.
    """
    left = MAX_READINGS * len(source) // _CHUNK + _SPARE_CHUNKS

    # Signals are heard here too, which they are not while the parser has the whole source.
    def read(offset: int, _: object) -> bytes:
        nonlocal left
        left -= 1
        return source[offset : offset + _CHUNK] if left > 0 else b""

    root = Parser(_LANGUAGE).parse(read).root_node
    if left <= 0:
        raise InputError(f"parsing it takes over the limit of {MAX_READINGS} readings")
    return root


def descend(root: Node, *, named: bool) -> Iterator[tuple[Node, Node]]:
    """Yield each node below the root with its parent, in the order of the source and to any depth."""
    stack = [(root, root)]
    while stack:
        node, parent = stack.pop()
        if node is not root:
            yield node, parent
        if node.child_count:
            stack += ((child, node) for child in reversed(node.named_children if named else node.children))
