"""Find the arguments of setup(), and the branches that lead to them, in a setup.py that is never run."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from envbuild.base.versions import numbers
from envbuild.sources.pypi.python_syntax import parse_script

_MAX_STEPS = 20
# Names that repeat one another can stand for far more than the file holds.
_MAX_SIZE = 4_000_000
_MAX_CONDITION_STEPS = 100_000
_SIZE_OF_A_VALUE = 16
_ARGUMENT = "install_requires"
_MAX_DEPTH = 12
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


class _TooLarge(Exception):
    """An argument's value is over the limit, so it counts as computed."""


class SetupPy:
    """The arguments that a setup.py passes to setup(), as far as static analysis can tell."""

    def __init__(self, text: str) -> None:
        try:
            self._module = parse_script(text)
        except SyntaxError:
            self._module = ast.Module([], [])
        self._names: dict[str, ast.expr] = {}
        self._additions: dict[str, list[ast.expr]] = {}
        self._arguments: dict[str, ast.expr] = {}
        self._size = 0
        for node in ast.walk(self._module):
            self._record(node)
        # Count only top-level additions. One under an `if` may be meant for another system.
        for statement in self._module.body:
            self._record_addition(statement)

    def has(self, argument: str) -> bool:
        return argument in self._arguments

    def value(self, argument: str) -> Any:
        """Return an argument's value as strings, lists and dicts, with None for any part that is computed."""
        self._size = 0
        try:
            return self._evaluate(self._arguments.get(argument), _MAX_STEPS)
        except _TooLarge:
            return None

    def texts(self, argument: str | None = None) -> Iterator[str]:
        """Yield the string constants in one argument's expression, or in the whole file."""
        root = self._arguments.get(argument) if argument else self._module
        if isinstance(root, ast.Name) and root.id in self._names:
            root = ast.List(self._parts(root.id))
        if root is None:
            return
        for node in ast.walk(root):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value

    def _record(self, node: ast.AST) -> None:
        """Record the node if it is an assignment, a call of setup(), or a dict of its arguments."""
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    # If a name is assigned twice, only running the script would tell which value is used.
                    unknown = target.id in self._names
                    self._names[target.id] = ast.Constant(None) if unknown else node.value
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
            given = {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            if called == "setup":
                self._arguments |= given
            elif called == "dict" and {"name", "version"} <= given.keys():
                self._arguments |= {key: one for key, one in given.items() if key not in self._arguments}
        elif isinstance(node, ast.Dict):
            keys = [getattr(key, "value", None) for key in node.keys]
            if "name" in keys and "version" in keys:
                given = dict(zip(map(str, keys), node.values, strict=True))
                self._arguments |= {key: one for key, one in given.items() if key not in self._arguments}

    def _record_addition(self, statement: ast.stmt) -> None:
        """Record the statement if it adds to a variable with `+=`, `extend` or `append`."""
        match statement:
            case ast.AugAssign(target=ast.Name(id=name), op=ast.Add(), value=more):
                pass
            case ast.Expr(ast.Call(func=ast.Attribute(ast.Name(id=name), "extend"), args=[more])):
                pass
            case ast.Expr(ast.Call(func=ast.Attribute(ast.Name(id=name), "append"), args=[one])):
                more = ast.List([one])
            case _:
                return
        if name in self._names:
            self._additions.setdefault(name, []).append(more)

    def _parts(self, name: str) -> list[ast.expr]:
        """Return what is assigned to a variable, and each thing that is then added to it."""
        return [self._names[name], *self._additions.get(name, ())]

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > _MAX_SIZE:
            raise _TooLarge

    def _evaluate(self, node: ast.expr | None, steps: int) -> Any:
        self._count(_SIZE_OF_A_VALUE)
        if steps < 0:
            return None
        match node:
            case ast.Constant(value=str() as text):
                self._count(len(text))
                return text
            case ast.Name(id=name) if name in self._names:
                return _sum([self._evaluate(part, steps - 4) for part in self._parts(name)])
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [self._evaluate(item, steps - 1) for item in items]
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {str(self._evaluate(k, steps - 1)): self._evaluate(v, steps - 1) for k, v in pairs}
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                terms = [right]
                while isinstance(left, ast.BinOp) and isinstance(left.op, ast.Add):
                    terms.append(left.right)
                    left = left.left
                return _sum([self._evaluate(term, steps - 1) for term in (left, *reversed(terms))])
        return None


def _sum(values: list[Any]) -> Any:
    """Add up texts, or else the lists among the values."""
    if len(values) == 1:
        return values[0]
    if all(isinstance(one, str) for one in values):
        return "".join(values)
    lists = [one for one in values if isinstance(one, list)]
    return [item for one in lists for item in one] if lists else None


def requires_on(python: str, script: str, recorded: Sequence[str]) -> tuple[str, ...]:
    """Return the recorded requirements, corrected by the branches that the script takes on that Python.

    Before markers were common, a setup.py chose requirements with `if sys.version_info < (3,)`. Its sdist
    then records the choice for the author's Python, which may be the wrong one for the image.
    """
    try:
        found = list(_Branches(parse_script(script), python).requirements())
    except (SyntaxError, RecursionError):
        return tuple(recorded)
    unused = {text for text, _ in found} - {text for text, taken in found if taken is not False}
    confirmed = [text for text in recorded if text not in unused]
    return tuple(dict.fromkeys([*confirmed, *(text for text, taken in found if taken)]))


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
            # What is under no condition is left to the record.
            taken = _all(outcomes) if outcomes else None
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
                    yield from self._additions(otherwise, (*outcomes, _not(outcome)))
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
            case ast.BoolOp(op=ast.And(), values=values):
                return _all([self._outcome(value) for value in values])
            case ast.BoolOp(op=ast.Or(), values=values):
                return _not(_all([_not(self._outcome(value)) for value in values]))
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
        if depth < 0 or self._steps > _MAX_CONDITION_STEPS:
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


def _all(outcomes: Sequence[bool | None]) -> bool | None:
    if False in outcomes:
        return False
    return None if None in outcomes else True


def _not(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def _asks_for_setuptools(test: ast.expr) -> bool:
    match test:
        case ast.Name(id=name) | ast.Compare(left=ast.Name(id=name), ops=[ast.IsNot()]):
            return name.lower().endswith("setuptools") and not name.lower().startswith("no")
    return False
