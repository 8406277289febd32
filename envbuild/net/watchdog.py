"""Measure a request while it runs, so that it can be abandoned at any point.

A socket's timeout is not enough: it starts again with every byte, and does not cover looking up a name.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from typing import TypeVar

from envbuild.base.cancellation import Cancellation

T = TypeVar("T")

WINDOW = 20.0
"""The number of seconds over which a speed is measured."""


class Transfer:
    """Counts the bytes that one request has received."""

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
