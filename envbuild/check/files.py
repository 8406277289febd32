"""The files that a check is given, as tar members without the closing blocks, and those that it writes."""

import codecs
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

from envbuild.base.hashing import digest
from envbuild.base.parsing.text import file_named
from envbuild.errors import InputError
from envbuild.matrix.check import Check
from envbuild.matrix.input import Input
from envbuild.render.scripts import read_script
from envbuild.store import archives, tarstream
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.tree import read_chunks


def own_files(check: Check) -> dict[str, bytes]:
    """Return the files that a check lists, by name. A script gets Unix line endings, however it was saved."""
    files = {}
    for path in map(file_named, check.files):
        content = path.read_bytes()
        is_script = path.suffix in (".sh", ".py") or content.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
        # An installer may have a binary payload after its script.
        files[path.name] = read_script(path) if is_script and b"\0" not in content else content
    return files


def programs(files: Mapping[str, bytes]) -> list[bytes]:
    """Return tar members that put executable files into /envbuild/checks."""
    return [tarstream.data(f"envbuild/checks/{name}", content, 0o755) for name, content in files.items()]


def input_tar(store: Store, fetcher: Fetcher, file: Artifact, spec: Input, folder: str) -> Path:
    """Return a stored file of tar members that put a locked input into a folder.

    If the input has `take`, only the files that it selects from the archive are included.
    """

    def members() -> Iterator[bytes]:
        path = fetcher.path(file)
        if not spec.take:
            yield from tarstream.file(f"{folder}/{file.filename}", path)
            return
        for name, size, content in archives.matching_members(path, file.filename, spec.take):
            yield from tarstream.stream(f"{folder}/{name}", size, content, 0o755)

    key = digest(
        "input", file.sha256, file.filename, folder, *(part for pair in spec.take.items() for part in pair)
    )
    return store.derive(key, lambda out: out.writelines(members()))


def read_tar(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from read_chunks(file)


def user_folder(source: Path, folder: str, above: tuple[Path, ...] = ()) -> Iterator[bytes]:
    """Yield tar members that copy a folder of the host, following the symbolic links that make no loop."""
    yield tarstream.folder(folder)
    above = (*above, source.resolve())
    for path in sorted(source.iterdir()):
        if path.is_file():
            yield from tarstream.file(f"{folder}/{path.name}", path)
        elif path.is_dir() and path.resolve() not in above:
            yield from user_folder(path, f"{folder}/{path.name}", above)


def products(tar: Path, folder: str) -> Iterator[bytes]:
    """Yield tar members that put a tar of what one check wrote into a later check's container."""
    yield tarstream.folder(folder)
    for name, info, content in _files(tar):
        yield from tarstream.stream(f"{folder}/{name}", info.size, content, _mode(info))


def save_products(tar: Path, folder: Path) -> int:
    """Extract a tar of what a check wrote into a folder, and return how many files it had."""
    count = 0
    for name, info, content in _files(tar):
        path = folder / name
        # On Windows, a backslash or a drive letter in a name can lead outside the folder.
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"a check left {name!r}, which leads outside {folder}", "Give it a plain name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(_mode(info))
        count += 1
    return count


def _files(tar: Path) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes]]]:
    """Yield the tar's files. Symbolic links are left out, since they point into a removed container."""
    with tarfile.open(tar) as archive:
        for info in archive:
            if (info.isreg() or info.islnk()) and (content := archive.extractfile(info)):
                name = archives.safe_name(info.name, "a check's folder").partition("/")[2]
                yield name, archive.getmember(info.linkname) if info.islnk() else info, content


def _mode(info: tarfile.TarInfo) -> int:
    return 0o755 if info.mode & 0o100 else 0o644
