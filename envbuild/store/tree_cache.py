"""Trees in the store, by the key of the step that made them.

Each is one file: the contents, then an index as JSON, then the index's SHA-256 and length. It appears whole
or not at all. Layers are streamed from these files, so the store holds an image's bytes only once.
"""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from envbuild.cancellation import Cancellation
from envbuild.store.blobs import TREES, Store
from envbuild.store.tree import Entry, Tree, read_range

_TRAILER = 32 + 8


class TreeWriter:
    """Collects one tree. Contents go straight to disk, so a package of any size needs little memory."""

    def __init__(self, file: BinaryIO, cancellation: Cancellation) -> None:
        self.entries: dict[str, Entry] = {}
        self.notes: dict[str, Any] = {}
        self.replaces = False
        self.file = file
        self.end = 0
        """Where the next content goes."""
        self._cancellation = cancellation
        self._offsets: dict[str, int] = {}

    def write(self, chunks: Iterable[bytes], mode: int = 0o644) -> Entry:
        """Store a file's content. `chunks` may come from `read`."""
        start, total = self.end, hashlib.sha256()
        for chunk in chunks:
            self._cancellation.check()
            total.update(chunk)
            if self.file.tell() != self.end:
                self.file.seek(self.end)
            self.end += self.file.write(chunk)
        return Entry("file", mode, total.hexdigest(), self.end - start, start)

    def shared(self, last: Entry) -> Entry:
        """Give up the content that was written last if an earlier one is equal. Wheels ship whole copies."""
        offset = self._offsets.setdefault(last.digest, last.offset)
        if offset != last.offset:
            self.end = last.offset
        return last._replace(offset=offset)

    def read(self, entry: Entry) -> Iterator[bytes]:
        return read_range(self.file, entry.offset, entry.size)

    def finish(self) -> None:
        rows = [(path, *entry[:5], *entry.owner) for path, entry in self.entries.items()]
        index = json.dumps([rows, self.notes, self.replaces], separators=(",", ":")).encode()
        self.file.seek(self.end)
        self.file.write(index + hashlib.sha256(index).digest() + len(index).to_bytes(8, "big"))
        self.file.truncate()


class TreeCache:
    def __init__(self, store: Store, *, reuse: bool = True, folder: Path | None = None) -> None:
        """With `reuse` False, only what this object made counts. `folder` replaces the store's."""
        self._store = store
        self._reuse = reuse
        self._folder = folder or store.folder(TREES)
        self._known: dict[str, Tree] = {}

    def find(self, key: str) -> Tree | None:
        if key not in self._known and self._reuse and (tree := _read(self._folder / key)):
            self._known[key] = tree
        return self._known.get(key)

    def forget_missing(self) -> None:
        self._known = {key: tree for key, tree in self._known.items() if (self._folder / key).exists()}

    def drop(self, key: str) -> None:
        self._known.pop(key, None)
        (self._folder / key).unlink(missing_ok=True)

    def obtain(self, key: str, fill: Callable[[TreeWriter], None], cancellation: Cancellation) -> Tree:
        """The tree, made if need be. Of several threads or processes that want it, only one makes it."""
        if tree := self.find(key):
            return tree
        with self._store.exclusive(key, cancellation.check):
            if not self.find(key):
                with self.writing(key, cancellation) as writer:
                    fill(writer)
        return self._known[key]

    @contextmanager
    def writing(self, key: str, cancellation: Cancellation) -> Iterator[TreeWriter]:
        path = self._folder / key
        draft = path.with_name(f"{key}.{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("w+b", buffering=1 << 18) as file:
                writer = TreeWriter(file, cancellation)
                yield writer
                writer.finish()
            # No fsync: what a power cut tears fails its hash when it is read.
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
        entries = {name: Entry(*entry[:5], path, entry.owner) for name, entry in writer.entries.items()}
        self._known[key] = Tree(entries, writer.notes, writer.replaces)

    def digest_of(self, layer_key: str) -> str | None:
        """A layer's digest, if it has been written before. Knowing it spares reading the layer."""
        path = self._folder / f"{layer_key}.digest"
        with suppress(OSError):
            if len(saved := path.read_bytes()) == 32:
                os.utime(path)
                return f"sha256:{saved.hex()}"
        return None

    def note_digest(self, layer_key: str, digest: str) -> None:
        (self._folder / f"{layer_key}.digest").write_bytes(bytes.fromhex(digest.removeprefix("sha256:")))


def _read(path: Path) -> Tree | None:
    try:
        with path.open("rb") as file:
            file.seek(-_TRAILER, os.SEEK_END)
            expected, length = file.read(32), int.from_bytes(file.read(8), "big")
            file.seek(-_TRAILER - length, os.SEEK_END)
            index = file.read(length)
        # Its time tells how recently it was used.
        os.utime(path)
    except (OSError, OverflowError, ValueError):
        return None
    if hashlib.sha256(index).digest() != expected:
        return None
    rows, notes, replaces = json.loads(index)
    entries = {
        name: Entry(kind, mode, digest, size, offset, path, (user, group))
        for name, kind, mode, digest, size, offset, user, group in rows
    }
    return Tree(entries, notes, replaces)
