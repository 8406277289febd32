"""List and compare the files in images, whichever engine wrote their layers."""

import hashlib
import json
import posixpath
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO, Any

from envbuild.base.hashing import sha256_of_stream
from envbuild.engine.client import Engine
from envbuild.image.config import RUN_SETTINGS
from envbuild.image.lookup import Image
from envbuild.image.saved import decompressed, read_saved
from envbuild.image.stack import ImageLayer, StoredImage
from envbuild.image.tar import EPOCH, OPAQUE, WHITEOUT
from envbuild.store.tree import Entry


@dataclass(frozen=True)
class FileState:
    """One path in an image. Its time and the layer that wrote it do not count in comparisons."""

    content: str
    """A SHA-256, a link's target, or the kind of file."""
    mode: str
    owner: str
    time: int = field(compare=False)
    layer: str = field(default="", compare=False)


@dataclass(frozen=True)
class Contents:
    """An image's files by absolute path, and its run settings, such as Env and Cmd."""

    files: Mapping[str, FileState]
    run: Mapping[str, object]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the run settings and of every file's path, mode, owner and content, but not its time."""
        rows = [(path, file.mode, file.owner, file.content) for path, file in sorted(self.files.items())]
        return "sha256:" + hashlib.sha256(json.dumps([rows, self.run], sort_keys=True).encode()).hexdigest()


def read_contents(engine: Engine, image: Image, stored: StoredImage | None = None) -> Contents:
    """Return the contents of an image.

    If `stored` is the same image, they come from the store's index, and no file is read.
    """
    if not stored or stored.id != image.id:
        return _from_engine(engine, image)
    layer_of = {path: layer.name for layer in stored.stack.layers for path in layer.entries}
    files = {f"/{path}": _state(entry, layer_of[path]) for path, entry in stored.stack.files.items()}
    return Contents(files, _run_settings(json.loads(stored.config)["config"]))


def _state(entry: Entry, layer: str) -> FileState:
    content = {"file": entry.digest, "link": f"-> {entry.digest}"}.get(entry.kind, entry.kind)
    return FileState(content, f"{entry.mode:o}", ":".join(map(str, entry.owner)), EPOCH, layer)


def layer_states(layer: ImageLayer) -> dict[str, FileState]:
    """Return what `layer_files` would find in the tar of a layer that envbuild has made."""
    files = {}
    for path, entry in layer.entries.items():
        folder, name = posixpath.split(f"/{path}")
        if entry.kind == "deleted":
            name = WHITEOUT + name
        files[posixpath.join(folder, name)] = _state(entry, layer.name)
    return files


def _run_settings(config: Mapping[str, Any]) -> dict[str, object]:
    # Some builders spell out the working folder that is the default anyway.
    return {key: config[key] for key in RUN_SETTINGS if config.get(key) and config[key] != "/"}


def layers_in_engine(engine: Engine, image: Image) -> list[dict[str, FileState]]:
    """Return the files of each of an image's layers, from the bottom up."""
    with engine.save(image.engine_id) as stream, read_saved(stream) as saved:
        files = {info.name: layer_files(content) for info, content in saved.files()}
        return [files[info.name] for info in saved.layers()]


def _from_engine(engine: Engine, image: Image) -> Contents:
    layers, names = layers_in_engine(engine, image), image.layer_names
    names = [f"#{number}" for number in range(1, len(layers) - len(names) + 1)] + names
    files: dict[str, FileState] = {}
    for name, layer in zip(names, layers, strict=False):
        _apply_layer(files, layer, name)
    return Contents(files, _run_settings(image.settings))


def layer_files(stream: IO[bytes]) -> dict[str, FileState]:
    """Return the files in a layer's tar, or nothing if the stream is not a tar.

    The other members of a saved image cannot be told from its layers by name.
    """
    try:
        layer = tarfile.open(fileobj=decompressed(stream), mode="r|", bufsize=1 << 16)  # noqa: SIM115
    except tarfile.ReadError:
        return {}
    files: dict[str, FileState] = {}
    with layer:
        for info in layer:
            if info.islnk():
                content = files[_absolute(info.linkname)].content
            elif info.issym():
                content = f"-> {info.linkname}"
            elif info.isreg() and (data := layer.extractfile(info)):
                content = sha256_of_stream(data)
            else:
                content = "folder" if info.isdir() else "special"
            mode = "777" if info.issym() else f"{info.mode & 0o7777:o}"
            files[_absolute(info.name)] = FileState(content, mode, f"{info.uid}:{info.gid}", int(info.mtime))
    files.pop("/", None)
    return files


def _absolute(name: str) -> str:
    return posixpath.normpath("/" + name.lstrip("/"))


def _apply_layer(files: dict[str, FileState], layer: Mapping[str, FileState], name: str) -> None:
    """Apply a layer to `files`: first its whiteouts, then its own files."""
    for path in layer:
        folder, base = posixpath.split(path)
        if base == OPAQUE:
            inside = posixpath.join(folder, "")
        elif base.startswith(WHITEOUT):
            deleted = posixpath.join(folder, base.removeprefix(WHITEOUT))
            files.pop(deleted, None)
            inside = f"{deleted}/"
        else:
            continue
        for hidden in [one for one in files if one.startswith(inside)]:
            del files[hidden]
    for path, file in layer.items():
        if not posixpath.basename(path).startswith(WHITEOUT):
            files[path] = replace(file, layer=name)


@dataclass(frozen=True)
class Difference:
    """One path or config key that differs between two images, and the layer that it is in."""

    layer: str
    path: str
    change: str


def differences(old: Contents, new: Contents, *, times: bool = False) -> Iterator[Difference]:
    """Yield the differences between two images. File times are compared only if `times` is set."""
    for key in RUN_SETTINGS:
        before, after = old.run.get(key), new.run.get(key)
        if isinstance(before, list) and isinstance(after, list) and key == "Env":
            before, after = (
                [one for one in before if one not in after],
                [one for one in after if one not in before],
            )
        if old.run.get(key) != new.run.get(key):
            yield Difference("(config)", key, f"{json.dumps(before)} became {json.dumps(after)}")
    for path in sorted(old.files.keys() | new.files.keys()):
        was, now = old.files.get(path), new.files.get(path)
        if was and now:
            if changes := _changes(was, now, times):
                yield Difference(now.layer, path, ", ".join(changes))
        elif was:
            yield Difference(was.layer, path, "removed")
        elif now:
            yield Difference(now.layer, path, "added")


def _changes(was: FileState, now: FileState, times: bool) -> list[str]:
    changes = []
    if was.content != now.content:
        changes.append("content changed")
    if was.mode != now.mode:
        changes.append(f"mode {was.mode} became {now.mode}")
    if was.owner != now.owner:
        changes.append(f"owner {was.owner} became {now.owner}")
    if times and was.time != now.time:
        changes.append(f"time {was.time} became {now.time}")
    return changes
