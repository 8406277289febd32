"""Replace a matrix and its lock together, or neither."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from envbuild import atomic
from envbuild.errors import HostError, InputError


def contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def save(before: Mapping[Path, bytes | None], after: Mapping[Path, bytes]) -> list[Path]:
    """Write the files that differ from `before`, in order, and return them.

    If a write fails or is interrupted, those that were written are put back.
    """
    changed = [path for path, data in after.items() if data != before[path]]
    for path, data in before.items():
        if contents(path) != data:
            raise InputError(f"{path} was changed while envbuild was locking", "Run the command again.")
        if path in changed and data is not None and not os.access(path, os.W_OK):
            raise HostError(f"{path} is read-only", "Make it writable, and run the command again.")
    try:
        for path in changed:
            _write(path, after[path])
    except BaseException:
        for path in changed:
            if contents(path) == after[path]:
                _write(path, before[path])
        raise
    return changed


def _write(path: Path, data: bytes | None) -> None:
    """Replace the file that a path leads to, and keep its mode. None removes it."""
    if data is None:
        path.resolve().unlink()
        return
    with atomic.replacing(path) as file:
        file.write(data)
        # The file may be new, and only root may give one to another user.
        with suppress(FileNotFoundError, PermissionError):
            shutil.copymode(path, file.name)
            if hasattr(os, "chown"):
                os.chown(file.name, path.stat().st_uid, path.stat().st_gid)
