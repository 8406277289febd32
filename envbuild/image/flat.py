"""An image as one file system, and how to read that from an archive that an engine saved."""

import gzip
import hashlib
import json
import posixpath
import shutil
import tarfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from envbuild.base.compression import zstd
from envbuild.base.platforms import Platform
from envbuild.errors import HostError
from envbuild.image.stack import Stack
from envbuild.image.tar import WHITEOUT
from envbuild.store.tree import CHUNK, DELETED, Entry, Tree, link, read_chunks

_OPAQUE = f"{WHITEOUT}{WHITEOUT}.opq"


@dataclass(frozen=True)
class FlatImage:
    """All of an image's files, in `stack.files`, with its config."""

    stack: Stack
    config: bytes
    platform: Platform

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The run settings that have a value, such as Env and Cmd."""
        return {key: value for key, value in json.loads(self.config)["config"].items() if value}


def flatten(saved: Path, platform: Platform) -> FlatImage:
    """Index the files in an archive from `docker save`, without unpacking them. Devices are left out.

    Their contents stay in the archive, or beside it if a layer has to be decompressed.
    """
    stack = Stack()
    try:
        with tarfile.open(saved, "r:") as archive:
            (manifest,) = json.load(saved_member(archive, "manifest.json"))
            for number, name in enumerate(manifest["Layers"]):
                source, offset = _plain_layer(archive, name, saved, saved.with_name(f"layer-{number}.tar"))
                stack = stack.with_layer(name, _trees(source, offset, stack))
            return FlatImage(stack, saved_member(archive, manifest["Config"]).read(), platform)
    except (tarfile.TarError, EOFError) as error:
        raise HostError(
            f"the engine saved a damaged archive: {error}", "Check its free disk, and try again."
        ) from error


def saved_member(archive: tarfile.TarFile, name: str | tarfile.TarInfo) -> IO[bytes]:
    """Open a file of an archive that an engine saved, following links."""
    try:
        file = archive.extractfile(name)
    except (KeyError, tarfile.TarError):
        file = None
    if file is None:
        raise HostError(f"the engine saved an archive without {name}", "Check its free disk, and try again.")
    return file


def _plain_layer(archive: tarfile.TarFile, name: str, saved: Path, spare: Path) -> tuple[Path, int]:
    """Return the file that holds a layer's uncompressed tar, and its offset there.

    That is the archive itself, unless the layer is compressed or is a link. It is then copied to `spare`.
    """
    content: Any = saved_member(archive, name)
    start = content.read(4)
    content.seek(0)
    if start.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=content)
    elif start == b"\x28\xb5\x2f\xfd":
        content = zstd.open(content)
    elif (info := archive.getmember(name)).isreg():
        return saved, info.offset_data
    with spare.open("wb") as file:
        shutil.copyfileobj(content, file, CHUNK)
    return spare, 0


def _trees(source: Path, offset: int, below: Stack) -> tuple[Tree, Tree]:
    """Return what a layer deletes from those below it, and then what it adds."""
    deleted: dict[str, Entry] = {}
    added: dict[str, Entry] = {}
    with source.open("rb") as file:
        file.seek(offset)
        with tarfile.open(fileobj=file, mode="r:", encoding="utf-8") as layer:
            for info in layer:
                path, mode = _relative(info.name), info.mode & (0o7777 if info.isdir() else 0o1777)
                folder, name = posixpath.split(path)
                if name == _OPAQUE:
                    deleted |= {one: DELETED for one in below.files if posixpath.dirname(one) == folder}
                elif name.startswith(WHITEOUT):
                    deleted[posixpath.join(folder, name.removeprefix(WHITEOUT))] = DELETED
                elif info.isdir() and path:
                    added[path] = Entry("folder", mode)
                elif info.issym():
                    added[path] = link(info.linkname)
                elif info.islnk():
                    if target := added.get(first := _relative(info.linkname)) or below.files.get(first):
                        added[path] = target
                elif info.isreg():
                    hasher = hashlib.sha256()
                    for chunk in read_chunks(saved_member(layer, info)):
                        hasher.update(chunk)
                    added[path] = Entry("file", mode, hasher.hexdigest(), info.size, info.offset_data, source)
    return Tree(deleted, replaces=True), Tree(added, replaces=True)


def _relative(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")
