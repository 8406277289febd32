"""Find the imports of one file, and the attributes that it reads from them.

tree-sitter parses Python 2 and every Python 3, so the result does not depend on the host's Python.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

from tree_sitter import Node

from envbuild.base.parsing.python import syntax_tree, without_comment_lines
from envbuild.project.code.dialect import strictest_sign
from envbuild.project.code.model import Need, Script, Sign, Use

_IS_MAIN = re.compile(r"\(?\s*(__name__\s*==\s*['\"]__main__['\"]|['\"]__main__['\"]\s*==\s*__name__)\s*\)?")
# Code under such a condition is meant for another version or system, or has checked that it can run.
_ADAPTS = re.compile(
    r"(?i)version|platform|os\.name|\bPY[23]|is_?py|python_?[23]|TYPE_CHECKING|hasattr|getattr|find_spec|"
    r"\bdir\(|available|installed|\b_?(has|have)_|^(False|0)$"
)
_CAUGHT = re.compile(r"\b(ImportError|ModuleNotFoundError|AttributeError|NameError|(Base)?Exception)\b")
_GIVES_UP = re.compile(r"raise\b|(sys\.)?(exit|quit)\(")
# Python and frameworks call these, so the project need not mention them.
_HOOK = re.compile(
    r"_.*|main|run|forward|backward|call|build|construct|setup|step|reset|render|seed|fit|predict|transform|"
    r"(on|get|compute|configure|prepare|train|test|validation|visit)(_.*)?|.*_(step|dataloader)"
)
_GUARDED_LINES = 3
# These bound the work for each node. Python itself refuses code that is nested more deeply.
_MAX_SCOPES = 100
_MAX_CHAIN = 32
_MAX_TEXT = 2000
_OLD_BUILTINS = {"xrange", "raw_input", "basestring", "unichr", "unicode", "execfile"}
_BINDERS = {
    "assignment": "left",
    "augmented_assignment": "left",
    "for_statement": "left",
    "for_in_clause": "left",
    "named_expression": "name",
    "as_pattern": "alias",
}
_NAMED_PARAMETERS = ("default_parameter", "typed_default_parameter", "typed_parameter")
_LEAVES = {"comment", "type", "string_content", "global_statement", "delete_statement"}

_Target = tuple[str, tuple[str, ...]]


@dataclass(eq=False)
class _Scope:
    """A module or a function."""

    name: str = ""
    parent: "_Scope | None" = None
    depth: int = 0
    bound: set[str] = field(default_factory=set)
    imported: dict[str, list["_Import"]] = field(default_factory=lambda: defaultdict(list))
    function: str = ""
    mentions: set[str] = field(default_factory=set)
    """The names that it reads whenever it runs."""


@dataclass(frozen=True)
class _Import:
    target: _Target
    scope: _Scope
    need: Need
    row: int


_Work = tuple[Node, _Scope, Need]


def scan(source: bytes, where: Callable[[int], str]) -> Script:
    """Return what a file says. `where` names the place of a row, which counts from 0."""
    # Code that was pasted from a web page has no-break spaces.
    source = source.replace("\xa0".encode(), b" ")
    code = without_comment_lines(source)
    root = syntax_tree(code)
    scanner = _Scanner(root, code)
    sign = strictest_sign(root, code)
    old_row = next(scanner.old_builtins(), None)
    keyword = re.search(rb"(?m)^[^#\n'\"]*[(,] *async *=", source)
    return Script(
        tuple(scanner.uses(where)),
        frozenset({*scanner.module.bound, *scanner.module.imported}),
        sign and Sign(sign[0], sign[1], where(sign[2].start_point[0])),
        b"print_function" not in source and any(chain == ("print",) for chain, *_ in scanner.reads),
        frozenset(re.findall(r"(?<!def )\b\w+", source.decode(errors="replace"))),
        "" if old_row is None else where(old_row),
        where(source.count(b"\n", 0, keyword.end())) if keyword else "",
    )


# The conditions of a long run of `or` all start with the same text.
@lru_cache(16)
def _under(condition: str, need: Need) -> Need:
    """Return the need of the code that a condition guards."""
    if _IS_MAIN.fullmatch(condition):
        return need
    return max(need, Need.OPTIONAL if _ADAPTS.search(condition) else Need.CONDITIONAL)


class _Scanner:
    def __init__(self, root: Node, source: bytes) -> None:
        self._source = source
        self._decorated: set[Node] = set()
        self.module = _Scope()
        self.reads: list[tuple[tuple[str, ...], _Scope, Need, int]] = []
        self._scopes = [self.module]
        self._imports: list[_Import] = []
        self._assigned: set[tuple[str, ...]] = set()
        # A stack, since generated code can nest deeper than Python may recurse.
        stack: list[_Work] = [(root, self.module, Need.REQUIRED)]
        while stack:
            stack += reversed(list(self._visit(*stack.pop())))

    def uses(self, where: Callable[[int], str]) -> Iterator[Use]:
        reached = self._reached()

        def need_of(one: _Import) -> Need:
            return max(one.need, Need.REQUIRED if one.scope in reached else Need.CONDITIONAL)

        @cache
        def imported_as(name: str, owner: _Scope) -> tuple[_Target, Need] | None:
            """Return what a name stands for, if nothing but imports of that one thing bind it."""
            imports = owner.imported.get(name, [])
            if name in owner.bound or len({one.target for one in imports}) != 1 or not imports[0].target[0]:
                return None
            return imports[0].target, min(map(need_of, imports))

        for one in self._imports:
            yield Use(*one.target, need_of(one), where(one.row))
        for chain, scope, need, row in self.reads:
            found = imported_as(chain[0], self._binding(chain[0], scope)) if len(chain) > 1 else None
            if found and not any(chain[:end] in self._assigned for end in range(1, len(chain) + 1)):
                (module, attributes), imported = found
                weakest = max(need, imported)
                yield Use(module, (*attributes, *chain[1:]), weakest, where(row), False, scope.function)

    def old_builtins(self) -> Iterator[int]:
        for (name, *_), scope, need, row in self.reads:
            if name in _OLD_BUILTINS and need is not Need.OPTIONAL:
                owner = self._binding(name, scope)
                if name not in owner.bound and name not in owner.imported:
                    yield row

    @staticmethod
    def _binding(name: str, scope: _Scope) -> _Scope:
        while scope.parent and name not in scope.bound and name not in scope.imported:
            scope = scope.parent
        return scope

    def _reached(self) -> set[_Scope]:
        """Return the module and the functions that every run of the file calls."""
        by_name = defaultdict(list)
        for scope in self._scopes:
            by_name[scope.name].append(scope)
        reached, names = {self.module}, ["main", *self.module.mentions]
        while names:
            for scope in by_name.pop(names.pop(), ()):
                reached.add(scope)
                names += scope.mentions
        return reached

    def _text(self, node: Node | None) -> str:
        """Return a node's text, or the start of a long one."""
        if not node:
            return ""
        end = min(node.end_byte, node.start_byte + _MAX_TEXT)
        return self._source[node.start_byte : end].decode(errors="replace")

    def _chain(self, node: Node) -> tuple[tuple[str, ...], Node | None]:
        """Return the names of `a.b.c`. If it starts with another expression, return that instead."""
        names = []
        while node.type == "attribute" and (inner := node.child_by_field_name("object")):
            names.append(self._text(node.child_by_field_name("attribute")))
            node = inner
        if node.type != "identifier":
            return (), node
        return (self._text(node), *reversed(names))[:_MAX_CHAIN], None

    def _visit(self, node: Node, scope: _Scope, need: Need) -> Iterator[_Work]:
        """Record a node, and yield its children with the scope and the need that each has."""
        kind, children = node.type, node.named_children
        if kind in ("identifier", "attribute"):
            chain, inner = self._chain(node)
            if inner:
                yield inner, scope, need
                return
            self.reads.append((chain, scope, need, node.start_point[0]))
            if need is Need.REQUIRED:
                scope.mentions.add(chain[0])
        elif kind in ("import_statement", "import_from_statement"):
            self._import(node, scope, need)
        elif kind in ("function_definition", "lambda", "class_definition"):
            yield from self._definition(node, scope, need)
        elif kind == "try_statement":
            yield from self._try(node, scope, need)
        elif kind == "keyword_argument":
            yield children[-1], scope, need
        elif kind in ("if_statement", "conditional_expression", "boolean_operator") and len(children) > 1:
            code = [child for child in children if child.type != "comment"]
            condition = code[1] if kind == "conditional_expression" else code[0]
            inner_need = _under(self._text(condition), need)
            for child in code:
                # The first operand of `hasattr(a, "b") and a.b` always runs.
                own = need if child == condition else inner_need
                yield child, scope, max(own, Need.CONDITIONAL) if child.type.endswith("_clause") else own
        elif kind not in _LEAVES:
            if kind == "decorated_definition":
                self._decorated.update(children[-1:])
            elif kind == "elif_clause":
                need = _under(self._text(children[0]), need)
            elif kind == "with_statement" and "suppress(" in self._text(children[0]):
                need = Need.OPTIONAL
            target = node.child_by_field_name(_BINDERS[kind]) if kind in _BINDERS else None
            if target:
                self._bind(target, scope)
            yield from ((child, scope, need) for child in children if child != target)

    def _bind(self, target: Node, scope: _Scope) -> None:
        pending = [target]
        while pending:
            node = pending.pop()
            if node.type == "identifier":
                scope.bound.add(self._text(node))
            elif node.type == "attribute":
                self._assigned.add(self._chain(node)[0])
            elif node.type != "subscript":
                is_parameter = node.type in _NAMED_PARAMETERS
                pending += node.named_children[:1] if is_parameter else node.named_children

    def _definition(self, node: Node, scope: _Scope, need: Need) -> Iterator[_Work]:
        name = self._text(node.child_by_field_name("name"))
        scope.bound.add(name)
        inner = _Scope(name, scope if scope.depth < _MAX_SCOPES else scope.parent, scope.depth + 1)
        is_decorated = node in self._decorated
        if node.type == "function_definition" and not (is_decorated or _HOOK.fullmatch(name)):
            inner.function = name
        self._scopes.append(inner)
        if node.type == "class_definition":
            scope.mentions.add(name)  # Its body runs where it stands.
        if parameters := node.child_by_field_name("parameters"):
            self._bind(parameters, inner)
            defaults = (one.child_by_field_name("value") for one in parameters.named_children)
            yield from ((value, scope, need) for value in defaults if value)
        if bases := node.child_by_field_name("superclasses"):
            yield bases, scope, need
        if body := node.child_by_field_name("body"):
            yield body, inner, need

    def _try(self, node: Node, scope: _Scope, need: Need) -> Iterator[_Work]:
        def survives(handler: Node) -> bool:
            *caught, block = [child for child in handler.named_children if child.type != "comment"]
            gives_up = any(_GIVES_UP.match(self._text(line)) for line in block.named_children)
            return (not caught or bool(_CAUGHT.search(self._text(caught[0])))) and not gives_up

        handlers = [one for one in node.named_children if one.type == "except_clause" and one.named_children]
        body = Need.OPTIONAL if any(map(survives, handlers)) else need
        # A whole script under `except Exception` is not written to do without its imports.
        lines = (one for one in node.named_children[0].named_children if "import" not in one.type)
        is_broad = not any(
            re.match(r"except[^:]*(Import|NotFound)Error", self._text(one)) for one in handlers
        )
        if (
            body is Need.OPTIONAL
            and is_broad
            and sum(one.type != "comment" for one in lines) > _GUARDED_LINES
        ):
            body = max(need, Need.CONDITIONAL)
        for child in node.named_children:
            if child.type == "except_clause":
                yield child, scope, max(need, Need.CONDITIONAL)
            else:
                yield child, scope, need if child.type == "finally_clause" else body

    def _import(self, node: Node, scope: _Scope, need: Need) -> None:
        parent = "".join(self._text(node.child_by_field_name("module_name")).split())
        is_relative, row = parent.startswith("."), node.start_point[0]
        if node.has_error:
            return
        if any(child.type == "wildcard_import" for child in node.children):
            scope.bound.add("*")
            if not is_relative:
                self._imports.append(_Import((parent, ()), scope, need, row))
        for item in node.children_by_field_name("name"):
            alias = self._text(item.child_by_field_name("alias"))
            name = re.sub(r"[\s\\]", "", self._text(item.child_by_field_name("name") or item))
            if is_relative:
                scope.bound.add(alias or name)
                continue
            target: _Target = (parent, (name,)) if parent else (name, ())
            self._imports.append(_Import(target, scope, need, row))
            if not (parent or alias):
                # `import a.b` binds `a`.
                name = name.partition(".")[0]
                target = (name, ())
            scope.imported[alias or name].append(_Import(target, scope, need, row))
