"""Write a folder for the user again and again, and never lose a file that the user adds or edits there.

A marker in the folder lists the hash of each file that envbuild wrote. Only those are replaced or removed.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from envbuild.base import atomic, scratch
from envbuild.base.hashing import sha256_of
from envbuild.errors import InputError

EXPORT_MARKER = ".envbuild-export"


@contextmanager
def rewriting(folder: Path, marker: str) -> Iterator[Path]:
    """Yield an empty folder. What the block puts in it then takes the place of envbuild's files in `folder`.

    Raise InputError, and change nothing, if a file of the user's is in the way. A folder that is left with
    no files is removed.
    """
    if (
        os.path.lexists(folder)
        and not _has_marker(folder / marker)
        and (not folder.is_dir() or any(not one.name.startswith(scratch.PREFIX) for one in folder.iterdir()))
    ):
        raise InputError(
            f"{folder} is not empty, and was not written by envbuild", "Move it away, or name another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    # It is inside, since the folder may be a disk of its own.
    with scratch.folder(folder) as new:
        yield new
        _replace(folder, folder / marker, new)
    if os.listdir(folder) == [marker]:
        (folder / marker).unlink()
        with suppress(OSError):
            folder.rmdir()


def _has_marker(marker: Path) -> bool:
    return marker.is_file() and not marker.is_symlink()


def _replace(folder: Path, marker: Path, new: Path) -> None:
    wanted = {name: _state(new / name) for name in _files(new)}
    listed = _listed(marker)
    ours = []
    for name in _files(folder) - {marker.name}:
        expected = list(listed.get(name, ()))
        if name in wanted:
            expected.append(wanted[name])
        if expected and _state(folder / name) in expected:
            ours.append(name)
    theirs = _files(folder) - {marker.name, *ours}
    in_the_way = theirs & (wanted.keys() | _folders(wanted)) or _folders(theirs) & wanted.keys()
    if in_the_way:
        raise InputError(
            f"{folder / min(in_the_way)} would be overwritten, and envbuild has no record of writing it",
            f"Move it or all of {folder} away, or name another folder.",
        )
    # Until the last file is in place, the marker allows either content, so that a second try can finish.
    both = {name: [*listed.get(name, ()), wanted.get(name)] for name in {*ours, *wanted}}
    atomic.write_text(marker, json.dumps(both))
    for name in ours:
        (folder / name).unlink()
    for name in sorted(_folders(ours), reverse=True):
        with suppress(OSError):
            (folder / name).rmdir()
    for name in wanted:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (new / name).replace(folder / name)
    # The folders that are left in `new` include the empty ones.
    for top, _, _ in os.walk(new):
        (folder / os.path.relpath(top, new)).mkdir(exist_ok=True)
    atomic.write_text(marker, json.dumps({name: [wanted[name]] for name in sorted(wanted)}, indent=1) + "\n")


def _listed(marker: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: list(states) for name, states in json.loads(marker.read_bytes()).items()}
    return {}


def _files(folder: Path) -> set[str]:
    """Return the relative paths of all that is not a folder. Links are not followed."""
    found = set()
    for top, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(scratch.PREFIX)]
        links = [name for name in folders if os.path.islink(os.path.join(top, name))]
        names = (name for name in (*files, *links) if not name.startswith(scratch.PREFIX))
        found |= {Path(top, name).relative_to(folder).as_posix() for name in names}
    return found


def _folders(names: Iterable[str]) -> set[str]:
    return {str(parent) for name in names for parent in PurePosixPath(name).parents} - {"."}


def _state(path: Path) -> str:
    if path.is_symlink():
        return f"-> {os.readlink(path)}"
    return sha256_of(path) if path.is_file() else "special"
