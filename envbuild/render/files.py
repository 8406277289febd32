"""The user's own files, listed with their hashes."""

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
from envbuild.net.urls import has_credentials, strip_credentials
from envbuild.parsing.text import place_of, read_text
from envbuild.plan.model import Environment
from envbuild.project.walk import walk
from envbuild.steps import CopiedFile

# A file that is written twice within the clock's step keeps its times, and some file systems step by 2 s.
_SETTLED_NS = 2 * 10**9


class FileCollector:
    """Lists files for one recipe, and remembers where the content of each is."""

    def __init__(self, environment: Environment, hashes: Path | None = None) -> None:
        """`hashes` is a folder that keeps files' hashes from one run to the next."""
        self.contents: dict[str, bytes | str] = {}
        """By SHA-256: the content itself, or the path of a file that has it."""
        self._hashes = hashes
        self._left_out = {os.path.realpath(path) for path in environment.never_copied}
        written = environment.repositories.addresses.values()
        self._with_logins = {
            os.path.realpath(place_of(address).file) for address in written if has_credentials(address)
        }

    def text(self, path: str, content: bytes | str, mode: int = 0o644) -> CopiedFile:
        data = content.encode() if isinstance(content, str) else content
        sha256 = hashlib.sha256(data).hexdigest()
        self.contents[sha256] = data
        return CopiedFile(path, mode, sha256, len(data))

    def copies(self, copies: Mapping[str, Path]) -> Iterator[CopiedFile]:
        """`copies` maps paths in the image to files or folders here."""
        for target, source in copies.items():
            source = source.resolve()
            memory = _HashCache(self._hashes and self._hashes / digest(os.fsencode(source)))
            if source.is_dir():
                yield from self._folder(target.strip("/"), source, memory)
            else:
                yield self._file(target.strip("/"), str(source), source.stat(), memory)
            memory.save()

    def _folder(self, target: str, source: Path, memory: "_HashCache") -> Iterator[CopiedFile]:
        if target:
            yield CopiedFile(target)
        for name, entry in walk(source, memory.ignored):
            path = f"{target}/{name}" if target else name
            if entry.is_symlink():
                yield CopiedFile(path, 0o777, target=Path(entry).readlink().as_posix())
            elif entry.is_dir():
                yield CopiedFile(path)
            elif entry.path not in self._left_out:
                yield self._file(path, entry.path, entry.stat(), memory)

    def _file(self, path: str, source: str, status: os.stat_result, memory: "_HashCache") -> CopiedFile:
        if source in self._with_logins:
            return self.text(path, strip_credentials(read_text(Path(source))))
        sha256, is_script = memory.look_at(source, status)
        self.contents.setdefault(sha256, source)
        # Windows has no execute bit, so a script is known by its first line too.
        is_program = is_script or (os.name != "nt" and status.st_mode & 0o100)
        return CopiedFile(path, 0o755 if is_program else 0o644, sha256, status.st_size)


class _HashCache:
    """What the last run learnt of a file or folder. As in git, a changed status means a new read."""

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

    def look_at(self, source: str, status: os.stat_result) -> tuple[str, bool]:
        """The file's SHA-256, and whether it starts with #!."""
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        known = self._old["files"].get(source)
        if not known or known[0] != state:
            with open(source, "rb") as file:
                known = [state, sha256_of(Path(source)), file.read(2) == b"#!"]
        if status.st_ctime_ns < self._now - _SETTLED_NS:
            self._new["files"][source] = known
        return known[1], known[2]

    def save(self) -> None:
        if self._path and self._new != self._old:
            # It only saves time, so a store that cannot be written is no reason to stop.
            with suppress(OSError):
                paths.own_folder(self._path.parent)
                atomic.write_text(self._path, json.dumps(self._new))
