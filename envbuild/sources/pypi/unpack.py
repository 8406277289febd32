"""Unpack a wheel as pip does. The `installer` package reads the format, and writes here into a tree."""

import base64
import copy
import io
import os
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

from installer import install
from installer.destinations import WheelDestination
from installer.exceptions import InstallerError
from installer.records import Hash, RecordEntry
from installer.sources import WheelContentElement, WheelSource
from installer.utils import Scheme, construct_record_file
from isal import isal_zlib

from envbuild.base.versions import major_minor
from envbuild.errors import InputError
from envbuild.sources.entry_point import launcher
from envbuild.sources.pruning import PruningWriter
from envbuild.sources.pypi.metadata import read_wheel_member
from envbuild.sources.steps import Interpreter, Pruning
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.tree import CHUNK, PREFIX, read_chunks
from envbuild.store.tree_cache import TreeWriter

_PYTHON = f"/{PREFIX}/bin/python"


def unpack(file: Artifact, pruning: Pruning, python: Interpreter, archive: Path, writer: TreeWriter) -> None:
    filename = file.filename
    try:
        with archives.reading(filename), zipfile.ZipFile(archive) as opened:
            source = _Source(opened, filename, python)
            destination = _Destination(file, pruning, python, source.distribution, writer)
            # micromamba lists and exports a distribution only if its INSTALLER file says pip or uv.
            install(source, destination, {"INSTALLER": b"pip\n", "REQUESTED": b""})
    # `installer` asserts that an entry point is well formed.
    except (InstallerError, AssertionError) as error:
        reason = error.args[-1] if error.args else "it has a malformed entry point"
        raise InputError(
            f"{filename} is not a valid wheel: {reason}", "Use another version of it."
        ) from error


class _Source(WheelSource):
    """A wheel for `installer` to read.

    The names of the .dist-info and .data folders come from the archive, since wheels spell them in more than
    one way.
    """

    def __init__(self, archive: zipfile.ZipFile, filename: str, python: Interpreter) -> None:
        self._archive, self._filename, self._python = archive, filename, python
        self._members = {
            archives.safe_name(info.filename, filename): info
            for info in archive.infolist()
            if not info.is_dir()
        }
        tops = sorted({name.partition("/")[0] for name in self._members if "/" in name})
        found = [top for top in tops if top.endswith(".dist-info") and f"{top}/WHEEL" in self._members]
        if len(found) != 1:
            raise InstallerError(f"it has {len(found)} .dist-info folders, and not one")
        name, _, version = found[0].removesuffix(".dist-info").rpartition("-")
        super().__init__(name, version)
        self._data = next((top for top in tops if top.endswith(".data")), super().data_dir)

    @property
    def data_dir(self) -> str:
        return self._data

    @property
    def dist_info_filenames(self) -> list[str]:
        start = f"{self.dist_info_dir}/"
        return [name.removeprefix(start) for name in self._members if name.startswith(start)]

    def read_dist_info(self, filename: str) -> str:
        info = self._members[f"{self.dist_info_dir}/{filename}"]
        text = read_wheel_member(self._archive, info, self._filename).decode(errors="replace")
        if filename != "entry_points.txt":
            return text
        # `installer` reads entry points as a strict INI file with interpolation, and pip line by line.
        lines = []
        for group, scripts in _scripts(text, self._python.version).items():
            lines += [f"[{group}]", *(f"{name} = {target}" for name, target in scripts.items())]
        return "\n".join(lines).replace("%", "%%")

    def get_contents(self) -> Iterator[WheelContentElement]:
        for name, info in self._members.items():
            if "__pycache__/" not in name:
                is_executable = bool(info.external_attr >> 16 & 0o111)
                yield (name, "", ""), cast(BinaryIO, _Member(self._archive, info)), is_executable


