"""Leases, which show that a process is still using something.

A lease is a private folder with a locked file beside it. The system releases a killed process's lock, so a
lease that can be locked is abandoned, and the next process tidies up after its owner.
"""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NAME_LENGTH = 16


class Lease:
    """A lease that this process holds. Get one from `take` or `abandoned`."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock

        self.folder = folder
        self._lock = FileLock(f"{folder}.lock", thread_local=False)

    @classmethod
    def take(cls, parent: Path, prefix: str) -> "Lease":
        """Make a new lease in `parent`, whose name starts with `prefix`."""
        lease = cls(parent / (prefix + secrets.token_hex(_NAME_LENGTH // 2)))
        try:
            lease._lock.acquire()
            lease.folder.mkdir(0o700)
        except BaseException:
            lease.end()
            raise
        return lease

    @classmethod
    def abandoned(cls, parent: Path, prefix: str) -> Iterator["Lease"]:
        """Yield the leases whose owners have ended. Each is held until the next is asked for.

        One that the caller does not `end` stays for a later process.
        """
        for folder in existing(parent, prefix):
            lease = cls(folder)
            try:
                lease._lock.acquire(blocking=False)
            # filelock's Timeout is an OSError. Another user's lease cannot be tested, and so counts as held.
            except OSError:
                continue
            try:
                yield lease
            finally:
                lease.release()

    def release(self) -> None:
        """Abandon the lease, so that a later process tidies up."""
        self._lock.release()

    def end(self) -> None:
        """Remove the lease, with all that is in its folder."""
        if os.name == "nt":
            # git makes its files read-only, and Windows does not delete such files.
            for file in self.folder.rglob("*"):
                with suppress(OSError):
                    file.chmod(stat.S_IWRITE)
        shutil.rmtree(self.folder, ignore_errors=True)
        # rmtree gives up on another user's private folder even if it is empty.
        with suppress(OSError):
            self.folder.rmdir()
        self.release()
        with suppress(OSError):
            os.unlink(self._lock.lock_file)


def existing(parent: Path, prefix: str) -> list[Path]:
    """Return the folders of the leases, whether held or abandoned. `prefix` may have wildcards."""
    return [path for path in parent.glob(prefix + "[0-9a-f]" * _NAME_LENGTH) if path.is_dir()]


def end_abandoned(parent: Path, prefix: str) -> None:
    for lease in Lease.abandoned(parent, prefix):
        lease.end()
