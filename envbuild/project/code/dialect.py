"""Recognise the syntax that ties a file to some versions of Python."""

import re
from functools import cache

import tree_sitter_python
from tree_sitter import Language, Node, Query, QueryCursor

from envbuild.project.code.model import PYTHON_2

LANGUAGE = Language(tree_sitter_python.language())

# Each row has a tree-sitter pattern, the first Python that accepts it, and its name in messages.
_SIGNS = (
    ("(print_statement) @it", PYTHON_2, "a print statement"),
    ("(exec_statement) @it", PYTHON_2, "an exec statement"),
    ("(raise_statement . (expression_list)) @it", PYTHON_2, "'raise Error, value'"),
    ('(except_clause ",") @it', PYTHON_2, "'except Error, name'"),
    ('(comparison_operator "<>") @it', PYTHON_2, "the operator <>"),
    ("(type_alias_statement left: (type [(identifier) (generic_type)])) @it", (3, 12), "a type statement"),
    ("(match_statement) @it", (3, 10), "a match statement"),
    ("(named_expression) @it", (3, 8), "the operator :="),
    ("(positional_separator) @it", (3, 8), "positional-only parameters"),
    ('(future_import_statement (dotted_name) @it (#eq? @it "annotations"))', (3, 7), "postponed annotations"),
    ('((string_start) @it (#match? @it "^[rR]?[fF]"))', (3, 6), "an f-string"),
    ("(assignment type: (_)) @it", (3, 6), "a variable annotation"),
    ('(function_definition "async") @it', (3, 5), "async def"),
    ('(binary_operator "@") @it', (3, 5), "the operator @"),
    ("(typed_parameter) @it", (3, 0), "an annotation"),
    ("(function_definition return_type: (_) @it)", (3, 0), "an annotation"),
    ("(nonlocal_statement) @it", (3, 0), "nonlocal"),
    ('((call) @it (#eq? @it "super()"))', (3, 0), "super() with no arguments"),
)


@cache
def _query() -> Query:
    return Query(LANGUAGE, "\n".join(row[0] for row in _SIGNS))


def strictest_sign(root: Node) -> tuple[tuple[int, int], str, Node] | None:
    """Return the version, the name and the node of the syntax that limits a file's Python the most."""
    found = [(index, captures["it"][0]) for index, captures in QueryCursor(_query()).matches(root)]
    # The parser also finds statements in text that it cannot read. `print (a), b` is valid in both.
    found = [(index, node) for index, node in found if not _is_doubtful(node)]
    if not found:
        return None
    index, node = min(found, key=lambda pair: (pair[0], pair[1].start_byte))
    return _SIGNS[index][1], _SIGNS[index][2], node


def _is_doubtful(node: Node) -> bool:
    in_error = node.has_error or bool(node.parent and node.parent.is_error)
    return in_error or (node.type == "print_statement" and bool(re.match(rb"print\s*\(", node.text or b"")))
