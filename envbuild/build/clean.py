"""Find and free what envbuild made in the engine and in the store, and nothing else."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from envbuild.base.diagnostics import notice
from envbuild.base.platforms import PLATFORMS
from envbuild.base.progress import human_size
from envbuild.engine import lease
from envbuild.engine.client import Engine
from envbuild.engine.connect import connect
from envbuild.errors import HostError
from envbuild.image.config import (
    BASE_TAG_PREFIX,
    BISECT_REPOSITORY,
    INPUTS_LABEL,
    LAYER_LABEL,
    LAYER_REPOSITORY,
    SCRATCH_REPOSITORY,
)
from envbuild.image.lookup import is_envbuild_image
from envbuild.plan.model import qualified_name
from envbuild.render.recipe import OWN_TITLE_LABEL, TITLE_LABEL
from envbuild.sources.connections import open_user_connections
from envbuild.store import layout, leases
from envbuild.store.blobs import Store
from envbuild.store.layout import Kind, Worth
from envbuild.store.leases import Use
from envbuild.store.limit import step_results

_STOPPED = ("created", "configured", "exited", "stopped", "dead")
# The lease of an envbuild with another store cannot be tested, so its containers are left for this long.
_OTHER_STORES_SECONDS = 24 * 3600
_PODMAN_PREFIX = re.compile("^(localhost|docker.io(/library)?)/")
_OUR_TAG = re.compile(f"{LAYER_REPOSITORY}:|({SCRATCH_REPOSITORY}|{BISECT_REPOSITORY})-[0-9a-f]{{8}}:")


@dataclass(frozen=True)
class Item:
    """One kind of thing that takes up disk space, with a function that frees it."""

    title: str
    count: int
    size: int | None
    """The size in bytes, or None if there is no separate size, as for images that share layers."""
    free: Callable[[], None]
    worth: Worth = Worth.REMADE
    in_use: bool = False
    """Whether a container or another envbuild may need it, so that no option frees it."""


def sweep(up_to: Worth, *, dry_run: bool) -> Iterator[tuple[Item, bool]]:
    """Free disk space, and yield each item with whether it was freed (or, in a dry run, would be)."""

    def handle(items: Iterator[Item]) -> Iterator[tuple[Item, bool]]:
        for item in [item for item in items if item.count]:
            should_free = item.worth <= up_to and not item.in_use
            if should_free and not dry_run:
                item.free()
            yield item, should_free

    # Connect offline, so that nothing is downloaded only to be deleted.
    with open_user_connections(offline=True) as connections, ExitStack() as held:
        store = connections.store
        use = leases.current_use(store) if dry_run else held.enter_context(leases.deleting(store))
        needed: list[str] = []
        try:
            engine = connect(store, connections.fetcher, may_install=False)
        except HostError as error:
            notice("engine-not-cleaned", f"Leaving the engine out: {error.cause}")
        else:
            with closing(engine):
                yield from handle(_engine_items(engine, store, use))
                _mention_build_cache(engine)
                needed = _needed_paths(engine, store)
        store.sweep()
        yield from handle(store_items(store, use, needed))


def _engine_items(engine: Engine, store: Store, use: Use) -> Iterator[Item]:
    """Yield what envbuild left in the engine, in the order in which it can be freed.

    Labels alone prove nothing, since users' own things inherit them.
    """
    containers = engine.containers()
    own = [one for one in containers if lease.is_own_container(one) and lease.CONTAINER_LABEL in _labels(one)]
    left = [one["Id"] for one in own if _is_left_behind(one, store)]
    yield _each("stopped containers", left, engine.remove_container)
    staying = [one for one in containers if one["Id"] not in left]
    joined = {name for one in staying for name in (one.get("NetworkSettings") or {}).get("Networks") or ()}
    unused = [
        one["Name"]
        for one in engine.networks(lease.CONTAINER_LABEL)
        if one["Name"] not in joined and not _is_leased(one, store)
    ]
    yield _each("networks of ended clusters", unused, engine.remove_network)
    # A build with another store shows only by its containers.
    is_building = use.has_builds or any(
        one["Id"] not in left and lease.USER_COMMAND_LABEL not in _labels(one) for one in own
    )
    started = {_bare(one.get("ImageID") or "") for one in staying}
    images = [*engine.list_images(label=LAYER_LABEL), *engine.list_images(label=INPUTS_LABEL)]
    for has_container in (False, True):
        some = [one for one in images if (_bare(one["Id"]) in started) == has_container]
        layers, finished, replaced = _classify_images(engine, some)
        in_use = has_container or is_building
        yield _each("finished images", finished, engine.untag, Worth.KEPT, in_use or use.has_commands)
        yield _each("images that a later build replaced", replaced, engine.untag, Worth.REMADE, in_use)
        yield _each("layer images", layers, engine.untag, Worth.REMADE, in_use)
    bases = [
        tag
        for one in engine.list_images(reference=f"{BASE_TAG_PREFIX}*")
        for tag in one.get("RepoTags") or ()
        if _is_base(tag) and _bare(one["Id"]) not in started
    ]
    yield _each("base images", bases, engine.untag, Worth.DOWNLOADED, is_building or use.has_commands)


def _is_base(tag: str) -> bool:
    return _PODMAN_PREFIX.sub("", tag).startswith(BASE_TAG_PREFIX)


def _mention_build_cache(engine: Engine) -> None:
    """Say how to free BuildKit's cache, if a step of ours is in it.

    BuildKit does not record whose build a context or a copied file came from, so none of it is freed here.
    """
    try:
        records = engine.build_cache()
    except HostError:
        return
    if any("/envbuild/" in (record.get("Description") or "") for record in records):
        size = human_size(sum(record["Size"] for record in records))
        notice(
            "build-cache-kept",
            f"BuildKit's cache holds {size}, from envbuild's Dockerfile builds and perhaps from others. "
            "`docker builder prune` frees it.",
        )


def _needed_paths(engine: Engine, store: Store) -> list[str]:
    """Return the paths on this machine that containers depend on. A stopped one needs them to start again."""
    containers = engine.containers()
    paths = [
        mount["Source"] for one in containers for mount in one.get("Mounts") or () if mount.get("Source")
    ]
    if engine.kind == "embedded" and any(one["State"] not in _STOPPED for one in containers):
        paths.append(str(store.root / layout.ENGINE))
    return paths


def _labels(listed: dict[str, Any]) -> dict[str, str]:
    return listed.get("Labels") or {}


def _bare(image_id: str) -> str:
    return image_id.removeprefix("sha256:")


def _is_leased(listed: dict[str, Any], store: Store) -> bool:
    name = _labels(listed).get(lease.LEASE_LABEL)
    return bool(name and (store.root / layout.LOCKS / name).is_dir())


def _is_left_behind(container: dict[str, Any], store: Store) -> bool:
    """Return whether one of our containers has no owner. A build reads files from its stopped containers."""
    if container["State"] not in _STOPPED or _is_leased(container, store):
        return False
    is_recent = time.time() - container.get("Created", 0) < _OTHER_STORES_SECONDS
    return not (is_recent and lease.LEASE_LABEL in _labels(container))


def _classify_images(engine: Engine, images: list[dict[str, Any]]) -> tuple[list[str], list[str], list[str]]:
    """Return references to the layer images, the finished images, and those that a later build replaced."""
    layers, finished, replaced = [], [], []
    for image in {image["Id"]: image for image in images}.values():
        tags = [tag for tag in image.get("RepoTags") or () if tag != "<none>:<none>"]
        layers += [tag for tag in tags if _OUR_TAG.match(_PODMAN_PREFIX.sub("", tag)) and not _is_base(tag)]
        if LAYER_LABEL in image["Labels"] and not tags:
            # An image that was committed or built on top of ours has a parent, or a date where ours has none.
            is_dated = image["Labels"][LAYER_LABEL] == "partial" and image.get("Created", 0) > 0
            if not (image.get("ParentId") or is_dated):
                layers.append(image["Id"])
        elif is_envbuild_image(engine, image["Id"]):
            title = image["Labels"].get(OWN_TITLE_LABEL) or image["Labels"].get(TITLE_LABEL)
            names = {title, *(qualified_name(str(title), platform) for platform in PLATFORMS.values())}
            finished += [tag for tag in tags if _PODMAN_PREFIX.sub("", tag) in names]
            if not tags:
                replaced.append(image["Id"])
    return layers, finished, replaced


def _each(
    title: str,
    names: list[str],
    remove: Callable[[str], None],
    worth: Worth = Worth.REMADE,
    in_use: bool = False,
) -> Item:
    def free() -> None:
        for name in names:
            remove(name)

    return Item(title, len(names), None, free, worth, in_use)


def store_items(store: Store, use: Use, needed: Collection[str] = ()) -> Iterator[Item]:
    """Yield the store's contents by kind. `needed` has the host's paths that containers depend on."""
    found: dict[tuple[Kind, bool], list[Path]] = defaultdict(list)
    for result in step_results(store):
        found[layout.STEP_RESULTS, result.used >= use.builds_since] += result.files
    results = {path for paths in found.values() for path in paths}
    others = {path: kind for path, kind in _stored(store) if path not in results}
    mounted = _mounted(others, needed)
    for path, kind in others.items():
        found[kind, use.has_commands or path in mounted].append(path)
    for kind in layout.KINDS:
        for in_use in (False, True):
            yield _item(kind, found[kind, in_use], in_use)


def _stored(store: Store) -> Iterator[tuple[Path, Kind]]:
    """Yield what the store holds outside the folders of steps' results."""
    for kind, folder in layout.own_folders(store.root):
        if kind is layout.EMBEDDED_ENGINE:
            yield folder, kind
        elif kind is not layout.STEP_RESULTS and folder.name != layout.FILES:
            yield from ((path, kind) for path in layout.entries(folder))
    added = {path.name for path in layout.entries(store.root / layout.ADDED)}
    for path in layout.entries(store.root / layout.FILES):
        if len(path.name) == 64:
            yield path, layout.ADDED_FILES if path.name in added else layout.DOWNLOADS


def _mounted(paths: Collection[Path], needed: Collection[str]) -> set[Path]:
    """Return those of the store's paths that containers depend on."""
    # An engine in a virtual machine has another path to the store, so only the last two names are compared.
    names_in_mounts = {pair for path in needed for pair in pairwise(re.split(r"[/\\]", path))}
    mounted = {path for path in paths if path.parts[-2:] in names_in_mounts}
    # Deleting a download that a mounted folder links to would free nothing, and neither would its mark.
    linked = dict(_sizes(path for path in mounted if path.parent.name == layout.DATA_FOLDERS))
    hashes = {path.name for path in paths if path.parent.name == layout.FILES and _inode(path) in linked}
    return mounted | {path for path in paths if path.name in hashes}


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
