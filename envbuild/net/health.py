"""Remember how each mirror has behaved during one command, and decide when to prefer another.

Every address has an expected speed, which is infinite until it disappoints. The address with the highest is
asked first. So a dead mirror costs one wait, and if all are slow, the fastest is left to finish.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from envbuild.base.cancellation import Cancellation
from envbuild.base.diagnostics import notice
from envbuild.net.urls import strip_credentials

# Speeds are in bytes per second.
SLOW = 50_000
USELESS = 100
# A server that throttles comes after a mirror that is merely slow, but before one that hardly works.
_THROTTLED = 1_000
_REMEMBERED_SECONDS = 300


class Address(str):
    """An address, with the mirror that it is on. A plain string stands for a mirror of its own."""

    mirror: str
    throttles: bool
    """Whether the mirror limits its rate, so that it is a last resort and must be asked gently."""

    @classmethod
    def on(cls, mirror: str, address: str, *, throttles: bool = False) -> "Address":
        made = cls(address)
        made.mirror, made.throttles = mirror, throttles
        return made


def origin_of(address: str) -> str:
    """Return the scheme and host of an address, without its login."""
    return "/".join(strip_credentials(address).split("/")[:3])


class Postponed(Exception):
    """Another address should be tried first. This one is expected to give `speed`."""

    def __init__(self, speed: float) -> None:
        super().__init__(speed)
        self.speed = speed


@dataclass(frozen=True)
class Turn:
    """The attempt at one address out of several."""

    address: str
    rival: float = 0
    """The highest speed that is expected of the other addresses."""

    @property
    def minimum_speed(self) -> float:
        """The speed below which another address is better, or 0 if none is worth leaving for."""
        return min(SLOW, self.rival / 4) if self.rival >= USELESS else 0


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)
"""Set by `first_of`, so that every request that a source makes for an address belongs to that turn."""


class MirrorHealth:
    """What is known about one mirror. All threads share it."""

    def __init__(self, address: str) -> None:
        # Only the server is named, because a path can hold a token.
        self.name = origin_of(address)
        self.throttles = isinstance(address, Address) and address.throttles
        self.answers = 0
        """How many requests it has served."""
        self._speed = math.inf
        self._refusal = ""
        self._demoted_until = self._paused_until = 0.0
        self._connection = threading.Lock()
        self._lock = threading.Lock()
        self._said: set[str] = set()

    @property
    def speed(self) -> float:
        """The speed to expect. A mirror gets a new chance after a few minutes."""
        measured = self._speed if time.monotonic() < self._demoted_until else math.inf
        return min(measured, _THROTTLED) if self.throttles else measured

    @property
    def refusal(self) -> str:
        """Why it is not worth asking at all for now, or an empty string."""
        return self._refusal if time.monotonic() < self._demoted_until else ""

    def demote(self, reason: str, speed: float, turn: Turn, *, give_up: bool = False) -> None:
        """Record that the mirror is slow or down, and tell the user if another address will be tried."""
        self._speed, self._refusal = speed, reason if give_up else self.refusal
        self._demoted_until = time.monotonic() + _REMEMBERED_SECONDS
        if turn.rival:
            self.notice_once("mirror-left", f"{reason}; trying another address")

    def pause(self, seconds: float) -> None:
        """Ask every thread to leave the mirror alone for that long."""
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    @property
    def pause_left(self) -> float:
        return max(0, self._paused_until - time.monotonic())

    @contextmanager
    def connection(self, cancellation: Cancellation) -> Iterator[None]:
        """Hold the one connection that a throttling mirror is given. Other mirrors have no limit."""
        if not self.throttles:
            yield
            return
        self.notice_once(
            "mirror-throttles", "falling back on this archive, which limits its rate and may be slow"
        )
        while not self._connection.acquire(timeout=0.2):
            cancellation.check()
        try:
            yield
        finally:
            self._connection.release()

    def notice_once(self, code: str, message: str) -> None:
        with self._lock:
            is_new = code not in self._said
            self._said.add(code)
        if is_new:
            notice(code, f"{self.name}: {message}")
