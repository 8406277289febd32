"""The files that a check wrote in its working folder, kept as a tar for later checks and for `--keep`."""

import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from envbuild.engine.container import Container
from envbuild.errors import InputError
from envbuild.store import archives, tarstream


def collect(container: Container, folder: str, tar: Path) -> None:
    """Copy a folder from the container into a tar file."""
    with tar.open("wb") as file:
        file.writelines(container.get(folder))


def as_members(tar: Path, folder: str) -> Iterator[bytes]:
    """Yield tar members that put the files into a folder of a later check's container."""
    yield tarstream.folder(folder)
    for name, info, content in _files(tar):
        yield from tarstream.stream(f"{folder}/{name}", info.size, content, _mode(info))


def save(tar: Path, folder: Path) -> int:
    """Extract the files into a folder, and return how many there were."""
    count = 0
    for name, info, content in _files(tar):
        path = folder / name
        # On Windows, a backslash or a drive letter in a name can lead outside the folder.
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"a check left {name!r}, which leads outside {folder}", "Give it a plain name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(_mode(info))
        count += 1
    return count


def _files(tar: Path) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes]]]:
    """Yield the tar's files. Symbolic links are left out, since they point into a removed container."""
    with tarfile.open(tar) as archive:
        for info in archive:
            if (info.isreg() or info.islnk()) and (content := archive.extractfile(info)):
                name = archives.safe_name(info.name, "a check's folder").partition("/")[2]
                yield name, archive.getmember(info.linkname) if info.islnk() else info, content


def _mode(info: tarfile.TarInfo) -> int:
    return 0o755 if info.mode & 0o100 else 0o644
