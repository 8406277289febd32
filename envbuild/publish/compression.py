"""Compress layers on all cores.

A layer is cut into pieces of one size, and each becomes a gzip member or a zstd frame of its own, which every
reader joins again. So a blob's digest does not depend on the number of cores, though it may on the
libraries' versions and the processor. The image's ID depends on none of them.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import deflate
from isal import isal_zlib

from envbuild.base.compression import zstd
from envbuild.base.threads import ThreadPool
from envbuild.registry import manifests

_WAITING_BYTES = 24 << 20
"""How much of one layer may wait in memory to be compressed or read."""
_SAMPLE_BYTES = 8192
_DENSE = 0.5


@dataclass(frozen=True)
class Compression:
    """A format for layers, with the media types of an image that has it."""

    name: str
    compress: Callable[[bytes], bytes | bytearray]
    piece_bytes: int
    layer_type: str
    config_type: str
    manifest_type: str

    def is_format_of(self, blob: manifests.Descriptor) -> bool:
        return blob.media_type.endswith(self.name)


def _gzip(piece: bytes) -> bytes | bytearray:
    """Compress about as well as `docker push`, in a fraction of its time.

    ISA-L is three times as fast as libdeflate. It loses much on text, but little on what is dense already,
    such as GPU code and weights. A sample tells which a piece is.
    """
    sample = b"".join(
        piece[start : start + _SAMPLE_BYTES] for start in range(0, len(piece), 32 * _SAMPLE_BYTES)
    )
    if len(isal_zlib.compress(sample, 2)) > _DENSE * len(sample):
        return isal_zlib.compress(piece, 2, wbits=31)
    return deflate.gzip_compress(piece, 2)


COMPRESSIONS = {
    # Docker's media types, since some older registries take no others.
    "gzip": Compression(
        "gzip",
        _gzip,
        1 << 20,
        "application/vnd.docker.image.rootfs.diff.tar.gzip",
        "application/vnd.docker.container.image.v1+json",
        manifests.DOCKER_IMAGE,
    ),
    "zstd": Compression(
        "zstd",
        partial(zstd.compress, level=4),
        4 << 20,
        "application/vnd.oci.image.layer.v1.tar+zstd",
        "application/vnd.oci.image.config.v1+json",
        manifests.OCI_IMAGE,
    ),
}


class Compressor:
    """Compresses any number of streams at once, on one thread for each core."""

    def __init__(self, compression: Compression) -> None:
        self._compression = compression
        cores = os.cpu_count() or 1
        self._ahead = min(cores + 1, _WAITING_BYTES // compression.piece_bytes)
        self._pool = ThreadPool(cores, thread_name_prefix="compress")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def compressed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        waiting: deque[Future[bytes | bytearray]] = deque()
        for piece in _pieces(chunks, self._compression.piece_bytes):
            waiting.append(self._pool.submit(self._compression.compress, piece))
            if len(waiting) >= self._ahead:
                yield bytes(waiting.popleft().result())
        while waiting:
            yield bytes(waiting.popleft().result())


def _pieces(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    parts: list[memoryview] = []
    room = size
    for chunk in chunks:
        rest = memoryview(chunk)
        while len(rest) >= room:
            yield b"".join([*parts, rest[:room]])
            parts, rest, room = [], rest[room:], size
        parts.append(rest)
        room -= len(rest)
    if room < size:
        yield b"".join(parts)
