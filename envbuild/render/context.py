"""Turn a recipe's entries into bytes: a tar stream for the engine, or a folder for `docker build`."""

import posixpath
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from envbuild.errors import InputError
from envbuild.render.conda import write_repacked
from envbuild.render.model import Entry, Merged, Recipe, Repacked, Taken
from envbuild.render.rootfs import write_rootfs
from envbuild.store import archives, tarstream
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

Ready = Sequence[tuple[Entry, bytes | Path]]

_MARK = ".envbuild-context"


def prepare(entries: Iterable[Entry], fetcher: Fetcher) -> Ready:
    """Wait until every entry is in the store, verified."""
    entries = list(entries)
    fetcher.start(file for entry in entries for file in entry.artifacts)
    return [(entry, content_of(entry, fetcher)) for entry in entries]


def content_of(entry: Entry, fetcher: Fetcher) -> bytes | Path:
    content = entry.content
    if isinstance(content, bytes | Path):
        return content
    if isinstance(content, Artifact):
        return fetcher.path(content)

    def keep_going() -> None:
        if fetcher.http.stopping.is_set():
            raise KeyboardInterrupt

    def write(file: BinaryIO) -> None:
        if isinstance(content, Merged):
            write_rootfs([(fetcher.path(deb), deb.filename) for deb in content.packages], file)
        elif isinstance(content, Repacked):
            write_repacked(fetcher.path(content.package), content, file, keep_going)
        elif isinstance(content, Taken):
            archive = content.archive
            for _, _, member in archives.taken(
                fetcher.path(archive), archive.filename, {content.pattern: "."}
            ):
                shutil.copyfileobj(member, file, 1 << 20)
                break

    return fetcher.store.derive(entry.identity, write)


def as_tar(dockerfile: str, ready: Ready) -> Iterator[bytes]:
    yield tarstream.data("Dockerfile", dockerfile.encode())
    for folder in sorted({parent for entry, _ in ready for parent in _parents(entry.path)}):
        yield tarstream.folder(folder)
    for entry, content in ready:
        if isinstance(content, bytes):
            yield tarstream.data(entry.path, content, entry.mode)
        else:
            yield from tarstream.file(entry.path, content, entry.mode)
    yield tarstream.END


def _parents(path: str) -> Iterator[str]:
    while path := posixpath.dirname(path):
        yield path


def write_folder(recipe: Recipe, folder: Path, fetcher: Fetcher) -> None:
    """Replaces an earlier context there, and nothing else."""
    mark = folder / _MARK
    if folder.exists() and not mark.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty, and is not a context of envbuild's", "Name a new folder.")
    ready = prepare((entry for stage in recipe.stages for entry in stage.entries), fetcher)
    # Stages install whole folders, so a file left from an older lock would get into the image.
    for name in mark.read_text(encoding="utf-8").split() if mark.exists() else ():
        if name.replace("-", "").replace("_", "").isalnum():
            shutil.rmtree(folder / name, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text("".join(f"{stage.name}\n" for stage in recipe.stages), encoding="utf-8")
    (folder / "Dockerfile").write_bytes(recipe.dockerfile.encode())
    for entry, content in ready:
        path = folder / entry.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copyfile(content, path)
        path.chmod(entry.mode)
