"""Show which parts of the store running processes are using, so that nothing deletes those."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass

from envbuild.base.leases import Lease, end_abandoned, existing
from envbuild.store.blobs import Store
from envbuild.store.layout import LOCKS

_OWN_COMMAND = f"command-{secrets.token_hex(4)}-"
# On some file systems, modification times are only this precise.
_MTIME_RESOLUTION_SECONDS = 2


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
    return _lease(store, _OWN_COMMAND)


def build_lease(store: Store) -> AbstractContextManager[None]:
    """Keep `clean` and the size limit from deleting the steps' results that the block writes or reads."""
    return _lease(store, f"build-{int(time.time()) - _MTIME_RESOLUTION_SECONDS}-")


@contextmanager
def deleting(store: Store) -> Iterator[Use]:
    """Yield what is in use. No new lease begins during the block, so the answer holds."""
    with _gate(store):
        yield current_use(store)


def current_use(store: Store) -> Use:
    starts = [int(name.split("-")[1]) for name in _held(store, "build-*-")]
    others = [name for name in _held(store, "command-*-") if not name.startswith(_OWN_COMMAND)]
    return Use(bool(starts or others), min(starts, default=math.inf))


@contextmanager
def _gate(store: Store) -> Iterator[None]:
    waiting = "Waiting for another envbuild to finish freeing disk space"
    with ExitStack() as held:
        # A store may be full or read-only.
        with suppress(OSError):
            held.enter_context(store.exclusive("deleting", waiting=waiting))
        yield


@contextmanager
def _lease(store: Store, prefix: str) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(OSError), _gate(store):
            held.callback(Lease.take(store.folder(LOCKS), prefix).end)
        yield


def _held(store: Store, prefix: str) -> list[str]:
    end_abandoned(store.root / LOCKS, prefix)
    return [folder.name for folder in existing(store.root / LOCKS, prefix)]
