"""An image as one file system, and how to read that from an archive that an engine saved."""

import json
import posixpath
import shutil
import tarfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from envbuild.base.hashing import sha256_of_stream
from envbuild.base.platforms import Platform
from envbuild.image.saved import decompressed, read_saved
from envbuild.image.stack import Stack
from envbuild.image.tar import OPAQUE, WHITEOUT
from envbuild.store.tree import CHUNK, DELETED, Entry, Tree, link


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


def flatten(path: Path, platform: Platform) -> FlatImage:
    """Index the files in an archive from `docker save`, without unpacking them. Devices are left out.

    Their contents stay in the archive, or beside it if a layer has to be decompressed.
    """
    stack = Stack()
    with path.open("rb") as file, read_saved(file) as saved:
        for number, info in enumerate(saved.layers()):
            source, offset = path, info.offset_data
            content = saved.open(info)
            if (plain := decompressed(content)) is not content:
                source, offset = path.with_name(f"layer-{number}.tar"), 0
                with source.open("wb") as copy:
                    shutil.copyfileobj(plain, copy, CHUNK)
            stack = stack.with_layer(info.name, _trees(source, offset, stack))
        return FlatImage(stack, saved.config(), platform)


def flatten_tars(layers: Iterable[Path], config: bytes, platform: Platform) -> FlatImage:
    """Do as `flatten`, for layers that are plain tars."""
    stack = Stack()
    for path in layers:
        stack = stack.with_layer(path.name, _trees(path, 0, stack))
    return FlatImage(stack, config, platform)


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
                if name == OPAQUE:
                    deleted |= {one: DELETED for one in below.files if posixpath.dirname(one) == folder}
                elif name.startswith(WHITEOUT):
                    deleted[posixpath.join(folder, name.removeprefix(WHITEOUT))] = DELETED
                elif info.isdir() and path:
                    added[path] = Entry("folder", mode)
                elif info.issym():
                    added[path] = link(info.linkname)
                elif info.islnk():
                    first = _relative(info.linkname)
                    if target := added.get(first) or below.files.get(first):
                        added[path] = target
                elif info.isreg() and (content := layer.extractfile(info)):
                    sha256 = sha256_of_stream(content)
                    added[path] = Entry("file", mode, sha256, info.size, info.offset_data, source)
    return Tree(deleted, replaces=True), Tree(added, replaces=True)


def _relative(name: str) -> str:
    return posixpath.normpath(f"/{name}").lstrip("/")
