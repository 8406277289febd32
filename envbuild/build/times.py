"""Record when envbuild was building.

BuildKit does not label cached contexts, so `clean` recognises ours by their creation times.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from envbuild.store.blobs import Store


@contextmanager
def recorded(store: Store) -> Iterator[None]:
    """Record the start and end times of the enclosed build."""
    started = time.time()
    try:
        yield
    finally:
        with suppress(OSError), (store.folder("builds") / "times").open("a") as file:
            file.write(f"{started} {time.time()}\n")


def read(store: Store) -> list[tuple[float, float]]:
    """Return the start and end time of each recorded build."""
    spans = []
    with suppress(FileNotFoundError):
        for line in (store.root / "builds/times").read_text().splitlines():
            with suppress(ValueError):
                start, end = map(float, line.split())
                spans.append((start, end))
    return spans
