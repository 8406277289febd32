"""Read the members of packages as streams. Nothing is unpacked onto the host."""

import bz2
import fnmatch
import gzip
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import IO, Any, cast

import zstandard
from debian.arfile import ArError, ArFile

from envbuild.errors import InputError

Member = tuple[tarfile.TarInfo, IO[bytes] | None]
"""A regular file comes with its content, which can be read until the next member is asked for."""

_ZIPS = (".zip", ".whl")
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".xz": lzma.open,
}
_DAMAGE = (
    EOFError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
    ArError,
    lzma.LZMAError,
    zlib.error,
)


def members(path: Path, filename: str, *, conda_part: str = "pkg") -> Iterator[Member]:
    """The payload of a deb, conda package, wheel, zip or tar, with clean relative names."""
    try:
        for info, content in _members(path, filename, conda_part):
            info.name = safe_name(info.name, filename)
            if info.islnk():
                info.linkname = safe_name(info.linkname, filename)
            elif info.issym() and not info.linkname.startswith("/"):
                safe_name(posixpath.join(posixpath.dirname(info.name), info.linkname), filename, link=True)
            if info.name != ".":
                yield info, content
    except (*_DAMAGE, OSError) as error:
        # bz2 and gzip report bad data as an OSError with no number.
        if isinstance(error, OSError) and error.errno:
            raise
        raise InputError(
            f"{filename} is not a readable archive: {error}", "Check where it came from."
        ) from error


def safe_name(name: str, archive: str, *, link: bool = False) -> str:
    clean = posixpath.normpath(name)
    if name.startswith("/") or ".." in (clean if link else name).split("/"):
        raise InputError(f"{archive} has an entry that leads outside it: {name!r}", "Do not use this file.")
    return clean


def taken(path: Path, filename: str, take: Mapping[str, str]) -> Iterator[tuple[str, int, IO[bytes]]]:
    """The regular files that match a pattern, as (new name, size, content)."""
    unmatched = set(take)
    for info, content in members(path, filename):
        pattern = next((pattern for pattern in take if fnmatch.fnmatchcase(info.name, pattern)), None)
        if content and pattern:
            unmatched.discard(pattern)
            name = posixpath.basename(info.name) if take[pattern] == "." else safe_name(take[pattern], "take")
            yield name, info.size, content
    if unmatched:
        raise InputError(f"{filename} holds no file like {min(unmatched)}", "Correct the input's 'take'.")


def _members(path: Path, filename: str, conda_part: str) -> Iterator[Member]:
    with path.open("rb") as file:
        if filename.endswith(".deb"):
            for part in ArFile(fileobj=file).getmembers():
                if part.name.startswith("data.tar"):
                    with closing(part):
                        yield from _tar(cast(IO[bytes], part), part.name)
        elif filename.endswith(".conda"):
            with zipfile.ZipFile(file) as outer:
                for name in outer.namelist():
                    if name.startswith(f"{conda_part}-"):
                        with outer.open(name) as inner:
                            yield from _tar(inner, name)
        elif filename.endswith(_ZIPS):
            yield from _zip(file)
        else:
            yield from _tar(file, filename)


def _tar(file: IO[bytes], name: str) -> Iterator[Member]:
    if name.endswith(".zst"):
        file = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
    elif opener := _DECOMPRESSORS.get(posixpath.splitext(name)[1]):
        # tarfile's own decompression has no limit on what one block swells to.
        file = opener(file)
    with tarfile.open(fileobj=file, mode="r|*", bufsize=1 << 16) as tar:
        for info in tar:
            yield info, tar.extractfile(info) if info.isreg() else None


def _zip(file: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                info = tarfile.TarInfo(entry.filename)
                info.size = entry.file_size
                with archive.open(entry) as content:
                    yield info, content
