"""Put an archive's members into a tree, less what the component prunes and strips."""

import re
import tarfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import translate
from functools import cache, partial
from typing import IO

from envbuild.steps import (
    PackageStep,
    Pruning,
    RunInput,
    TarInput,
    Unpack,
)
from envbuild.store.archives import Member
from envbuild.store.tree import CHUNK, PREFIX, Entry, link
from envbuild.store.tree_cache import TreeWriter

ALWAYS_PRUNED = "*/__pycache__"
"""Packages' own bytecode records times, so it is compiled anew."""
_SMALLEST_STRIPPED = 16 * 1024


def read_chunks(content: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(content.read, CHUNK), b"")


def pruner(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a test for paths to leave out: those that match, or are in a folder that does, unless spared.

    A pattern that starts with `!` spares. step.pl applies the same rule to what a Run step makes.
    """
    unwanted = re.compile("|".join(translate(one) for one in (*patterns, ALWAYS_PRUNED) if one[0] != "!"))
    spared = re.compile("|".join(translate(one[1:]) for one in patterns if one[0] == "!") or "(?!)")

    @cache
    def is_pruned(path: str) -> bool:
        if unwanted.match(path) and not spared.match(path):
            return True
        return bool(path) and is_pruned(path.rpartition("/")[0])

    return is_pruned


class PruningWriter:
    def __init__(self, trim: Pruning, writer: TreeWriter) -> None:
        self._trim = trim
        self._writer = writer
        self._is_pruned = pruner(trim.prune)

    def keeps(self, path: str) -> bool:
        return self._is_pruned(f"/{path}") == self._trim.inverted

    def write(self, path: str, chunks: Iterable[bytes], mode: int) -> Entry:
        entry = self._writer.write(chunks, mode)
        is_candidate = entry.size > _SMALLEST_STRIPPED and (mode & 0o100 or ".so" in path.rpartition("/")[2])
        if self._trim.strip and is_candidate and path.startswith(f"{PREFIX}/"):
            from envbuild.sources.strip import strip_last

            entry = strip_last(self._writer, entry)
        return self._writer.shared(entry)

    def unpack(
        self,
        members: Callable[[], Iterable[Member]],
        place: Callable[[tarfile.TarInfo, IO[bytes] | None], str | None],
    ) -> dict[str, Entry]:
        """Entries by their names in the archive. `place` gives a member's path, or None to leave it out."""
        entries: dict[str, Entry] = {}
        orphans: dict[str, list[tuple[str, str]]] = {}
        for info, content in members():
            if not (path := place(info, content)) or not self.keeps(path):
                continue
            if content:
                entries[info.name] = self.write(path, read_chunks(content), info.mode)
            elif info.isdir():
                entries[info.name] = Entry("folder", info.mode)
            elif info.issym():
                entries[info.name] = link(info.linkname)
            elif info.islnk() and info.linkname in entries:
                entries[info.name] = entries[info.linkname]
            elif info.islnk():
                orphans.setdefault(info.linkname, []).append((info.name, path))
        # These are hard links to files that were left out, whose content has gone by.
        for info, content in members() if orphans else ():
            if content and (names := orphans.get(info.name)):
                entry = self.write(names[0][1], read_chunks(content), info.mode)
                entries |= {name: entry for name, _ in names}
        return entries


def pruned_files_input(packages: Iterable[PackageStep]) -> list[RunInput]:
    """Scripts may use the files that their layer prunes. Only bzip2 is too slow to be read again for that."""
    steps: tuple[Unpack, ...] = tuple(
        replace(one, trim=replace(one.trim, inverted=True))
        for one in packages
        if one.trim.prune and not one.file.filename.endswith(".tar.bz2")
    )
    return [TarInput("pruned.tar", steps)] if steps else []
