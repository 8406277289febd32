"""Run rattler's coroutines from code that is not asynchronous."""

import asyncio
import threading
import weakref
from collections.abc import Coroutine
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from envbuild.base.threads import ThreadPool

T = TypeVar("T")

# The wait takes microseconds. This limit matters only if rattler starts to keep its threads attached.
_PATIENCE_SECONDS = 10


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Return a coroutine's result. It runs in a thread, since a notebook's own thread already has a loop."""
    pool = ThreadPool(1)
    try:
        return pool.submit(_run_in_new_loop, coroutine).result()
    finally:
        pool.shutdown(wait=False)


def _run_in_new_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    with closing(_Loop()) as loop:
        try:
            return loop.run_until_complete(coroutine)
        finally:
            loop.wait_for_callers()


class _Token:
    """A thread-local value, which Python deletes as a native thread detaches from the interpreter."""


class _Loop(asyncio.SelectorEventLoop):
    """A loop that can wait for the native threads that have called it.

    rattler hands over a result from a thread of its own, which then needs the GIL once more to return. Python
    does not wait for such a thread, and the process crashes if the interpreter has shut down by then.
    """

    def __init__(self) -> None:
        super().__init__()
        self._caller = threading.local()
        self._tokens: list[weakref.ref[_Token]] = []
        self._detached: SimpleQueue[object] = SimpleQueue()

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        self._caller.token = token = _Token()
        # `put` is written in C, so the thread holds the GIL from that call until it has left.
        self._tokens.append(weakref.ref(token, self._detached.put))
        return super().call_soon_threadsafe(callback, *args, context=context)

    def wait_for_callers(self) -> None:
        with suppress(Empty):
            for _ in self._tokens:
                self._detached.get(timeout=_PATIENCE_SECONDS)
