"""Progress messages and bars, on stderr. The CLI prints results separately, on stdout."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_lock = threading.Lock()
_bars: "Progress | None" = None


def say(message: str) -> None:
    """Print a status message on stderr."""
    # While bars are showing, rich replaces sys.stderr and prints above them.
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


def human_size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.{2 if unit == 'GB' else 0}f} {unit}"
    return f"{size} B"


@contextmanager
def bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar for one transfer, and yield a function to call with the bytes done so far.

    Any thread may open a bar.
    """
    with _row(label, total) as update:
        of_total = f" of {human_size(total)}" if total else ""
        yield lambda done: update(completed=done, amount=human_size(done) + of_total)


@contextmanager
def activity(label: str) -> Iterator[None]:
    """Show a label and the elapsed time, for work whose progress cannot be measured."""
    with _row(label, None):
        yield


@contextmanager
def _row(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    global _bars
    if not sys.stderr.isatty():
        yield lambda **_values: None
        return
    with _lock:
        bars = _bars = _bars or _start_bars()
        task = bars.add_task(label, total=total, amount="")
    try:
        yield partial(bars.update, task)
    finally:
        with _lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()
                _bars = None


def end_bars() -> None:
    """Before an abrupt exit, remove the bars of other threads, so that the terminal gets its cursor back."""
    _lock.acquire()  # It is never released, so no thread starts another.
    if _bars:
        _bars.stop()


def _start_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description:.60}", markup=False),
        progress.BarColumn(20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[amount]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars
