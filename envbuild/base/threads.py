"""The thread pool that all of envbuild uses."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from envbuild.base.diagnostics import with_this_listener

P = ParamSpec("P")
T = TypeVar("T")


class ThreadPool(ThreadPoolExecutor):
    """A pool in which a task's warnings and notices go to the listener of the code that submitted it."""

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return super().submit(with_this_listener(function), *args, **kwargs)
