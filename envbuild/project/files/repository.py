"""Find the git repository that a folder is in, and ask git which files it tracks."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from envbuild.base.git import Git, GitFailed, GitMissing
from envbuild.base.parsing.text import read_settings
from envbuild.errors import HostError, InputError


@dataclass(frozen=True)
class Repository:
    """A working tree and its .git folder."""

    root: str
    folder: Path

    @classmethod
    def at(cls, root: str) -> "Repository | None":
        """Return the repository whose working tree starts at `root`, if there is one."""
        folder = Path(root, ".git")
        if os.path.isfile(folder):
            # That of a submodule or of a second working tree is elsewhere.
            folder = Path(root, _first_line(folder).removeprefix("gitdir: "))
        return cls(root, folder) if os.path.isfile(folder / "HEAD") else None

    @property
    def exclude_file(self) -> Path:
        return self._common / "info" / "exclude"

    @cached_property
    def ignores_case(self) -> bool:
        config = self._common / "config"
        return config.is_file() and bool(
            re.search(r"(?im)^\s*ignorecase\s*=\s*true\b", read_settings(config))
        )

    def tracks(self, path: str) -> bool:
        """Return whether the index has a file or a submodule of this path."""
        return self._key(path) in self._files

    def tracks_under(self, folder: str) -> bool:
        return self._key(folder) in self._folders

    @cached_property
    def _common(self) -> Path:
        pointer = self.folder / "commondir"
        return self.folder / _first_line(pointer) if pointer.is_file() else self.folder

    def _key(self, path: str) -> str:
        # On such a file system, the index and the disk may spell one name in two ways.
        return unicodedata.normalize("NFC", path).lower() if self.ignores_case else path

    @cached_property
    def _files(self) -> set[str]:
        # git looks for no repository, so it also reads another user's checkout, as in a CI job's container.
        location = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": self.root}
        try:
            listing = Git(Path(self.root), variables=location).output("ls-files", "-z")
        except GitMissing as error:
            raise HostError(
                f"git is not installed, and only it can tell which files {self.root} tracks", error.way_out
            ) from error
        except GitFailed as error:
            raise InputError(
                f"git cannot list the files of {self.root}: {error.stderr}", "Repair the repository."
            ) from None
        return set(map(self._key, os.fsdecode(listing).split("\0")[:-1]))

    @cached_property
    def _folders(self) -> set[str]:
        return folders_above(self._files)


def folders_above(paths: Iterable[str], separator: str = "/") -> set[str]:
    """Return every folder that holds one of the paths, at any depth."""
    found: set[str] = set()
    for path in paths:
        while (path := path.rpartition(separator)[0]) and path not in found:
            found.add(path)
    return found


def _first_line(path: Path) -> str:
    with path.open("rb") as file:
        return os.fsdecode(file.readline(65536).rstrip(b"\r\n"))
