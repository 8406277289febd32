"""List and hash the files that a recipe copies: the user's own files and generated ones."""

import hashlib
import json
import os
import time
from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from envbuild import atomic, paths
from envbuild.hashing import digest, sha256_of
from envbuild.logins import has_secret_login
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.project import outputs, secrets
from envbuild.project.walk import walk
from envbuild.steps import CopiedFile

# The hash of a file newer than this is not cached. A second write within the timestamp resolution would go
# unnoticed, and on some file systems that resolution is 2 s.
_MIN_AGE_NS = 2 * 10**9
_MAX_NAMED = 10

# One command renders a recipe several times.
_say_once = cache(say)


class FileCollector:
    """Lists the files of one recipe, and records where to find the content of each."""

    def __init__(self, environment: Environment, hashes: Path | None = None) -> None:
        """Create a collector. `hashes` is a folder that caches file hashes between runs."""
        self.contents: dict[str, bytes | str] = {}
        """Maps each SHA-256 to the content itself, or to the path of a file that has it."""
        self.left_out: dict[str, None] = {}
        """The topmost paths that were left out of local projects as output."""
        self._hashes = hashes
        self._excluded = {os.path.realpath(path) for path in environment.never_copied}
        self._read_files = {os.path.realpath(paths.config_file()): False, **environment.repositories.files}
        self._with_secrets: list[str] = []
        _warn_of_logins(environment)

    def text(self, path: str, content: bytes | str, mode: int = 0o644) -> CopiedFile:
        """Record a file whose content is in memory, and return its description."""
        data = content.encode() if isinstance(content, str) else content
        sha256 = hashlib.sha256(data).hexdigest()
        self.contents[sha256] = data
        return CopiedFile(path, mode, sha256, len(data))

    def copies(self, copies: Mapping[str, Path], *, projects: bool = False) -> Iterator[CopiedFile]:
        """Yield every file, folder and link to copy. `copies` maps paths in the image to local paths.

        With `projects`, the paths are local Python projects, and programs' output in them is left out.
        """
        for target, source in copies.items():
            source = source.resolve()
            known = _HashCache(self._hashes and self._hashes / digest(os.fsencode(source)))
            if source.is_dir():
                yield from self._folder(target.strip("/"), source, known, projects)
            else:
                yield self._file(target.strip("/"), str(source), source.stat(), known)
            known.save()
        if names := self._with_secrets:
            more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
            shown = ", ".join(names[:_MAX_NAMED]) + more
            _say_once(
                f"warning: these files are copied into the image, and seem to hold secrets: {shown}\n"
                "    To leave a file out, list it in .dockerignore, or take it out of 'files'."
            )
            names.clear()

    def _folder(
        self, target: str, source: Path, cache: "_HashCache", is_project: bool
    ) -> Iterator[CopiedFile]:
        if target:
            yield CopiedFile(target)
        entries = dict(walk(source, cache.ignored))
        if is_project:
            listed = {name: entry.is_dir(follow_symlinks=False) for name, entry in entries.items()}
            output = outputs.find_output(source, listed)
            entries = {name: entry for name, entry in entries.items() if name not in output}
            topmost = (source / name for name in outputs.summary(output))
            self.left_out |= dict.fromkeys(
                _shown(path) for path in topmost if str(path) not in self._excluded
            )
        for name, entry in entries.items():
            path = f"{target}/{name}" if target else name
            if entry.is_symlink():
                yield CopiedFile(path, 0o777, target=Path(entry).readlink().as_posix())
            elif entry.is_dir():
                yield CopiedFile(path)
            elif entry.path not in self._excluded:
                yield self._file(path, entry.path, entry.stat(), cache)

    def _file(self, path: str, source: str, status: os.stat_result, cache: "_HashCache") -> CopiedFile:
        sha256, is_script, has_secrets = cache.inspect(source, status)
        # Windows has no execute bit, so a #! line also marks a file as executable.
        mode = 0o755 if is_script or (os.name != "nt" and status.st_mode & 0o100) else 0o644
        # A usual name counts even if no environment reads the file, so that adding one changes no other.
        is_input = source in self._read_files or (has_secrets and secrets.is_dependency_file(source))
        if is_input and (cleaned := secrets.cleaned(source, has_token=self._read_files.get(source, False))):
            return self.text(path, cleaned, mode)
        if has_secrets:
            self._with_secrets.append(source)
        self.contents.setdefault(sha256, source)
        return CopiedFile(path, mode, sha256, status.st_size)


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _warn_of_logins(environment: Environment) -> None:
    """Warn of logins in variables and commands. Those are the user's own text, and so are not changed."""
    subjects = [
        f"the variable {name}" for name, value in environment.variables.items() if has_secret_login(value)
    ]
    if any(
        has_secret_login(command, is_code=True) for layer in environment.layers for command in layer.commands
    ):
        subjects.append("a command")
    for subject in subjects:
        _say_once(
            f"warning: {subject} of {environment.name} has a login, which goes into the image or its bundle\n"
            "    Pass it when the container starts, as with `envbuild run -e NAME`."
        )


class _HashCache:
    """The hashes, secrets and ignore results from the last run, for one copied file or folder.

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

    def inspect(self, source: str, status: os.stat_result) -> tuple[str, bool, bool]:
        """Return the file's SHA-256, whether it starts with #!, and whether it seems to hold secrets."""
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        cached = self._old["files"].get(source)
        if not cached or cached[0] != state or len(cached) < 4:
            with open(source, "rb") as file:
                cached = [state, sha256_of(Path(source)), file.read(2) == b"#!"]
            cached.append(secrets.holds_secrets(source, status.st_size))
        if status.st_ctime_ns < self._now - _MIN_AGE_NS:
            self._new["files"][source] = cached
        return cached[1], cached[2], cached[3]

    def save(self) -> None:
        if self._path and self._new != self._old:
            # The cache only saves time, so a failure to write it is not an error.
            with suppress(OSError):
                paths.make_cache_folder(self._path.parent)
                atomic.write_text(self._path, json.dumps(self._new))
