"""Read what the user's files hold, and remember it until they change."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from envbuild import __version__
from envbuild.base import atomic, paths
from envbuild.base.hashing import digest, sha256_of
from envbuild.project.files import own, secrets

# What a file newer than this holds is not cached. A second write within the timestamp resolution would go
# unnoticed, and on some file systems that resolution is 2 s.
_MIN_AGE_NS = 2 * 10**9


class Content(NamedTuple):
    """What one file holds."""

    size: int
    is_executable: bool
    is_script: bool
    """Whether it starts with #!."""
    own: str
    """What it is, if envbuild wrote it."""
    secret: str
    """Which kind of secret it has, if any."""


class Contents:
    """Reads the files of one layer or local project.

    As in git, a file is read again when its inode, size or timestamps change.
    """

    def __init__(self, cache: Path | None = None, subject: str = "") -> None:
        """`cache` is a folder that keeps the results between runs, in one file for each `subject`."""
        # Another release may recognise other secrets.
        self._path = cache and cache / digest(__version__, "contents", os.fsencode(subject))
        self._now = time.time_ns()
        self._old: dict[str, list[Any]] = {}
        self._new: dict[str, list[Any]] = {}
        """For each path: its state, its SHA-256 if that was asked for, and the fields of its Content."""
        self._seen: dict[str, tuple[Content, list[Any]]] = {}
        if self._path:
            with suppress(OSError, ValueError):
                self._old = json.loads(self._path.read_bytes())
                os.utime(self._path)

    def of(self, path: str) -> Content:
        return (self._seen.get(path) or self._look_up(path))[0]

    def sha256(self, path: str) -> str:
        row = (self._seen.get(path) or self._look_up(path))[1]
        if not row[1]:
            row[1] = sha256_of(Path(path))
        return str(row[1])

    def save(self) -> None:
        if self._path and self._new != self._old:
            # The cache only saves time, so a failure to write it is not an error.
            with suppress(OSError):
                paths.make_cache_folder(self._path.parent)
                atomic.write_text(self._path, json.dumps(self._new))

    def _look_up(self, path: str) -> tuple[Content, list[Any]]:
        status = os.stat(path)
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        old = self._old.get(path)
        row = old.copy() if old and old[0] == state else [state, "", *_read(path, status)]
        if status.st_ctime_ns < self._now - _MIN_AGE_NS:
            self._new[path] = row
        found = self._seen[path] = Content._make(row[2:]), row
        return found


def _read(path: str, status: os.stat_result) -> Content:
    with open(path, "rb") as file:
        head = file.read(min(status.st_size, own.HEAD_BYTES))
        kind = own.kind_of_file(file, head)
    is_script = head.startswith(b"#!")
    # Windows has no execute bit, so a #! line also marks a file as executable.
    is_executable = is_script or (os.name != "nt" and bool(status.st_mode & 0o100))
    return Content(status.st_size, is_executable, is_script, kind, secrets.secret_in(path, head))
