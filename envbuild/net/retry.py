"""Decide whether to repeat a failed request, to wait for a slow one, or to leave for another mirror."""

import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import requests
import urllib3

from envbuild.base import progress
from envbuild.base.cancellation import Cancellation
from envbuild.net.health import SLOW, Address, MirrorHealth, Postponed, Turn, current_turn, origin_of

T = TypeVar("T")


@dataclass(frozen=True)
class Backoff:
    """How often a request is tried, and the pauses between attempts, in seconds. Each pause doubles."""

    attempts: int
    first_pause: float
    longest_pause: float


# The Hugging Face Hub counts requests over five minutes.
ORDINARY = Backoff(attempts=4, first_pause=0.5, longest_pause=360)
THROTTLED = Backoff(attempts=6, first_pause=5, longest_pause=600)
PATIENT = Backoff(attempts=7, first_pause=0.5, longest_pause=360)
"""For work that is dear to lose, on a server that has just answered."""
WINDOW = 20.0
"""The number of seconds over which a speed is measured."""
_ASKED_PAUSES = 6
"""How often a request waits as long as the server asks, unless other requests are served meanwhile."""
_TIMED_OUT = "timed out"
_NOTICEABLE_PAUSE = 5
_QUOTA_FIELD = re.compile(r"\b(r|t|remaining|reset)\s*=\s*(\d{1,9})\b")


