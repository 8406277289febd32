"""Warnings and notices. They are values, so that the CLI can print them, and JSON and the API return them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from envbuild.base.logins import hide_logins
from envbuild.base.progress import say


@dataclass(frozen=True)
class Diagnostic:
    """Something that the user should know, and that does not stop the work."""

    code: str
    """A stable name for the kind, such as `files-left-out`. The message's words may change."""
    message: str
    level: Literal["warning", "notice"] = "warning"
    environment: str | None = None
    """The key of the environment that it is about, or None if it is about all of them."""

    def __str__(self) -> str:
        return f"warning: {self.message}" if self.level == "warning" else self.message

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message}


def _print(diagnostic: Diagnostic) -> None:
    say(str(diagnostic))


_listener: ContextVar[Callable[[Diagnostic], None]] = ContextVar("listener", default=_print)


def warn(code: str, message: str, *, environment: str | None = None) -> None:
    """Report something that the user may have to act on."""
    report(Diagnostic(code, hide_logins(message), "warning", environment))


def notice(code: str, message: str, *, environment: str | None = None) -> None:
    """Report a choice that envbuild made for the user, and that needs no action."""
    report(Diagnostic(code, hide_logins(message), "notice", environment))


def report(diagnostic: Diagnostic) -> None:
    _listener.get()(diagnostic)


@contextmanager
def collecting() -> Iterator[list[Diagnostic]]:
    """Yield a list that takes the diagnostics reported in the block. They are not printed or passed on."""
    found: list[Diagnostic] = []
    token = _listener.set(found.append)
    try:
        yield found
    finally:
        _listener.reset(token)
