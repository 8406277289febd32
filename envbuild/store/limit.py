"""Keep what the store derives within its limit, by dropping what was least recently used.

Downloads are never dropped: they may not be had again, and `--offline` counts on them.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from envbuild import paths
from envbuild.store.blobs import FILE_HASHES, TREES, Store

# Files' times are coarser than the clock, by up to this on some file systems.
_COARSEST_SECONDS = 2


@contextmanager
def in_use(store: Store, limit: int) -> Iterator[None]:
    """No other envbuild drops what is used in here. Afterwards the store is brought within `limit` bytes."""
    lease = store.folder("locks") / f"lease-{int(time.time()) - _COARSEST_SECONDS}-{secrets.token_hex(4)}"
    try:
        with FileLock(lease):
            yield
    finally:
        with suppress(OSError):
            lease.unlink(missing_ok=True)
            _shrink(store, limit)


def _shrink(store: Store, limit: int) -> None:
    # In this order, so that whoever wrote a listed file has its lease by the time that leases are read.
    found = sorted(_derived(store))
    protected = min(_leases(store), default=float("inf"))
    excess = sum(size for _, size, _ in found) - limit
    for used, size, files in found:
        # A draft that no running envbuild can be writing is what a killed one left.
        if used < protected and (excess > 0 or files[0].suffix == ".tmp"):
            excess -= size
            for file in files:
                with suppress(OSError):
                    file.unlink()


def _leases(store: Store) -> Iterator[int]:
    """When each envbuild that is using the store began to."""
    for path in store.root.glob("locks/lease-*"):
        try:
            with FileLock(path, timeout=0):
                pass
            path.unlink(missing_ok=True)
        except Timeout:
            yield int(path.name.split("-")[1])


def _derived(store: Store) -> Iterator[tuple[float, int, list[Path]]]:
    """Each thing that can be made again: when it was last used, its size, and its files."""
    for folder in (TREES, FILE_HASHES, "derived"):
        for path in store.root.glob(f"{folder}/*"):
            with suppress(OSError):
                files = [path]
                if folder == "derived" and len(name := path.read_bytes().hex()) == 64:
                    files += [] if (store.root / "added" / name).exists() else [store.path(name)]
                if path.name != paths.OWN_MARK:
                    yield path.stat().st_mtime, sum(file.stat().st_size for file in files), files
