"""When envbuild was building. BuildKit labels no cached context, so `clean` tells ours by their times."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from envbuild.store.blobs import Store


@contextmanager
def recorded(store: Store) -> Iterator[None]:
    started = time.time()
    try:
        yield
    finally:
        with suppress(OSError), (store.folder("builds") / "times").open("a") as file:
            file.write(f"{started} {time.time()}\n")


def read(store: Store) -> list[tuple[float, float]]:
    spans = []
    with suppress(FileNotFoundError):
        for line in (store.root / "builds/times").read_text().splitlines():
            with suppress(ValueError):
                start, end = map(float, line.split())
                spans.append((start, end))
    return spans
