"""Find what envbuild keeps in its store."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from envbuild.build.clean.item import Item
from envbuild.store import layout
from envbuild.store.blobs import Store
from envbuild.store.layout import Kind
from envbuild.store.leases import Use
from envbuild.store.limit import step_results


def store_items(store: Store, use: Use, needed: Collection[str] = ()) -> Iterator[Item]:
    """Yield the store's contents by kind. `needed` has the host's paths that containers depend on."""
    found: dict[tuple[Kind, bool], list[Path]] = defaultdict(list)
    for result in step_results(store):
        found[layout.STEP_RESULTS, result.used >= use.builds_since] += result.files
    results = {path for paths in found.values() for path in paths}
    added = {path.name for path in layout.entries(store.root / layout.ADDED)}
    others = [
        (kind, path)
        for kind, folder in layout.own_folders(store.root)
        for path in ([folder] if kind is layout.EMBEDDED_ENGINE else layout.entries(folder))
        if kind is not layout.STEP_RESULTS and folder.name != layout.FILES
    ]
    for path in layout.entries(store.root / layout.FILES):
        if len(path.name) == 64 and path not in results:
            others.append((layout.ADDED_FILES if path.name in added else layout.DOWNLOADS, path))
    # An engine in a virtual machine has another path to the store, so only the last two names are compared.
    names_in_mounts = {pair for path in needed for pair in pairwise(re.split(r"[/\\]", path))}
    mounted = {path for _, path in others if path.parts[-2:] in names_in_mounts}
    # Deleting a download that a mounted folder links to would free nothing, and neither would its mark.
    linked = dict(_sizes(path for path in mounted if path.parent.name == layout.DATA_FOLDERS))
    names = {path.name for _, path in others if path.parent.name == layout.FILES and _inode(path) in linked}
    for kind, path in others:
        found[kind, use.has_commands or path in mounted or path.name in names].append(path)
    for kind in layout.KINDS:
        for in_use in (False, True):
            yield _item(kind, found[kind, in_use], in_use)


def _item(kind: Kind, found: list[Path], in_use: bool) -> Item:
    def free() -> None:
        for path in found:
            _remove(path)

    count = sum(path.parent.name != layout.ADDED for path in found)
    return Item(kind.title, count, sum(dict(_sizes(found)).values()), free, kind.worth, in_use)


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.lstat().st_ino
    return None


def _sizes(found: Iterable[Path]) -> Iterator[tuple[int, int]]:
    """Yield each file's inode and size. Hard links have the same inode."""
    for path in found:
        files = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
        for file in files if path.is_dir() else [path]:
            with suppress(OSError):
                status = file.lstat()
                yield status.st_ino, status.st_size


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Folders from an image may deny access even to their owner.
    for parent, children, _ in os.walk(path):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                with suppress(OSError):
                    child.chmod(0o700)
    shutil.rmtree(path)
