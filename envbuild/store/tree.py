"""A tree is the result of one step: paths, each with its kind, its mode and where its content is."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

from envbuild.errors import HostError

CHUNK = 1 << 20
PREFIX = "opt/conda"
"""conda's prefix. Like every path in a tree, it has no leading slash."""


class Entry(NamedTuple):
    kind: Literal["file", "folder", "link", "deleted"]
    mode: int = 0
    digest: str = ""
    """A file's SHA-256, or a link's target."""
    size: int = 0
    offset: int = 0
    source: Path | bytes | None = None
    """What holds a file's content, from `offset` on."""
    owner: tuple[int, int] = (0, 0)
    """Only a base image has folders that are not root's."""


DELETED = Entry("deleted")
FOLDER = Entry("folder", 0o755)


def link(target: str) -> Entry:
    return Entry("link", 0o777, target)


def in_memory(content: bytes, mode: int = 0o644) -> Entry:
    return Entry("file", mode, hashlib.sha256(content).hexdigest(), len(content), 0, content)


@dataclass(frozen=True)
class Tree:
    entries: Mapping[str, Entry] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What later steps must know of a package, as JSON values."""
    replaces: bool = False
    """True for what a container changed: each entry then takes the place of whatever is at its path."""


class DamagedTree(HostError):
    """A stored tree is gone or fails its hashes. It has been dropped, so a second try makes it anew."""

    def __init__(self, source: Path) -> None:
        super().__init__(f"{source} was damaged or removed while it was in use", "Run the command again.")


class EntryReader:
    """Reads the content of entries and verifies it. The last file stays open, since neighbours share one."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._file: BinaryIO = io.BytesIO()

    def close(self) -> None:
        self._file.close()

    def chunks(self, entry: Entry) -> Iterator[bytes]:
        source = entry.source
        if not isinstance(source, Path):
            yield source or b""
            return
        if source is not self._path:
            self._file.close()
            try:
                self._path, self._file = source, source.open("rb")
            except FileNotFoundError:
                raise DamagedTree(source) from None
        total = hashlib.sha256()
        for chunk in read_range(self._file, entry.offset, entry.size):
            total.update(chunk)
            yield chunk
        if total.hexdigest() != entry.digest:
            self.close()
            source.unlink(missing_ok=True)
            raise DamagedTree(source)


def read_range(file: BinaryIO, offset: int, size: int) -> Iterator[bytes]:
    """Seeks before each read, so the file may be used in between."""
    end = offset + size
    while offset < end:
        file.seek(offset)
        if not (chunk := file.read(min(CHUNK, end - offset))):
            return
        offset += len(chunk)
        yield chunk


def joined(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in large chunks, since each write to a socket has its price."""
    waiting: list[bytes] = []
    size = 0
    for piece in pieces:
        waiting.append(piece)
        size += len(piece)
        if size >= CHUNK:
            yield b"".join(waiting)
            waiting, size = [], 0
    yield b"".join(waiting)
