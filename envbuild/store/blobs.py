"""Files by their SHA-256. A file appears whole or not at all, and is verified before each use."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from envbuild import atomic
from envbuild.hashing import sha256_of
from envbuild.paths import own_folder
from envbuild.progress import say

TREES = "trees"
"""The folder of build steps' results."""
FILE_HASHES = "file-hashes"
"""The folder of what is known of the user's own files."""


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._verified: set[str] = set()

    def folder(self, name: str) -> Path:
        return own_folder(self.root / name)

    def path(self, sha256: str) -> Path:
        return self.root / "sha256" / sha256

    def find(self, sha256: str) -> Path | None:
        """The file, if it is there and intact."""
        path = self.path(sha256)
        if sha256 not in self._verified:
            try:
                intact = sha256_of(path) == sha256
            except FileNotFoundError:
                return None
            if not intact:
                say(f"The store's copy of {sha256[:12]} is damaged, and will be replaced.")
                return None
            self._verified.add(sha256)
        return path

    def adopt(self, draft: Path, expected: str | None = None) -> str | None:
        """Move a finished file in and return its hash; or, if that is not the expected one, drop it."""
        sha256 = sha256_of(draft)
        if expected not in (None, sha256):
            draft.unlink()
            return None
        # No fsync: a file that a power cut tears is caught by find().
        os.replace(draft, self.folder("sha256") / sha256)
        self._verified.add(sha256)
        return sha256

    def write(self, writer: Callable[[BinaryIO], None]) -> str:
        draft = self.folder("partial") / f"new-{secrets.token_hex(8)}"
        try:
            with draft.open("w+b") as file:
                writer(file)
            return str(self.adopt(draft))
        finally:
            draft.unlink(missing_ok=True)

    def add(self, path: Path) -> str:
        """Take in a file of the user's. It may be one that cannot be fetched, so `clean` spares it."""
        with path.open("rb") as source:
            sha256 = self.write(lambda file: shutil.copyfileobj(source, file, 1 << 20))
        (self.folder("added") / sha256).touch()
        return sha256

    def derive(self, key: str, writer: Callable[[BinaryIO], None]) -> Path:
        """A file made from locked inputs, kept so that it is made once. `key` is a hash of how."""
        pointer = self.folder("derived") / key
        with self.exclusive(key):
            known = pointer.read_bytes().hex() if pointer.exists() else ""
            if len(known) == 64 and (path := self.find(known)):
                # Its time tells how recently it was used.
                pointer.touch()
                return path
            sha256 = self.write(writer)
            with atomic.replacing(pointer) as file:
                file.write(bytes.fromhex(sha256))
            return self.path(sha256)

    @contextmanager
    def exclusive(self, name: str, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Keep other threads and processes off one thing. The system frees the lock if we are killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder("locks") / name)
        while True:
            try:
                lock.acquire(timeout=1)
                break
            except Timeout:
                waiting()
        try:
            yield
        finally:
            lock.release()
