"""Write an archive's members into a tree, pruning and stripping them as the component asks."""

import re
import tarfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import translate
from functools import cache
from typing import IO

from envbuild.sources.steps import PackageStep, Pruning, RunInput, TarInput, Unpack
from envbuild.store.archives import Member
from envbuild.store.tree import PREFIX, Entry, link, read_chunks
from envbuild.store.tree_cache import TreeWriter

ALWAYS_PRUNED = "*/__pycache__"
"""The bytecode that packages ship records timestamps, so it is left out and compiled again."""
_SMALLEST_STRIPPED = 16 * 1024


def pruner(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Return a function that tells whether a path is pruned.

    A path is pruned if it, or a folder that contains it, matches a pattern. A pattern that starts with `!`
    makes an exception. step.pl applies the same rule to the output of a Run step.
    """
    unwanted = re.compile("|".join(translate(one) for one in (*patterns, ALWAYS_PRUNED) if one[0] != "!"))
    exceptions = re.compile("|".join(translate(one[1:]) for one in patterns if one[0] == "!") or "(?!)")

    @cache
    def is_pruned(path: str) -> bool:
        if not path:
            return False
        return bool(unwanted.match(path) and not exceptions.match(path)) or is_pruned(path.rpartition("/")[0])

    return is_pruned


class PruningWriter:
    """Wraps a `TreeWriter` to leave out pruned files and strip debugging sections from binaries."""

    def __init__(self, pruning: Pruning, writer: TreeWriter) -> None:
        self._pruning = pruning
        self._writer = writer
        self._is_pruned = pruner(pruning.prune)

    def keeps(self, path: str) -> bool:
        return self._is_pruned(f"/{path}") == self._pruning.inverted

    def write(self, path: str, chunks: Iterable[bytes], mode: int) -> Entry:
        """Store a file's content, stripped if the component asks for that, and return its entry."""
        entry = self._writer.write(chunks, mode)
        is_candidate = entry.size > _SMALLEST_STRIPPED and (mode & 0o100 or ".so" in path.rpartition("/")[2])
        if self._pruning.strip and is_candidate and path.startswith(f"{PREFIX}/"):
            from envbuild.sources.strip import strip_last

            entry = strip_last(self._writer, entry)
        return self._writer.deduplicate(entry)

    def unpack(
        self,
        members: Callable[[], Iterable[Member]],
        destination: Callable[[tarfile.TarInfo, IO[bytes] | None], str | None],
    ) -> dict[str, Entry]:
        """Store an archive's members, and return their entries by their names in the archive.

        `destination` returns a member's path in the image, or None to leave the member out.
        """
        entries: dict[str, Entry] = {}
        orphans: dict[str, list[tuple[str, str]]] = {}
        for info, content in members():
            path = destination(info, content)
            if not path or not self.keeps(path):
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
        # Orphans are hard links to files that were left out. Getting their content takes a second pass.
        if orphans:
            for info, content in members():
                if content and (names := orphans.get(info.name)):
                    entry = self.write(names[0][1], read_chunks(content), info.mode)
                    entries |= {name: entry for name, _ in names}
        return entries


def pruned_files_input(packages: Iterable[PackageStep]) -> list[RunInput]:
    """Return an input with the files that the packages' layer prunes, since scripts may need them.

    The packages are read a second time for this. Those in .tar.bz2 format are skipped, because bzip2 is too
    slow.
    """
    steps: tuple[Unpack, ...] = tuple(
        replace(one, trim=replace(one.trim, inverted=True))
        for one in packages
        if one.trim.prune and not one.file.filename.endswith(".tar.bz2")
    )
    return [TarInput("pruned.tar", steps)] if steps else []
