"""Store files by their SHA-256. Each is written atomically, and verified before it is used."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

from envbuild.base import atomic, scratch
from envbuild.base.cancellation import Cancellation
from envbuild.base.diagnostics import notice
from envbuild.base.hashing import sha256_of
from envbuild.base.leases import end_abandoned
from envbuild.base.paths import make_cache_folder
from envbuild.base.progress import say
from envbuild.store.layout import ADDED, DERIVED, FILES, INDEXES, LOCKS, PARTIAL


class Store:
    """The content-addressed file store in envbuild's cache folder. Several processes may share it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._verified: set[str] = set()

    def folder(self, name: str) -> Path:
        """Return a subfolder of the store, creating it if necessary."""
        return make_cache_folder(self.root / name)

    def scratch(self) -> AbstractContextManager[Path]:
        """Return a context manager for a temporary folder on the store's disk."""
        return scratch.folder(self.folder(PARTIAL))

    def sweep(self) -> None:
        """Remove the temporary folders that killed processes left in the store."""
        for name in (PARTIAL, INDEXES):
            end_abandoned(self.root / name, scratch.PREFIX)

    def path(self, sha256: str) -> Path:
        """Return where the file with this hash belongs, without checking that it is there."""
        return self.root / FILES / sha256

    def find(self, sha256: str) -> Path | None:
        """Return the file's path, or None if it is missing or damaged."""
        path = self.path(sha256)
        if sha256 not in self._verified:
            try:
                intact = sha256_of(path) == sha256
            except FileNotFoundError:
                return None
            if not intact:
                notice("damaged-file", f"The store's copy of {sha256[:12]} is damaged, and will be replaced.")
                return None
            self._verified.add(sha256)
        return path

    def adopt(self, temporary: Path, expected: str | None = None) -> str | None:
        """Move a finished file into the store and return its SHA-256.

        If the hash is not the `expected` one, delete the file and return None.
        """
        sha256 = sha256_of(temporary)
        if expected not in (None, sha256):
            temporary.unlink()
            return None
        # No fsync is needed: find() detects a file that a power cut damaged.
        os.replace(temporary, self.folder(FILES) / sha256)
        self._verified.add(sha256)
        return sha256

    def write(self, writer: Callable[[BinaryIO], object]) -> str:
        """Store what `writer` writes, and return its SHA-256."""
        with self.scratch() as folder:
            temporary = folder / "new"
            with temporary.open("w+b") as file:
                writer(file)
            return str(self.adopt(temporary))

    def add(self, path: Path) -> str:
        """Copy a user's file into the store and return its SHA-256.

        It may be impossible to download, so it is marked for `envbuild clean` to keep.
        """
        with path.open("rb") as source:
            sha256 = self.write(lambda file: shutil.copyfileobj(source, file, 1 << 20))
        (self.folder(ADDED) / sha256).touch()
        return sha256

    def derive(self, key: str, writer: Callable[[BinaryIO], None]) -> Path:
        """Return a file derived from locked inputs, calling `writer` to make it if it is not stored.

        `key` is a hash of everything that determines its content.
        """
        pointer = self.folder(DERIVED) / key
        with self.exclusive(key):
            known = pointer.read_bytes().hex() if pointer.exists() else ""
            if len(known) == 64 and (path := self.find(known)):
                # The modification time records the last use, for eviction.
                pointer.touch()
                return path
            sha256 = self.write(writer)
            with atomic.replacing(pointer) as file:
                file.write(bytes.fromhex(sha256))
            return self.path(sha256)

    @contextmanager
    def exclusive(
        self, name: str, cancellation: Cancellation | None = None, waiting: str = ""
    ) -> Iterator[None]:
        """Hold the lock called `name` against other threads and processes.

        `waiting` is said if another holds it for a second. The system releases a killed process's lock.
        """
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder(LOCKS) / name)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                if cancellation:
                    cancellation.check()
                if waiting:
                    say(waiting)
                    waiting = ""
        try:
            yield
        finally:
            lock.release()
