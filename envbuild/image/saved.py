"""Read the archive that `docker save` writes, whichever engine wrote it."""

import io
import json
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from envbuild.base.compression import zstd
from envbuild.errors import HostError

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_MANIFEST = "manifest.json"
_WAY_OUT = "Check its free disk, and try again."


@contextmanager
def read_saved(stream: IO[bytes]) -> Iterator["SavedImage"]:
    """Yield the image in an archive. Raise HostError if the archive or a layer turns out to be damaged."""
    try:
        if stream.seekable():
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                yield SavedImage(tar)
        else:
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
                yield SavedImage(tar)
    except (tarfile.TarError, EOFError) as error:
        raise HostError(f"the engine saved a damaged archive: {error}", _WAY_OUT) from error


def decompressed(layer: IO[bytes]) -> IO[bytes]:
    """Return a reader of a layer's plain tar, which is `layer` itself if that is not compressed.

    containerd's store saves each layer as it came from the registry.
    """
    start = cast(io.BufferedReader, layer).peek(4)
    if start.startswith(GZIP_MAGIC):
        from isal import igzip

        return cast(IO[bytes], igzip.open(layer))
    if start.startswith(ZSTD_MAGIC):
        return cast(IO[bytes], zstd.open(layer))
    return layer


def decompression_errors() -> tuple[type[Exception], ...]:
    """Return what a reader from `decompressed` raises if the layer is damaged."""
    from isal import igzip, igzip_lib

    return EOFError, igzip.BadGzipFile, cast(type[Exception], igzip_lib.IsalError), zstd.ZstdError


class SavedImage:
    """The members of an archive with one image.

    Only the manifest tells the layers from the other files, and it may come last. So a reader of a stream
    takes what it needs from all `files`, and asks for the `layers` afterwards.
    """

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._manifest = b""

    def files(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
        """Yield each regular file but the manifest, with its content."""
        for info in self._tar:
            if info.name == _MANIFEST:
                self._manifest = self.open(info).read()
            elif info.isreg():
                yield info, self.open(info)

    def layers(self) -> list[tarfile.TarInfo]:
        """Return the file of each layer, from the bottom up. A repeated layer has the same file."""
        (image,) = self._images()
        return [self._file(name) for name in image["Layers"]]

    def config(self) -> bytes:
        """Return the config byte for byte. The archive must be seekable."""
        (image,) = self._images()
        return self.open(self._file(image["Config"])).read()

    def open(self, info: tarfile.TarInfo) -> IO[bytes]:
        """Open one of the files. Unless the archive is seekable, it must be the current one."""
        return cast(IO[bytes], self._tar.extractfile(info))

    def _images(self) -> list[dict[str, Any]]:
        return list(json.loads(self._manifest or self.open(self._file(_MANIFEST)).read()))

    def _file(self, name: str) -> tarfile.TarInfo:
        try:
            info = self._tar.getmember(name)
        except KeyError:
            raise HostError(f"the engine saved an archive without {name}", _WAY_OUT) from None
        if info.issym():
            return self._file(posixpath.normpath(posixpath.join(posixpath.dirname(name), info.linkname)))
        return self._file(info.linkname) if info.islnk() else info
