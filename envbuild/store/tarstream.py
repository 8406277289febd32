"""Write a tar as a stream of chunks. The same files always give the same bytes.

Images' layers have these headers, so a change to their bytes needs a new LAYER_FORMAT.
"""

import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

END = bytes(2 * tarfile.BLOCKSIZE)

# The limits of a plain header. A PAX record holds what is over them.
_MAX_NAME_BYTES = 100
_MAX_SIZE = 8**11 - 1
_MAX_ID = 8**7 - 1


def header(
    name: str,
    kind: bytes,
    mode: int,
    *,
    size: int = 0,
    target: str = "",
    owner: tuple[int, int] = (0, 0),
    time: int = 0,
) -> bytes:
    """Return a POSIX tar header. tarfile is not used, since its output differs between Python versions.

    `kind` is one of tarfile's types, such as REGTYPE.
    """
    if kind == tarfile.DIRTYPE:
        name += "/"
    path, link_path = name.encode("utf-8", "surrogateescape"), target.encode("utf-8", "surrogateescape")
    records = b""
    if len(path) > _MAX_NAME_BYTES:
        records += _record(b"path", path)
    if len(link_path) > _MAX_NAME_BYTES:
        records += _record(b"linkpath", link_path)
    if size > _MAX_SIZE:
        records += _record(b"size", b"%d" % size)
        size = 0
    if max(owner) > _MAX_ID:
        records += _record(b"uid", b"%d" % owner[0]) + _record(b"gid", b"%d" % owner[1])
        owner = (0, 0)
    front = _name_field(path) + b"%07o\0%07o\0%07o\0%011o\0%011o\0" % (mode, *owner, size, time)
    back = kind + _name_field(link_path) + b"ustar\x0000"
    # The checksum counts its own field as eight spaces.
    checksum = sum(front) + 8 * ord(" ") + sum(back)
    block = (front + b"%06o\0 " % checksum + back).ljust(tarfile.BLOCKSIZE, b"\0")
    if not records:
        return block
    pax_header = header("PaxHeader", tarfile.XHDTYPE, 0o644, size=len(records), time=time)
    return pax_header + records + padding(len(records)) + block


def _name_field(name: bytes) -> bytes:
    return name[:_MAX_NAME_BYTES].ljust(_MAX_NAME_BYTES, b"\0")


def _record(key: bytes, value: bytes) -> bytes:
    """Return a PAX record. It starts with its own length, which includes the digits of that length."""
    rest = b" %s=%s\n" % (key, value)
    return b"%d%s" % (len(rest) + len(str(len(rest) + len(str(len(rest))))), rest)


def padding(size: int) -> bytes:
    """Return what fills the last block of `size` bytes of content."""
    return bytes(-size % tarfile.BLOCKSIZE)


def folder(name: str, mode: int = 0o755, owner: tuple[int, int] = (0, 0)) -> bytes:
    return header(name, tarfile.DIRTYPE, mode, owner=owner)


def link(name: str, target: str) -> bytes:
    return header(name, tarfile.SYMTYPE, 0o777, target=target)


def file_header(name: str, size: int, mode: int = 0o644) -> bytes:
    """Return only a file's header. The caller sends the content and its `padding`."""
    return header(name, tarfile.REGTYPE, mode, size=size)


def data(name: str, content: bytes, mode: int = 0o644) -> bytes:
    """Return the complete entry for a file whose content is in memory."""
    return file_header(name, len(content), mode) + content + padding(len(content))


def stream(name: str, size: int, content: IO[bytes], mode: int = 0o644) -> Iterator[bytes]:
    """Yield the entry for a file whose `size` bytes are read from `content`."""
    yield file_header(name, size, mode)
    yield from body(name, size, content)


def body(name: str, size: int, content: IO[bytes]) -> Iterator[bytes]:
    """Yield what follows the header of the file `name`."""
    remaining = size
    while remaining:
        chunk = content.read(min(remaining, 1 << 20))
        if not chunk:
            raise OSError(f"{name} got shorter while it was being read")
        remaining -= len(chunk)
        yield chunk
    # An empty chunk would end a chunked HTTP request.
    if size % tarfile.BLOCKSIZE:
        yield padding(size)


def file(name: str, path: Path, mode: int = 0o644) -> Iterator[bytes]:
    """Yield the entry for a file on disk."""
    with path.open("rb") as content:
        yield from stream(name, path.stat().st_size, content, mode)
