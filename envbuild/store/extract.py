"""Unpack an archive into a folder of the cache, rejecting any entry that could write outside it."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from envbuild.errors import InputError
from envbuild.store.archives import Member


def extract(members: Iterable[Member], folder: Path, archive: str) -> None:
    """Write `members` into `folder`. `archive` is the name to use in error messages."""
    folder = folder.resolve()
    for info, content in members:
        path = folder / info.name
        target = (folder if info.islnk() else path.parent) / info.linkname
        # Resolve the paths, because each link in a chain can look harmless on its own.
        if (
            not all(candidate.resolve().is_relative_to(folder) for candidate in (path, target))
            or info.isdev()
        ):
            raise InputError(
                f"{archive} has an entry that leads outside it: {info.name!r}", "Do not use this file."
            )
        (path if info.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if content:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)
            path.chmod(0o755 if info.mode & 0o100 else 0o644)
        elif info.issym():
            path.symlink_to(info.linkname)
        elif info.islnk():
            path.hardlink_to(target)
