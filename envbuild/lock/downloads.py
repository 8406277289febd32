"""Fill the store with a lock's files ahead of a build."""

from collections.abc import Iterable
from pathlib import Path

from envbuild.base.hashing import sha256_of
from envbuild.errors import InputError
from envbuild.lock.model import Locked
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


def fetch_all(fetcher: Fetcher, entries: Iterable[Locked]) -> list[Path]:
    """Download every file of the entries, and return where each one is."""
    files = _by_hash(entries).values()
    fetcher.start(files)
    return [fetcher.path(file) for file in files]


def add_file(store: Store, entries: Iterable[Locked], path: Path) -> tuple[str, Artifact | None]:
    """Store a file that the user downloaded. Return its SHA-256 and the matching locked file, if any."""
    known = _by_hash(entries)
    same_name = next((file for file in known.values() if file.filename == path.name), None)
    if same_name and (sha256 := sha256_of(path)) not in known:
        cause = f"{path} has the SHA-256 {sha256}, but the lock has {same_name.sha256}"
        raise InputError(cause, "It is cut short, or another version: download it again.")
    sha256 = store.add(path)
    return sha256, known.get(sha256)


def _by_hash(entries: Iterable[Locked]) -> dict[str, Artifact]:
    return {file.sha256: file for locked in entries for file in locked.files()}
