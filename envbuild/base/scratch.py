"""Temporary folders that a later run removes if the process that made them was killed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from envbuild.base.leases import Lease, end_abandoned

PREFIX = ".envbuild-scratch-"


@contextmanager
def folder(parent: Path) -> Iterator[Path]:
    """Yield a new private folder in `parent`, and remove it afterwards."""
    end_abandoned(parent, PREFIX)
    lease = Lease.take(parent, PREFIX)
    try:
        yield lease.folder
    finally:
        lease.end()


def beside(path: Path) -> AbstractContextManager[Path]:
    """Make a temporary folder beside `path`, since the system's is often too small for an image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return folder(path.parent)
