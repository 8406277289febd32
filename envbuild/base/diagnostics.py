"""Warnings and notices. They are values, so that the CLI can print them, and JSON and the API return them.

Code that has something to say calls `warn` or `notice`. Who hears it depends on the enclosing `recording`
and `collecting` blocks, which belong to one thread and to the work that it gives to a `threads.ThreadPool`.
"""

import io
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal, ParamSpec, TypeVar

from envbuild.base.logins import hide_logins
from envbuild.base.progress import say

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Diagnostic:
    """Something that the user should know, and that does not stop the work."""

    code: str
    """A stable name for the kind, such as `data-left-out`. The message's words may change."""
    message: str
    level: Literal["warning", "notice"] = "warning"
    environment: str | None = None
    """The key of the environment that it is about, or None if it is about all of them."""

    def __str__(self) -> str:
        return f"warning: {self.message}" if self.level == "warning" else self.message

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}


class _Record:
    """A block's list of diagnostics, with indexes, since a matrix may have thousands of environments."""

    def __init__(self, found: list[Diagnostic]) -> None:
        self.found = found
        self.texts: set[str] = set()
        self._positions: defaultdict[str | None, dict[Diagnostic, int]] = defaultdict(dict)
        for position, diagnostic in enumerate(found):
            self._index(diagnostic, position)

    def _index(self, diagnostic: Diagnostic, position: int) -> None:
        self.texts.add(str(diagnostic))
        self._positions[diagnostic.environment].setdefault(diagnostic, position)

    def add(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self._positions[diagnostic.environment]:
            self._index(diagnostic, len(self.found))
            self.found.append(diagnostic)

    def about(self, environment: str) -> list[Diagnostic]:
        """Return those about the environment or about all, in the order in which they came."""
        positions = self._positions[None] | self._positions[environment]
        return sorted(positions, key=lambda diagnostic: positions[diagnostic])


@dataclass(frozen=True)
class _Listener:
    """Where the diagnostics of the running code go."""

    records: tuple[_Record, ...] = ()
    """The records of the enclosing blocks, with the outermost first."""
    prints: bool = True
    environment: str | None = None


_NOBODY = _Listener()
_listener: ContextVar[_Listener] = ContextVar("listener", default=_NOBODY)
_lock = threading.Lock()


def warn(code: str, message: str, *, environment: str | None = None) -> None:
    """Report something that the user may have to act on."""
    report(Diagnostic(code, hide_logins(message), "warning", environment))


def notice(code: str, message: str, *, environment: str | None = None) -> None:
    """Report a choice that envbuild made for the user, and that needs no action."""
    report(Diagnostic(code, hide_logins(message), "notice", environment))


def report(diagnostic: Diagnostic) -> None:
    """Give a diagnostic to the enclosing blocks, and print it unless they have heard the same words."""
    listener = _listener.get()
    if diagnostic.environment is None:
        diagnostic = replace(diagnostic, environment=listener.environment)
    with _lock:
        is_new = all(str(diagnostic) not in record.texts for record in listener.records)
        for record in listener.records:
            record.add(diagnostic)
    if is_new and listener.prints:
        say(str(diagnostic))


def reported(environment: str) -> tuple[Diagnostic, ...]:
    """Return what the enclosing blocks have heard about the environment with this key, or about all."""
    unique: dict[tuple[str, str], Diagnostic] = {}
    with _lock:
        for record in _listener.get().records:
            for one in record.about(environment):
                unique.setdefault((one.code, one.message), one)
    return tuple(unique.values())


@contextmanager
def recording(earlier: Iterable[Diagnostic] = ()) -> Iterator[list[Diagnostic]]:
    """Yield a list that takes the diagnostics reported in the block. Each is also printed, once.

    The list starts with `earlier`, which are not printed again.
    """
    found = list(earlier)
    with recording_to(found):
        yield found


def recording_to(found: list[Diagnostic]) -> AbstractContextManager[None]:
    """Do as `recording`, with a list that outlasts the block."""
    outer = _listener.get()
    if any(record.found is found for record in outer.records):
        return _listening(outer)
    return _listening(replace(outer, records=(*outer.records, _Record(found))))


@contextmanager
def collecting() -> Iterator[list[Diagnostic]]:
    """Yield a list that takes the diagnostics reported in the block. They are not printed or passed on."""
    found: list[Diagnostic] = []
    with _listening(replace(_listener.get(), records=(_Record(found),), prints=False)):
        yield found


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the block's diagnostics and its progress messages. Use it for a trial that is thrown away."""
    with collecting(), redirect_stderr(io.StringIO()):
        yield


@contextmanager
def about(environment: str) -> Iterator[None]:
    """Attribute to the environment with this key those diagnostics of the block that name none."""
    with _listening(replace(_listener.get(), environment=environment)):
        yield


def with_this_listener(function: Callable[P, T]) -> Callable[P, T]:
    """Return a function whose diagnostics go where the caller's go now, whichever thread runs it."""
    listener = _listener.get()

    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with _listening(listener):
            return function(*args, **kwargs)

    return call


@contextmanager
def _listening(listener: _Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
