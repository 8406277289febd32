"""Show which parts of the store running processes are using, so that nothing deletes those.

A lease is a locked file. The system releases a killed process's lock, so a lease ends with its owner.
"""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache

from envbuild.base.progress import say
from envbuild.store.blobs import Store
from envbuild.store.layout import LOCKS

# 0.2.0 has the first name too, and may share the store.
_BUILD, _COMMAND = "lease", "command"
_PROCESS = secrets.token_hex(4)
# On some file systems, modification times are only this precise.
_MTIME_RESOLUTION_SECONDS = 2
# A store may be full, read-only, or on a file system that has no locks.
_CANNOT_LOCK = (OSError, NotImplementedError)


@dataclass(frozen=True)
class Use:
    """What running processes need of the store."""

    has_commands: bool = False
    """Whether another envbuild is running. It may need anything but the results of build steps."""
    builds_since: float = math.inf
    """When the oldest running build began. It may need the results that have been used since."""

    @property
    def has_builds(self) -> bool:
        return self.builds_since < math.inf


def command_lease(store: Store) -> AbstractContextManager[None]:
    """Keep `clean` from deleting downloads, data and working files during the block."""
    return _lease(store, _COMMAND)


def build_lease(store: Store) -> AbstractContextManager[None]:
    """Keep `clean` and the size limit from deleting the steps' results that the block writes or reads."""
    return _lease(store, _BUILD)


@contextmanager
def deleting(store: Store) -> Iterator[Use]:
    """Yield what is in use. No new lease begins during the block, so the answer holds."""
    with _gate(store):
        yield current_use(store)


def current_use(store: Store) -> Use:
    builds = [started for started, _ in _held(store, _BUILD)]
    others = [process for _, process in _held(store, _COMMAND) if process != _PROCESS]
    return Use(bool(builds or others), min(builds, default=math.inf))


@contextmanager
def _gate(store: Store) -> Iterator[None]:
    announce = cache(lambda: say("Waiting for another envbuild to finish freeing disk space"))
    with ExitStack() as held:
        with suppress(*_CANNOT_LOCK):
            held.enter_context(store.exclusive("deleting", announce))
        yield


@contextmanager
def _lease(store: Store, kind: str) -> Iterator[None]:
    from filelock import FileLock

    started = int(time.time()) - _MTIME_RESOLUTION_SECONDS
    path = store.root / LOCKS / f"{kind}-{started}-{_PROCESS}-{secrets.token_hex(4)}"
    try:
        with ExitStack() as held:
            with suppress(*_CANNOT_LOCK), _gate(store):
                held.enter_context(FileLock(path, thread_local=False))
            yield
    finally:
        with suppress(OSError):
            path.unlink()


def _held(store: Store, kind: str) -> Iterator[tuple[int, str]]:
    """Yield the start time and the process of each lease that is held, and delete the others."""
    from filelock import FileLock

    for path in store.root.glob(f"{LOCKS}/{kind}-*"):
        try:
            with FileLock(path, timeout=0):
                pass
            path.unlink(missing_ok=True)
        # filelock's Timeout is an OSError. Another user's lease cannot be tested, and so counts as held.
        except _CANNOT_LOCK:
            _, started, process = path.name.split("-")[:3]
            yield int(started), process
