"""Keep the store's derived files within a size limit, by evicting the least recently used.

Downloads are never evicted: they may no longer be available, and `--offline` depends on them.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from envbuild import paths
from envbuild.store.blobs import FILE_HASHES, TREES, Store

# On some file systems, modification times are only this precise.
_MTIME_RESOLUTION_SECONDS = 2


@contextmanager
def in_use(store: Store, limit: int) -> Iterator[None]:
    """Hold a lease, so that no other envbuild process evicts the files used in this block.

    Afterwards, evict derived files until they fit in `limit` bytes.
    """
    lease = (
        store.folder("locks") / f"lease-{int(time.time()) - _MTIME_RESOLUTION_SECONDS}-{secrets.token_hex(4)}"
    )
    try:
        with FileLock(lease):
            yield
    finally:
        with suppress(OSError):
            lease.unlink(missing_ok=True)
            _evict(store, limit)


def _evict(store: Store, limit: int) -> None:
    # List the files before the leases, so that the lease of whoever wrote a listed file is seen.
    candidates = sorted(_derived(store))
    oldest_lease = min(_leases(store), default=float("inf"))
    excess = sum(size for _, size, _ in candidates) - limit
    for used, size, files in candidates:
        if used < oldest_lease and excess > 0:
            excess -= size
            for file in files:
                with suppress(OSError):
                    file.unlink()


def _leases(store: Store) -> Iterator[int]:
    """Yield the start time of each lease that is still held, and delete the stale ones."""
    for path in store.root.glob("locks/lease-*"):
        try:
            with FileLock(path, timeout=0):
                pass
            path.unlink(missing_ok=True)
        except Timeout:
            yield int(path.name.split("-")[1])


def _derived(store: Store) -> Iterator[tuple[float, int, list[Path]]]:
    """Yield the last use, size and files of each item that can be rebuilt."""
    for folder in (TREES, FILE_HASHES, "derived"):
        for path in store.root.glob(f"{folder}/*"):
            with suppress(OSError):
                files = [path]
                if folder == "derived" and len(name := path.read_bytes().hex()) == 64:
                    files += [] if (store.root / "added" / name).exists() else [store.path(name)]
                if not path.name.startswith(paths.MARKER_FILE):
                    yield path.stat().st_mtime, sum(file.stat().st_size for file in files), files
