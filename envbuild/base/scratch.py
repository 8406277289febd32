"""Temporary folders that a later run removes if the process that made them was killed."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".envbuild-scratch-"


@contextmanager
def folder(parent: Path) -> Iterator[Path]:
    """Yield a new private folder in `parent`, and remove it afterwards.

    A lock beside the folder shows that it is in use. The system releases a killed process's lock.
    """
    from filelock import FileLock

    sweep(parent)
    path = parent / f"{PREFIX}{secrets.token_hex(8)}"
    with ExitStack() as cleanup:
        cleanup.callback(_remove, path)
        # A cluster's file system may have no locks. Nothing is swept there.
        with suppress(NotImplementedError):
            cleanup.enter_context(FileLock(_lock_of(path)))
        path.mkdir(0o700)
        yield path


def beside(path: Path) -> AbstractContextManager[Path]:
    """Make a temporary folder beside `path`, since the system's is often too small for an image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return folder(path.parent)


def sweep(parent: Path) -> None:
    """Remove the folders in `parent` that `folder` made for processes that have ended."""
    for path in parent.glob(f"{PREFIX}{'?' * 16}"):
        from filelock import FileLock

        # filelock's Timeout, for a lock that is held, is an OSError.
        with suppress(OSError, NotImplementedError):
            with FileLock(_lock_of(path), timeout=0):
                pass
            _remove(path)


def _lock_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _remove(path: Path) -> None:
    # git makes its files read-only, and Windows does not delete such files.
    for file in path.rglob("*") if os.name == "nt" else ():
        with suppress(OSError):
            file.chmod(stat.S_IWRITE)
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        _lock_of(path).unlink()
