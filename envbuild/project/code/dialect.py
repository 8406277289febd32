"""Recognise the syntax that ties a file to some versions of Python."""

import re
from collections.abc import Callable

from tree_sitter import Node

from envbuild.base.parsing.python import descend
from envbuild.project.code.model import PYTHON_2

_Test = Callable[[Node, bytes], object]


def _always(_node: Node, _source: bytes) -> bool:
    return True


def _has(kind: str) -> _Test:
    return lambda node, _: any(child.type == kind for child in node.children)


def _has_field(name: str, *kinds: str) -> _Test:
    """Test for a field, and with `kinds`, for what it holds."""

    def test(node: Node, _: bytes) -> bool:
        field = node.child_by_field_name(name)
        return field is not None and (not kinds or any(one.type in kinds for one in field.children))

    return test


def _starts(pattern: bytes) -> _Test:
    compiled = re.compile(pattern)
    return lambda node, source: compiled.match(source, node.start_byte, node.end_byte)


# Each row has a type of node, a test of it, the first Python that accepts it, and its name in messages.
_SIGNS: tuple[tuple[str, _Test, tuple[int, int], str], ...] = (
    # `print (a), b` is valid in both.
    ("print_statement", _starts(rb"print(?!\s*\()"), PYTHON_2, "a print statement"),
    ("exec_statement", _always, PYTHON_2, "an exec statement"),
    ("raise_statement", _has("expression_list"), PYTHON_2, "'raise Error, value'"),
    ("except_clause", _has(","), PYTHON_2, "'except Error, name'"),
    ("comparison_operator", _has("<>"), PYTHON_2, "the operator <>"),
    ("type_alias_statement", _has_field("left", "identifier", "generic_type"), (3, 12), "a type statement"),
    ("match_statement", _always, (3, 10), "a match statement"),
    ("named_expression", _always, (3, 8), "the operator :="),
    ("positional_separator", _always, (3, 8), "positional-only parameters"),
    ("future_import_statement", _starts(rb"(?s).*\bannotations\b"), (3, 7), "postponed annotations"),
    ("string_start", _starts(rb"[rR]?[fF]"), (3, 6), "an f-string"),
    ("assignment", _has_field("type"), (3, 6), "a variable annotation"),
    ("function_definition", _has("async"), (3, 5), "async def"),
    ("binary_operator", _has("@"), (3, 5), "the operator @"),
    ("typed_parameter", _always, (3, 0), "an annotation"),
    ("function_definition", _has_field("return_type"), (3, 0), "an annotation"),
    ("nonlocal_statement", _always, (3, 0), "nonlocal"),
    ("call", _starts(rb"super\(\)\Z"), (3, 0), "super() with no arguments"),
)
_ROWS = {kind: [index for index, row in enumerate(_SIGNS) if row[0] == kind] for kind, *_ in _SIGNS}


def strictest_sign(root: Node, source: bytes) -> tuple[tuple[int, int], str, Node] | None:
    """Return the version, the name and the node of the syntax that limits a file's Python the most.

    tree-sitter's own queries would do, but their time grows with the square of the tree's depth.
    """
    best, found = len(_SIGNS), None
    for node, parent in descend(root, named=True):
        for index in _ROWS.get(node.type, ()):
            # The parser also finds statements in text that it cannot read.
            if index < best and _SIGNS[index][1](node, source) and not (node.has_error or parent.is_error):
                best, found = index, node
    return (_SIGNS[best][2], _SIGNS[best][3], found) if found else None