class _Member:
    """A lazy substitute for a member's stream, so that a pruned file is never decompressed."""

    def __init__(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        self._archive, self._info = archive, info

    def chunks(self) -> Iterator[bytes]:
        """Yield the member's decompressed content.

        This uses isal, which is twice as fast as zlib. The CRC is skipped, since the locked hash already
        covers the file.
        """
        if self._info.compress_type != zipfile.ZIP_DEFLATED:
            with self._archive.open(self._info) as content:
                yield from read_chunks(content)
            return
        raw = copy.copy(self._info)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, raw.compress_size
        del raw.CRC
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        with self._archive.open(raw) as content:
            for data in read_chunks(content):
                while data and not inflater.eof:
                    yield inflater.decompress(data, 4 * CHUNK)
                    data = inflater.unconsumed_tail
        yield inflater.flush()
        if not inflater.eof:
            raise EOFError(f"{self._info.filename} is cut short")


class _Destination(WheelDestination):
    """Receives the files from `installer`, and writes those that are not pruned into a tree."""

    def __init__(
        self, file: Artifact, pruning: Pruning, python: Interpreter, distribution: str, writer: TreeWriter
    ) -> None:
        self._writer = writer
        self._pruned_writer = PruningWriter(pruning, writer)
        self._site = f"{PREFIX}/lib/{python.library}/site-packages"
        self._folders = {
            "purelib": self._site,
            "platlib": self._site,
            "scripts": f"{PREFIX}/bin",
            "headers": f"{PREFIX}/include/{_include_folder(python)}/{distribution.replace('_', '-')}",
            "data": PREFIX,
        }
        self._filename = file.filename

    def write_script(self, name: str, module: str, attr: str, section: Any) -> RecordEntry:
        return self.write_file(Scheme("scripts"), name, io.BytesIO(launcher(_PYTHON, module, attr)), True)

    def write_file(
        self, scheme: Scheme, path: "str | os.PathLike[str]", stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        name = archives.safe_name(os.fspath(path), self._filename)
        target = f"{self._folders[scheme]}/{name}"
        # As with pip, an entry point wins over a script of the same name.
        if target in self._writer.entries and scheme == "scripts":
            return RecordEntry("", None, None)
        if not self._pruned_writer.keeps(target):
            return RecordEntry("", None, None)
        chunks = stream.chunks() if isinstance(stream, _Member) else read_chunks(stream)
        if scheme == "scripts":
            chunks, is_executable = _rewrite_shebang(chunks), True
        entry = self._pruned_writer.write(target, chunks, 0o755 if is_executable else 0o644)
        self._writer.entries[target] = entry
        encoded = base64.urlsafe_b64encode(bytes.fromhex(entry.digest)).decode().rstrip("=")
        if self._folders[scheme] != self._site:
            name = posixpath.relpath(f"/{target}", f"/{self._site}")
        return RecordEntry(name, Hash("sha256", encoded), entry.size)

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        written = {record.path: (scheme, record) for _, record in records if record.path}
        with construct_record_file(written[path] for path in sorted(written)) as text:
            self.write_file(scheme, record_file_path, text, False)


def _scripts(entry_points: str, python: str) -> dict[str, dict[str, str]]:
    """Return the target of each script, by group and by name. The last of a repeated name counts."""
    groups: dict[str, dict[str, str]] = {}
    group = ""
    for line in map(str.strip, entry_points.splitlines()):
        name, has_value, target = map(str.strip, line.partition("="))
        if line.startswith("[") and line.endswith("]"):
            group = line.strip("[]")
        elif group in ("console_scripts", "gui_scripts") and has_value and re.match(r"[^#;\[]", name):
            groups.setdefault(group, {})[name] = target
    # As pip does, name these after the image's Python, and not after the one that built the wheel.
    console = groups.get("console_scripts", {})
    for name, suffixes in (("pip", (python.partition(".")[0], python)), ("easy_install", (f"-{python}",))):
        if name in console:
            for versioned in [one for one in console if re.fullmatch(rf"{name}-?\d[\d.]*", one)]:
                del console[versioned]
            console |= {name + suffix: console[name] for suffix in suffixes}
    return groups


def _include_folder(python: Interpreter) -> str:
    return f"{python.library}m" if (3, 3) <= major_minor(python.version) <= (3, 7) else python.library


def _rewrite_shebang(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield a script's content, with a `#!python` line pointed at the image's Python."""
    first = next(chunks, b"")
    if first.startswith(b"#!python"):
        first = f"#!{_PYTHON}\n".encode() + first.partition(b"\n")[2]
    yield first
    yield from chunks
