"""Store trees under the key of the step that made them.

Each tree is one file: the contents, then a JSON index, then the index's SHA-256 and length. The file is
written atomically. Layers are streamed from these files, so the store holds an image's bytes only once.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from envbuild.base.cancellation import Cancellation
from envbuild.store.blobs import Store
from envbuild.store.layout import TREES
from envbuild.store.tree import Entry, Tree, read_range

_TRAILER_BYTES = 32 + 8


class TreeWriter:
    """Writes one tree. Contents go straight to disk, so a package of any size needs little memory."""

    def __init__(self, file: BinaryIO, cancellation: Cancellation) -> None:
        self.entries: dict[str, Entry] = {}
        self.notes: dict[str, Any] = {}
        self.replaces = False
        self.file = file
        self.end = 0
        """The offset at which the next file's content is written."""
        self._cancellation = cancellation
        self._offsets: dict[str, int] = {}

    def write(self, chunks: Iterable[bytes], mode: int = 0o644) -> Entry:
        """Store a file's content and return its entry. `chunks` may come from this writer's `read`."""
        start, hasher = self.end, hashlib.sha256()
        for chunk in chunks:
            self._cancellation.check()
            hasher.update(chunk)
            if self.file.tell() != self.end:
                self.file.seek(self.end)
            self.end += self.file.write(chunk)
        return Entry("file", mode, hasher.hexdigest(), self.end - start, start)

    def deduplicate(self, last: Entry) -> Entry:
        """Deduplicate the entry that was written last, and return the entry to use in its place.

        If an earlier file has the same content, the new copy is discarded. Wheels often hold duplicate files.
        """
        offset = self._offsets.setdefault(last.digest, last.offset)
        if offset != last.offset:
            self.end = last.offset
        return last._replace(offset=offset)

    def read(self, entry: Entry) -> Iterator[bytes]:
        return read_range(self.file, entry.offset, entry.size)

    def finish(self) -> None:
        """Append the index and the trailer."""
        rows = [(path, *entry[:5], *entry.owner, entry.link_group) for path, entry in self.entries.items()]
        index = json.dumps([rows, self.notes, self.replaces], separators=(",", ":")).encode()
        self.file.seek(self.end)
        self.file.write(index + hashlib.sha256(index).digest() + len(index).to_bytes(8, "big"))
        self.file.truncate()


class TreeCache:
    """The stored trees, by step key.

    If `reuse` is false, only the trees that this object wrote are found. `folder` overrides the store's
    folder for trees.
    """

    def __init__(self, store: Store, *, reuse: bool = True, folder: Path | None = None) -> None:
        self._store = store
        self._reuse = reuse
        self._folder = folder or store.folder(TREES)
        self._loaded: dict[str, Tree] = {}

    def find(self, key: str) -> Tree | None:
        if key not in self._loaded and self._reuse and (tree := _read_tree(self._folder / key)):
            self._loaded[key] = tree
        return self._loaded.get(key)

    def forget_missing(self) -> None:
        """Forget the loaded trees whose files have since been deleted."""
        self._loaded = {key: tree for key, tree in self._loaded.items() if (self._folder / key).exists()}

    def obtain(self, key: str, fill: Callable[[TreeWriter], None], cancellation: Cancellation) -> Tree:
        """Return the tree for `key`, calling `fill` to make it if it is not stored.

        If several threads or processes need the same tree, only one of them makes it.
        """
        if tree := self.find(key):
            return tree
        with self._store.exclusive(key, cancellation):
            if not self.find(key):
                with self.writing(key, cancellation) as writer:
                    fill(writer)
        return self._loaded[key]

    @contextmanager
    def writing(self, key: str, cancellation: Cancellation) -> Iterator[TreeWriter]:
        """Yield a writer whose tree is stored under `key` if the block ends without an error."""
        path = self._folder / key
        with self._store.scratch() as folder:
            temporary = folder / "tree"
            with temporary.open("w+b", buffering=1 << 18) as file:
                writer = TreeWriter(file, cancellation)
                yield writer
                writer.finish()
            # No fsync is needed: a file damaged by a power cut fails its hash check when it is read.
            os.replace(temporary, path)
        entries = {name: entry._replace(source=path) for name, entry in writer.entries.items()}
        self._loaded[key] = Tree(entries, writer.notes, writer.replaces)

    def digest_of(self, layer_key: str) -> str | None:
        """Return a layer's digest if it was recorded earlier, which saves reading the layer."""
        path = self._folder / f"{layer_key}.digest"
        with suppress(OSError):
            if len(saved := path.read_bytes()) == 32:
                os.utime(path)
                return f"sha256:{saved.hex()}"
        return None

    def record_digest(self, layer_key: str, digest: str) -> None:
        """Record a layer's digest for `digest_of`."""
        (self._folder / f"{layer_key}.digest").write_bytes(bytes.fromhex(digest.removeprefix("sha256:")))


def _read_tree(path: Path) -> Tree | None:
    """Return the tree in a file, or None if the file is missing or its index is damaged."""
    try:
        with path.open("rb") as file:
            file.seek(-_TRAILER_BYTES, os.SEEK_END)
            expected, length = file.read(32), int.from_bytes(file.read(8), "big")
            file.seek(-_TRAILER_BYTES - length, os.SEEK_END)
            index = file.read(length)
        # The modification time records the last use, for eviction.
        os.utime(path)
    except (OSError, OverflowError, ValueError):
        return None
    if hashlib.sha256(index).digest() != expected:
        return None
    rows, notes, replaces = json.loads(index)
    entries = {
        name: Entry(kind, mode, digest, size, offset, path, (user, group), *rest)
        for name, kind, mode, digest, size, offset, user, group, *rest in rows
    }
    return Tree(entries, notes, replaces)
