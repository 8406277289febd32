"""List and hash the files that a recipe copies: the user's own files and generated ones."""

import hashlib
import json
import os
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from envbuild import atomic, paths
from envbuild.hashing import digest, sha256_of
from envbuild.net.urls import has_credentials, strip_from_file
from envbuild.parsing.text import place_of, read_text
from envbuild.plan.model import Environment
from envbuild.project.walk import walk
from envbuild.steps import CopiedFile

# The hash of a file newer than this is not cached. A second write within the timestamp resolution would go
# unnoticed, and on some file systems that resolution is 2 s.
_MIN_AGE_NS = 2 * 10**9


class FileCollector:
    """Lists the files of one recipe, and records where to find the content of each."""

    def __init__(self, environment: Environment, hashes: Path | None = None) -> None:
        """Create a collector. `hashes` is a folder that caches file hashes between runs."""
        self.contents: dict[str, bytes | str] = {}
        """Maps each SHA-256 to the content itself, or to the path of a file that has it."""
        self._hashes = hashes
        self._excluded = {os.path.realpath(path) for path in environment.never_copied}
        written = environment.repositories.addresses.values()
        self._with_credentials = {
            os.path.realpath(place_of(address).file) for address in written if has_credentials(address)
        }

    def text(self, path: str, content: bytes | str, mode: int = 0o644) -> CopiedFile:
        """Record a file whose content is in memory, and return its description."""
        data = content.encode() if isinstance(content, str) else content
        sha256 = hashlib.sha256(data).hexdigest()
        self.contents[sha256] = data
        return CopiedFile(path, mode, sha256, len(data))

    def copies(self, copies: Mapping[str, Path]) -> Iterator[CopiedFile]:
        """Yield every file, folder and link to copy. `copies` maps paths in the image to local paths."""
        for target, source in copies.items():
            source = source.resolve()
            cache = _HashCache(self._hashes and self._hashes / digest(os.fsencode(source)))
            if source.is_dir():
                yield from self._folder(target.strip("/"), source, cache)
            else:
                yield self._file(target.strip("/"), str(source), source.stat(), cache)
            cache.save()

    def _folder(self, target: str, source: Path, cache: "_HashCache") -> Iterator[CopiedFile]:
        if target:
            yield CopiedFile(target)
        for name, entry in walk(source, cache.ignored):
            path = f"{target}/{name}" if target else name
            if entry.is_symlink():
                yield CopiedFile(path, 0o777, target=Path(entry).readlink().as_posix())
            elif entry.is_dir():
                yield CopiedFile(path)
            elif entry.path not in self._excluded:
                yield self._file(path, entry.path, entry.stat(), cache)

    def _file(self, path: str, source: str, status: os.stat_result, cache: "_HashCache") -> CopiedFile:
        if source in self._with_credentials:
            return self.text(path, strip_from_file(read_text(Path(source))))
        sha256, is_script = cache.inspect(source, status)
        self.contents.setdefault(sha256, source)
        # Windows has no execute bit, so a #! line also marks a file as executable.
        is_program = is_script or (os.name != "nt" and status.st_mode & 0o100)
        return CopiedFile(path, 0o755 if is_program else 0o644, sha256, status.st_size)


class _HashCache:
    """The hashes and ignore results from the last run, for one copied file or folder.

    As in git, a file is read again when its inode, size or timestamps change.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._now = time.time_ns()
        self._old: dict[str, dict[str, Any]] = {"files": {}, "ignored": {}}
        self._new: dict[str, dict[str, Any]] = {"files": {}, "ignored": {}}
        if path:
            with suppress(OSError, ValueError):
                self._old = json.loads(path.read_bytes())
                os.utime(path)
        self.ignored = ChainMap(self._new["ignored"], self._old["ignored"])

    def inspect(self, source: str, status: os.stat_result) -> tuple[str, bool]:
        """Return the file's SHA-256, and whether it starts with #!."""
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        cached = self._old["files"].get(source)
        if not cached or cached[0] != state:
            with open(source, "rb") as file:
                cached = [state, sha256_of(Path(source)), file.read(2) == b"#!"]
        if status.st_ctime_ns < self._now - _MIN_AGE_NS:
            self._new["files"][source] = cached
        return cached[1], cached[2]

    def save(self) -> None:
        if self._path and self._new != self._old:
            # The cache only saves time, so a failure to write it is not an error.
            with suppress(OSError):
                paths.make_cache_folder(self._path.parent)
                atomic.write_text(self._path, json.dumps(self._new))
