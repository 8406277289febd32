"""Record which files appear in a project's folder while `envbuild run` is running.

The record is in the cache, so that nothing is written into the user's folder.
"""

import json
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from envbuild import atomic, paths
from envbuild.hashing import digest
from envbuild.project.walk import walk

OUTPUTS = "outputs"
"""The cache's folder for these records."""
_APPEARED = "appeared.json"
_BEFORE = ".before"


def appeared_in_runs(folder: Path, present: Collection[str]) -> set[str]:
    """Return those of the folder's `present` paths that appeared during a run, finished or not."""
    record, found = _record_of(folder), set[str]()
    # A run that ends updates the total before it removes its own listing, so the listings are read first.
    for listing in record.glob(f"*{_BEFORE}"):
        if (before := _read(listing)) is not None:
            found.update(name for name in present if name not in before)
    return found.union((_read(record / _APPEARED) or set()).intersection(present))


@contextmanager
def watching(folder: Path) -> Iterator[None]:
    """Record the files and folders that appear in `folder` during the block."""
    paths.make_cache_folder(paths.cache_folder() / OUTPUTS)
    (record := _record_of(folder)).mkdir(exist_ok=True)
    listing = record / f"{secrets.token_hex(6)}{_BEFORE}"
    try:
        with FileLock(listing.with_suffix(".lock")):
            atomic.write_text(listing, json.dumps(sorted(_settle(folder))))
            yield
    finally:
        # If this fails, the listing stays, and the next run settles it.
        with suppress(OSError):
            _settle(folder)


def _settle(folder: Path) -> set[str]:
    """Add the files of the runs that have ended to the total, and return the paths that the folder has now.

    A path that no longer exists is forgotten, so the user may create a file of that name.
    """
    record = _record_of(folder)
    with FileLock(record / "settling"):
        ended = [listing for listing in record.glob(f"*{_BEFORE}") if _has_ended(listing)]
        present = {name for name, _ in walk(folder, {})}
        old = _read(record / _APPEARED) or set()
        total = {name for name in old if name in present or os.path.lexists(folder / name)}
        for listing in ended:
            if (before := _read(listing)) is not None:
                total |= present - before
        if total != old:
            atomic.write_text(record / _APPEARED, json.dumps(sorted(total)))
        for listing in ended:
            listing.unlink()
            listing.with_suffix(".lock").unlink(missing_ok=True)
    return present


def _has_ended(listing: Path) -> bool:
    with suppress(Timeout), FileLock(listing.with_suffix(".lock"), timeout=0):
        return True
    return False


def _record_of(folder: Path) -> Path:
    return paths.cache_folder() / OUTPUTS / digest(os.fsencode(os.path.realpath(folder)))


def _read(path: Path) -> set[str] | None:
    with suppress(FileNotFoundError, ValueError):
        return set(json.loads(path.read_bytes()))
    return None
