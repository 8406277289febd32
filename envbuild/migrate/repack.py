"""Repack a conda package as 0.1.0 did for micromamba: in the faster .conda format, without pruned files."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import zstandard

from envbuild.errors import InputError
from envbuild.sources.pruning import pruner
from envbuild.store import archives, tarstream

_PREFIX = "/opt/conda/"


def _members(path: Path, filename: str) -> Iterator[archives.Member]:
    yield from archives.members(path, filename)
    if filename.endswith(".conda"):
        yield from archives.members(path, filename, metadata=True)


def write_repacked(path: Path, filename: str, prune: Sequence[str], out: BinaryIO) -> None:
    stem = filename.removesuffix(".tar.bz2").removesuffix(".conda")
    is_pruned = pruner(prune)
    kept: set[str] = set()
    about: dict[str, bytes] = {}
    with zipfile.ZipFile(out, "w") as package:
        package.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        with (
            package.open(f"pkg-{stem}.tar.zst", "w", force_zip64=True) as part,
            zstandard.ZstdCompressor(level=1).stream_writer(part, closefd=False) as payload,
        ):
            for info, content in _members(path, filename):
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
                    payload.write(chunk)
            payload.write(tarstream.END)
        members = (
            tarstream.data(name, _without_pruned(name, data, kept)) for name, data in sorted(about.items())
        )
        package.writestr(f"info-{stem}.tar.zst", zstandard.compress(b"".join(members) + tarstream.END))


def _without_pruned(name: str, data: bytes, kept: set[str]) -> bytes:
    """Return a metadata file, with any list of the package's files reduced to those in `kept`."""
    if name == "info/paths.json":
        listing = json.loads(data)
        listing["paths"] = [entry for entry in listing["paths"] if entry["_path"] in kept]
        return json.dumps(listing).encode()
    if name == "info/files":
        return b"".join(line for line in io.BytesIO(data) if line.decode().strip() in kept)
    return data