class Unavailable(Exception):
    """A request to one address failed. Another address may still work."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class TransientError(Unavailable):
    """A failure that is worth retrying, after `pause` seconds if that is given."""

    def __init__(self, reason: str, pause: float | None = None) -> None:
        super().__init__(reason)
        self.pause = pause


class Transfer:
    """Counts the bytes that one request has received, so that it can be abandoned at any point.

    A socket's timeout is not enough: it starts again with every byte, and does not cover looking up a name.
    """

    def __init__(self) -> None:
        self.received = 0
        self._lock = threading.Lock()
        self._abandoned = False

    @contextmanager
    def receiving(self, size: int) -> Iterator[None]:
        """Hold this while writing `size` received bytes. It keeps an abandoned request from writing."""
        with self._lock:
            if self._abandoned:
                raise CancelledError
            self.received += size
            yield

    def run(
        self, request: Callable[["Transfer"], T], cancellation: Cancellation, judge: Callable[[float], None]
    ) -> T:
        """Run `request` on another thread, and return its result.

        After each window, `judge` is called with the bytes per second. It can raise to abandon the request.
        """
        result: Future[T] = Future()

        def work() -> None:
            try:
                result.set_result(request(self))
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=work, name="request", daemon=True).start()
        started, before = time.monotonic(), 0
        try:
            while not wait([result], timeout=WINDOW / 100).done:
                cancellation.check()
                if (elapsed := time.monotonic() - started) >= WINDOW:
                    judge((self.received - before) / elapsed)
                    started, before = time.monotonic(), self.received
            return result.result()
        finally:
            with self._lock:
                self._abandoned = True


class Retrier:
    """Runs the requests of one command, and keeps what they reveal about each mirror."""

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._mirrors: dict[str, MirrorHealth] = {}
        self._running: set[Transfer] = set()

    def run(self, url: str, request: Callable[[Transfer], T], backoff: Backoff | None = None) -> T:
        """Return the result of `request`, or raise Unavailable.

        Within `first_of`, raise Postponed if another address is more promising.
        """
        turn = current_turn.get() or Turn(origin_of(url))
        key = turn.address.mirror if isinstance(turn.address, Address) else turn.address
        mirror = self._mirrors.setdefault(key, MirrorHealth(turn.address))
        if mirror.speed < turn.rival:
            raise Postponed(mirror.speed)
        with mirror.connection(self._cancellation):
            return self._repeat(
                request, mirror, turn, backoff or (THROTTLED if mirror.throttles else ORDINARY)
            )

    def _repeat(
        self, request: Callable[[Transfer], T], mirror: MirrorHealth, turn: Turn, backoff: Backoff
    ) -> T:
        started, received = time.monotonic(), 0
        failures, waits, answers = 0, 0, mirror.answers
        while True:
            if mirror.refusal:
                raise Unavailable(mirror.refusal)
            if mirror.pause_left:
                self._cancellation.sleep(mirror.pause_left)
            transfer = Transfer()
            try:
                result = self._attempt(request, transfer, mirror, turn)
            except TransientError as error:
                reason, asked = str(error), error.pause
            else:
                mirror.answers += 1
                return result
            if asked:
                # Parallel requests share a quota, so one of them may lose its turn many times.
                waits = waits + 1 if mirror.answers == answers else 1
                answers = mirror.answers
            else:
                failures += 1
            received += transfer.received
            pause = backoff.first_pause * 2 ** (failures - 1) if asked is None else asked
            if pause > backoff.longest_pause:
                reason += f" (it asks for a pause of {pause:.0f} s)"
                mirror.demote(reason, 0, turn, give_up=True)
                break
            mirror.pause(asked or 0)
            is_dead = reason == _TIMED_OUT and mirror.speed == 0 and not turn.minimum_speed
            if failures == backoff.attempts or waits == _ASKED_PAUSES or is_dead:
                # Otherwise each file in the queue for a throttling mirror would sit through the same pauses.
                mirror.demote(reason, 0, turn, give_up=mirror.throttles or waits == _ASKED_PAUSES)
                break
            spent = time.monotonic() - started + pause
            is_stalled = turn.rival == math.inf and spent > WINDOW and received < SLOW * spent
            if is_stalled or (reason == _TIMED_OUT and turn.minimum_speed):
                mirror.demote(reason, 0, turn)
                raise Postponed(0)
            if pause >= _NOTICEABLE_PAUSE or reason == _TIMED_OUT:
                progress.say(f"{mirror.name}: {reason}; trying again in {math.ceil(pause)} s")
            self._cancellation.sleep(pause)
        raise Unavailable(reason)

    def _attempt(
        self, request: Callable[[Transfer], T], transfer: Transfer, mirror: MirrorHealth, turn: Turn
    ) -> T:
        def judge(own_speed: float) -> None:
            # Parallel downloads share the link.
            speed = own_speed * len(self._running)
            seconds = f"{WINDOW:g} s"
            size = progress.human_size(round(own_speed * WINDOW))
            reason = f"it sent only {size} in {seconds}" if speed else f"it sent nothing for {seconds}"
            if speed < turn.minimum_speed:
                mirror.demote(reason, speed, turn)
                raise Postponed(speed)
            if speed < SLOW:
                mirror.notice_once("mirror-slow", f"{reason}; waiting, since no other address is better")

        self._running.add(transfer)
        try:
            return transfer.run(request, self._cancellation, judge)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            reason, permanent = _classify_network_error(error)
            if not permanent:
                raise TransientError(reason) from None
            mirror.demote(reason, 0, turn)
            raise Unavailable(reason) from None
        finally:
            self._running.remove(transfer)


def _classify_network_error(error: Exception) -> tuple[str, bool]:
    """Return a short reason that contains no address, and whether the failure is permanent."""
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE" in str(error):
        return "its certificate is not trusted (set ca_bundle in the settings file)", True
    if isinstance(error, requests.exceptions.ProxyError):
        # A proxy that forbids a host will not change its mind, however long the pauses are.
        if re.search("Tunnel connection failed: 40[37]", str(error)):
            return "the proxy forbids it, or needs a login", True
        return "the proxy cannot be reached, or refused", False
    if isinstance(error, requests.exceptions.InvalidSchema) and "SOCKS" in str(error):
        return "envbuild cannot use a SOCKS proxy; give it an HTTP one", True
    if isinstance(error, ValueError):
        return "not an http(s) address", True
    if "NameResolutionError" in str(error):
        return "its name does not resolve", True
    if "refused" in str(error):
        return "connection refused", False
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return _TIMED_OUT, False
    return "the connection broke", False


def asked_pause(headers: Mapping[str, str]) -> float | None:
    """Return the longest pause, in seconds, that `Retry-After` or `RateLimit` asks for, if they do."""
    return max(_pauses(headers), default=None)


def _pauses(headers: Mapping[str, str]) -> Iterator[float]:
    with suppress(KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        yield urllib3.Retry().parse_retry_after(headers["Retry-After"])
    # The Hugging Face Hub sends "api";r=0;t=55 for each quota. Earlier drafts had remaining=0, reset=55.
    for quota in re.split(r',\s*(?=")', headers.get("RateLimit", "")):
        numbers = {name: int(value) for name, value in _QUOTA_FIELD.findall(quota)}
        reset = numbers.get("t", numbers.get("reset"))
        if reset is not None and not numbers.get("r", numbers.get("remaining")):
            # The time is rounded to whole seconds.
            yield reset + 1
