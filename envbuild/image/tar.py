"""Write a layer's tar reproducibly: sorted, and with fixed times."""

import tarfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from envbuild.store import tarstream
from envbuild.store.tree import Entry, EntryReader, coalesce

EPOCH = 946684800
"""2000-01-01, the time of every file. Zip files cannot hold a time before 1980."""
WHITEOUT = ".wh."
"""In a layer, a name with this prefix deletes the file that has the rest of the name."""
OPAQUE = ".wh..wh..opq"
"""In a layer, this file deletes all that the layers below have in its folder."""

_TYPES = {
    "file": tarfile.REGTYPE,
    "deleted": tarfile.REGTYPE,
    "link": tarfile.SYMTYPE,
    "folder": tarfile.DIRTYPE,
}


@dataclass(frozen=True)
class Tar:
    """A tar of the given entries, which is generated as it is read. Every layer is written by this class."""

    entries: Mapping[str, Entry]
    later: Collection[str] = ()
    """Paths that get `later_time` in place of EPOCH, for an engine that detects changes by size and time."""
    later_time: int = EPOCH

    @cached_property
    def size(self) -> int:
        return len(tarstream.END) + sum(
            len(head) + size + -size % tarfile.BLOCKSIZE for head, size, _ in self._members()
        )

    def offsets(self) -> dict[str, int]:
        """Return the offset in the tar of each file's content, by its SHA-256."""
        found, at = {}, 0
        for head, size, entry in self._members():
            if size:
                found[entry.digest] = at + len(head)
            at += len(head) + size + -size % tarfile.BLOCKSIZE
        return found

    def chunks(self) -> Iterator[bytes]:
        return coalesce(self._pieces())

    def _pieces(self) -> Iterator[bytes]:
        with closing(EntryReader()) as reader:
            for head, size, entry in self._members():
                yield head
                if size:
                    yield from reader.chunks(entry)
                    yield tarstream.padding(size)
        yield tarstream.END

    def _members(self) -> Iterator[tuple[bytes, int, Entry]]:
        """Yield each member's header, the size of the content that follows it, and its entry."""
        first_names: dict[tuple[object, ...], str] = {}
        for path in sorted(self.entries):
            entry = self.entries[path]
            kind, size, target = _TYPES[entry.kind], entry.size, ""
            time = self.later_time if path in self.later else EPOCH
            if entry.kind == "deleted":
                folder, slash, name = path.rpartition("/")
                path = f"{folder}{slash}{WHITEOUT}{name}"
            elif entry.kind == "link":
                target = entry.digest
            elif entry.link_group:
                same = (entry.link_group, entry.digest, entry.mode, entry.owner, time)
                first = first_names.setdefault(same, path)
                if first != path:
                    kind, size, target = tarfile.LNKTYPE, 0, first
            header = tarstream.header(
                path, kind, entry.mode, size=size, target=target, owner=entry.owner, time=time
            )
            yield header, size, entry
