"""Find the requirements that a setup.py has only on some Pythons.

Before markers were common, a setup.py chose them with `if sys.version_info < (3,)`. Its sdist then records
the choice for the author's Python, which may be the wrong one for the image.
"""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from envbuild.base.versions import numbers
from envbuild.sources.pypi.python_syntax import parse_script

_ARGUMENT = "install_requires"
_MAX_DEPTH = 12
# Names that repeat one another can stand for far more than the script holds.
_MAX_STEPS = 100_000
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


def requires_on(python: str, script: str, recorded: Sequence[str]) -> tuple[str, ...]:
    """Return the recorded requirements, corrected by the branches that the script takes on that Python."""
    try:
        found = list(_Branches(parse_script(script), python).requirements())
    except (SyntaxError, RecursionError):
        return tuple(recorded)
    unused = {text for text, _ in found} - {text for text, taken in found if taken is not False}
    kept = [text for text in recorded if text not in unused]
    return tuple(dict.fromkeys([*kept, *(text for text, taken in found if taken)]))


class _Branches:
    """Decides a script's conditions on the Python and the system. None stands for an unknown outcome."""

    def __init__(self, module: ast.Module, python: str) -> None:
        self._module = module
        major, minor, micro = [*numbers(python), 0, 0][:3]
        self._known: dict[str, object] = {
            "sys.version_info": (major, minor, micro, "final", 0),
            "sys.version_info.major": major,
            "sys.version_info.minor": minor,
            "sys.version": f"{python} ",
            "sys.hexversion": major << 24 | minor << 16 | micro << 8 | 0xF0,
            "sys.platform": "linux2" if major == 2 else "linux",
            "os.name": "posix",
            "platform.system()": "Linux",
            "platform.python_implementation()": "CPython",
        }
        self._assigned: dict[str, list[ast.expr]] = {}
        self._lists = {_ARGUMENT}
        self._steps = 0
        self._written = cache(ast.unparse)
        for node in ast.walk(module):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._assigned.setdefault(name, []).append(value)
                case ast.keyword(arg=argument, value=ast.Name(id=name)) if argument == _ARGUMENT:
                    self._lists.add(name)

    def requirements(self) -> Iterator[tuple[str, bool | None]]:
        """Yield each requirement that the script lists, with whether it is sure to apply, or sure not to."""
        for value, outcomes in self._additions(self._module.body, ()):
            taken = False if False in outcomes else (all(outcomes) and bool(outcomes)) or None
            for item in value.elts if isinstance(value, ast.List | ast.Tuple) else [value]:
                if isinstance(item, ast.Constant) and isinstance(item.value, str):
                    with suppress(InvalidRequirement):
                        yield str(Requirement(item.value)), taken

    def _additions(
        self, statements: Iterable[ast.stmt], outcomes: tuple[bool | None, ...]
    ) -> Iterator[tuple[ast.expr, tuple[bool | None, ...]]]:
        """Yield what is put into the list of requirements, with the outcomes of the conditions around it."""
        for statement in statements:
            match statement:
                # Such a test asks whether setuptools is there, and in a build it is.
                case ast.If(test=test, body=body) if _asks_for_setuptools(test):
                    yield from self._additions(body, outcomes)
                case ast.If(test=test, body=body, orelse=otherwise):
                    outcome = self._outcome(test)
                    yield from self._additions(body, (*outcomes, outcome))
                    opposite = None if outcome is None else not outcome
                    yield from self._additions(otherwise, (*outcomes, opposite))
                case ast.FunctionDef(body=body) | ast.With(body=body):
                    yield from self._additions(body, outcomes)
                case (
                    ast.Assign(targets=[target], value=value)
                    | ast.AugAssign(target=target, op=ast.Add(), value=value)
                    | ast.Expr(ast.Call(func=ast.Attribute(target, "append" | "extend"), args=[value]))
                ) if self._is_list(target):
                    yield value, outcomes

    def _is_list(self, target: ast.expr) -> bool:
        match target:
            case ast.Name(id=name):
                return name in self._lists
            case ast.Subscript(slice=ast.Constant(value=key)):
                return key == _ARGUMENT
        return False

    def _outcome(self, test: ast.expr) -> bool | None:
        match test:
            case ast.BoolOp(op=joiner, values=values):
                outcomes, deciding = [*map(self._outcome, values)], isinstance(joiner, ast.Or)
                return deciding if deciding in outcomes else None if None in outcomes else not deciding
            case ast.Constant():
                return None
        try:
            value = self._value(test, _MAX_DEPTH)
        except (LookupError, TypeError, ValueError):
            return None
        return value if isinstance(value, bool) else None

    def _value(self, node: ast.expr | None, depth: int) -> Any:
        """Return an expression's value, or raise LookupError if only running the script would tell."""

        def of(inner: ast.expr | None) -> Any:
            return self._value(inner, depth - 1)

        if node is None:
            return None
        self._steps += 1
        if depth < 0 or self._steps > _MAX_STEPS:
            raise LookupError
        match node:
            # A bare True or False is a switch, which the script may change in ways that are not followed.
            case ast.Constant(value=value) if not isinstance(value, bool):
                return value
            case ast.Name(id=name) if len(self._assigned.get(name, ())) == 1:
                return of(self._assigned[name][0])
            case ast.Tuple(elts=items) | ast.List(elts=items) if len(items) < _MAX_DEPTH:
                return (tuple if isinstance(node, ast.Tuple) else list)(map(of, items))
            case ast.Subscript(value=whole, slice=ast.Slice(lower=lower, upper=upper, step=None)):
                return of(whole)[of(lower) : of(upper)]
            case ast.Subscript(value=whole, slice=index):
                return of(whole)[of(index)]
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return not of(operand)
            case ast.Compare(left=left, ops=operators, comparators=others):
                values = [*map(of, (left, *others))]
                return all(_COMPARISONS[type(one)](*values[n : n + 2]) for n, one in enumerate(operators))
            case ast.Call(func=ast.Attribute(text, "startswith"), args=[start]):
                return str.startswith(of(text), of(start))
        return self._known[self._written(node)]


def _asks_for_setuptools(test: ast.expr) -> bool:
    match test:
        case ast.Name(id=name) | ast.Compare(left=ast.Name(id=name), ops=[ast.IsNot()]):
            return name.lower().endswith("setuptools") and not name.lower().startswith("no")
    return False
