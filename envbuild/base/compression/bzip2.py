"""Decompress a bzip2 file on several cores.

It is the format of older conda packages, which can have 600 MB, and one core reads under 10 MB of it a
second. But its blocks are independent. Each is cut out and made into a stream of its own for Python's bz2,
which checks its CRC. The libraries that do this have no wheels for glibc 2.17.
"""

import bz2
import io
import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from typing import IO, Any

from envbuild.base.threads import ThreadPool

# A block starts with a mark and its CRC, and a stream ends with another mark and the CRC of its blocks' CRCs.
# Neither mark is aligned to a byte.
_BLOCK_MARK, _END_MARK = 0x314159265359, 0x177245385090
_MARK_BITS, _CRC_BITS, _HEADER_BITS = 48, 32, 32
_MAX_BLOCK_BITS = 8 * 2_000_000
_WINDOW = 1 << 20
# Each thread uses several megabytes of memory.
_MAX_THREADS = 8


@contextmanager
def decompressing(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Yield the content of a seekable bzip2 file, as a stream."""
    with closing(_content(file)) as chunks, io.BufferedReader(_ChunkReader(chunks)) as stream:
        yield stream


def _content(file: IO[bytes]) -> Generator[bytes, None, None]:
    done = 0
    with suppress(OSError, ValueError):
        for chunk in _in_parallel(file):
            done += len(chunk)
            yield chunk
        return
    # Either the file is damaged, or a block's data happens to hold a mark. Reading it in order tells which.
    file.seek(0)
    with bz2.open(file) as rest:
        rest.seek(done)
        while chunk := rest.read(_WINDOW):
            yield chunk


def _in_parallel(file: IO[bytes]) -> Iterator[bytes]:
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pending: deque[Future[bytes]] = deque()
    with ThreadPool(threads) as pool:
        for start, end in pairwise(_boundaries(file)):
            if end - start > _MAX_BLOCK_BITS:
                raise ValueError("no block is that long")
            pending.append(pool.submit(_decompress_block, _read_bits(file, start, end - start), end - start))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _boundaries(file: IO[bytes]) -> Iterator[int]:
    """Yield the position in bits of each block's mark, and then that of the file's end."""
    file.seek(0)
    if file.read(3) != b"BZh" or _read_bits(file, _HEADER_BITS, _MARK_BITS) != _BLOCK_MARK:
        raise ValueError("it does not start with a block")
    file.seek(0, os.SEEK_END)
    size = file.tell()
    for offset in range(0, size, _WINDOW):
        file.seek(offset)
        window = file.read(_WINDOW + 5)
        candidates = []
        for shift in range(8):
            # However a mark is shifted, it fills the five bytes after the one that it starts in.
            middle = (_BLOCK_MARK << 8 >> shift).to_bytes(7, "big")[1:6]
            index = 0
            while (index := window.find(middle, index + 1)) > 0:
                candidates.append(8 * (offset + index - 1) + shift)
        yield from (one for one in sorted(candidates) if _read_bits(file, one, _MARK_BITS) == _BLOCK_MARK)
    yield 8 * size


def _read_bits(file: IO[bytes], start: int, count: int) -> int:
    end = start + count
    file.seek(start // 8)
    data = file.read((end + 7) // 8 - start // 8)
    return _last_bits(int.from_bytes(data, "big") >> (-end % 8), count)


def _decompress_block(bits: int, count: int) -> bytes:
    """Decompress the `count` bits from one block's mark to the next."""
    # After a stream's last block come its end, up to 7 bits of padding, and perhaps another stream's header.
    ending = _last_bits(bits, _MARK_BITS + _CRC_BITS + 7 + _HEADER_BITS)
    for extra in (*range(8), *range(_HEADER_BITS, _HEADER_BITS + 8)):
        if _last_bits(ending >> (_CRC_BITS + extra), _MARK_BITS) == _END_MARK:
            trailer = _MARK_BITS + _CRC_BITS + extra
            bits, count = bits >> trailer, count - trailer
            break
    crc = _last_bits(bits >> (count - _MARK_BITS - _CRC_BITS), _CRC_BITS)
    end, end_count = _END_MARK << _CRC_BITS | crc, _MARK_BITS + _CRC_BITS
    padding = -count % 8
    stream = (bits << end_count | end) << padding
    return bz2.decompress(b"BZh9" + stream.to_bytes((count + end_count + padding) // 8, "big"))


def _last_bits(bits: int, count: int) -> int:
    return bits & ((1 << count) - 1)


class _ChunkReader(io.RawIOBase):
    """A stream of an iterator's bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._current.readinto(buffer):
            return count
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)
