"""The values that describe what code imports."""

from dataclasses import dataclass
from enum import IntEnum


class Need(IntEnum):
    """How much code depends on something that it imports. A higher value is a weaker need."""

    REQUIRED = 0
    CONDITIONAL = 1
    """Only some runs reach it: it is under an `if`, imported inside a function, or in an example."""
    OPTIONAL = 2
    """The code is written to do without it, as under `except ImportError`."""


@dataclass(frozen=True)
class Use:
    """One import, imported name or module attribute.

    `from a.b import c` has the module `a.b` and the attributes `("c",)`.
    """

    module: str
    attributes: tuple[str, ...]
    need: Need
    where: str
    """The file and line, or the notebook and cell."""
    is_import: bool = True
    function: str = ""
    """The function that reads the attribute, unless a decorator or a framework may call it."""

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]

    @property
    def name(self) -> str:
        return ".".join((self.module, *self.attributes))


@dataclass(frozen=True)
class Sign:
    """Syntax that only some versions of Python accept."""

    version: tuple[int, int]
    """The first version that accepts it, or (2, 7) if Python 3 does not."""
    what: str
    where: str

    def __str__(self) -> str:
        return f"{self.where} has {self.what}"


PYTHON_2 = (2, 7)


@dataclass(frozen=True)
class Script:
    """What one file says."""

    uses: tuple[Use, ...]
    defined: frozenset[str]
    """The names at its top level. `*` is among them if it imports names that cannot be listed."""
    sign: Sign | None
    """The syntax that limits its Python the most."""
    calls_print: bool
    """Whether it calls print() with no `__future__` import, as code for Python 3 does."""
    words: frozenset[str]
    """Every word in it, but for the names that it gives to functions."""
    old_builtin: str = ""
    """Where it uses a name that Python 3 lacks, such as xrange. It may never reach that line."""
    async_argument: str = ""
    """Where it passes an argument named async, which is a keyword from Python 3.7 on."""
