"""A layer's conda packages, as the installer is given them."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import BinaryIO

import zstandard

from envbuild.errors import InputError
from envbuild.render.model import Entry, Repacked
from envbuild.store import archives, tarstream
from envbuild.store.artifact import Artifact

_PREFIX = "/opt/conda/"
_SLOW = ".tar.bz2"
# A small package takes its time by the number of its files, so there it pays to prune before unpacking.
_SMALL_BYTES = 2_000_000


def conda_entries(packages: Iterable[Artifact], prune: Sequence[str]) -> Iterator[Entry]:
    order = ""
    for file in needed_first(packages):
        name = file.filename
        if name.endswith(_SLOW) or (prune and 0 < (file.size or 0) < _SMALL_BYTES):
            name = f"{_stem(file)}.conda"
            yield Entry(f"conda/{name}", Repacked(file, tuple(prune)))
        else:
            yield Entry(f"conda/{name}", file)
        order += f"{name} {file.sha256} {file.size or 0}\n"
    yield Entry("conda/order", order.encode())


def _stem(package: Artifact) -> str:
    return package.filename.removesuffix(_SLOW).removesuffix(".conda")


def _members(path: Path, filename: str) -> Iterator[archives.Member]:
    yield from archives.members(path, filename)
    if not filename.endswith(_SLOW):
        yield from archives.members(path, filename, conda_part="info")


def needed_first(packages: Iterable[Artifact]) -> Iterator[Artifact]:
    """In an order that lets each one's install script count on its dependencies."""
    waiting = {file.name: file for file in sorted(packages, key=lambda file: file.name)}

    def visit(name: str) -> Iterator[Artifact]:
        if file := waiting.pop(name, None):
            for spec in file.depends:
                yield from visit(re.split(r"[ =<>!~\[]", spec)[0])
            yield file

    for name in list(waiting):
        yield from visit(name)


def write_repacked(path: Path, wanted: Repacked, out: BinaryIO, keep_going: Callable[[], None]) -> None:
    """bzip2 is most of a package's install time, so it is undone once, on the host, beside other work."""
    stem = _stem(wanted.package)
    is_pruned = _pruner(wanted.prune)
    kept: set[str] = set()
    about: dict[str, bytes] = {}
    with zipfile.ZipFile(out, "w") as package:
        package.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        with (
            package.open(f"pkg-{stem}.tar.zst", "w", force_zip64=True) as part,
            zstandard.ZstdCompressor(level=1).stream_writer(part, closefd=False) as payload,
        ):
            for info, content in _members(path, wanted.package.filename):
                if info.name.startswith("info/"):
                    if content and info.name.count("/") == 1:
                        about[info.name] = content.read()
                    continue
                if info.isdir() or is_pruned(_PREFIX + info.name):
                    continue
                if info.islnk() and info.linkname not in kept:
                    cause = f"{stem} has {info.name} as a hard link to {info.linkname}, which is pruned"
                    raise InputError(cause, "Prune both, or neither.")
                kept.add(info.name)
                if content is None:
                    payload.write(tarstream.link(info.name, info.linkname, hard=info.islnk(), mode=info.mode))
                    continue
                for chunk in tarstream.stream(info.name, info.size, content, info.mode):
                    keep_going()
                    payload.write(chunk)
            payload.write(tarstream.END)
        members = (
            tarstream.data(name, _listing_only(name, data, kept)) for name, data in sorted(about.items())
        )
        package.writestr(f"info-{stem}.tar.zst", zstandard.compress(b"".join(members) + tarstream.END))


def _pruner(patterns: Sequence[str]) -> Callable[[str], bool]:
    """As in export.sh, a path goes if it, or a folder above it, matches and is not spared."""
    unwanted = re.compile("|".join(translate(one) for one in (*patterns, "*/__pycache__") if one[0] != "!"))
    spared = [re.compile(translate(one[1:])) for one in patterns if one[0] == "!"]

    @cache
    def is_pruned(path: str) -> bool:
        if unwanted.match(path) and not any(one.match(path) for one in spared):
            return True
        return bool(path) and is_pruned(path.rpartition("/")[0])

    return is_pruned


def _listing_only(name: str, data: bytes, kept: set[str]) -> bytes:
    if name == "info/paths.json":
        listing = json.loads(data)
        listing["paths"] = [entry for entry in listing["paths"] if entry["_path"] in kept]
        return json.dumps(listing).encode()
    if name == "info/files":
        return b"".join(line for line in io.BytesIO(data) if line.decode().strip() in kept)
    return data
