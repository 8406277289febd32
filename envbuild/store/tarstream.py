"""Write a tar as a stream of chunks. The same files always give the same bytes."""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

END = bytes(2 * tarfile.BLOCKSIZE)


def _header(name: str, mode: int, kind: bytes, size: int = 0, target: str = "") -> bytes:
    info = tarfile.TarInfo(name)
    info.mode, info.type, info.size, info.linkname = mode, kind, size, target
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def folder(name: str, mode: int = 0o755) -> bytes:
    return _header(name, mode, tarfile.DIRTYPE)


def link(name: str, target: str, *, hard: bool = False, mode: int = 0o777) -> bytes:
    return _header(name, mode, tarfile.LNKTYPE if hard else tarfile.SYMTYPE, target=target)


def data(name: str, content: bytes, mode: int = 0o644) -> bytes:
    """Return the complete entry for a file whose content is in memory."""
    return (
        _header(name, mode, tarfile.REGTYPE, len(content))
        + content
        + bytes(-len(content) % tarfile.BLOCKSIZE)
    )


def file_header(name: str, size: int, mode: int = 0o644) -> bytes:
    """Return only a file's header. The caller sends the content and pads it to a whole block."""
    return _header(name, mode, tarfile.REGTYPE, size)


def stream(name: str, size: int, content: IO[bytes], mode: int = 0o644) -> Iterator[bytes]:
    """Yield the entry for a file whose `size` bytes are read from `content`."""
    yield file_header(name, size, mode)
    remaining = size
    while remaining:
        chunk = content.read(min(remaining, 1 << 20))
        if not chunk:
            raise OSError(f"{name} got shorter while it was being read")
        remaining -= len(chunk)
        yield chunk
    if padding := -size % tarfile.BLOCKSIZE:
        yield bytes(padding)


def file(name: str, path: Path, mode: int = 0o644) -> Iterator[bytes]:
    """Yield the entry for a file on disk."""
    with path.open("rb") as content:
        yield from stream(name, path.stat().st_size, content, mode)
