"""Find what envbuild left in the engine. Labels alone prove nothing, since users' own things inherit them."""

import re
import time
from collections.abc import Iterator
from typing import Any

from envbuild.base.diagnostics import notice
from envbuild.base.platforms import PLATFORMS
from envbuild.base.progress import human_size
from envbuild.build.clean.item import Item
from envbuild.engine import cleanup, lease
from envbuild.engine.client import Engine
from envbuild.image.config import (
    BISECT_REPOSITORY,
    INPUTS_LABEL,
    LAYER_LABEL,
    LAYER_REPOSITORY,
    SCRATCH_REPOSITORY,
)
from envbuild.image.lookup import is_envbuild_image
from envbuild.plan.model import qualified_name
from envbuild.store.blobs import Store
from envbuild.store.layout import ENGINE, LOCKS, Worth
from envbuild.store.leases import Use

_STOPPED = ("created", "configured", "exited", "stopped", "dead")
# The lease of an envbuild with another store cannot be tested, so its containers are left for this long.
_OTHER_STORES_SECONDS = 24 * 3600
_PODMAN_PREFIX = re.compile("^(localhost|docker.io(/library)?)/")
_OUR_TAG = re.compile(f"{LAYER_REPOSITORY}:|({SCRATCH_REPOSITORY}|{BISECT_REPOSITORY})-[0-9a-f]{{8}}:")


def engine_items(engine: Engine, store: Store, use: Use) -> Iterator[Item]:
    """Yield what envbuild left in the engine, in the order in which it can be freed."""
    containers = cleanup.containers(engine)
    own = [one for one in containers if lease.is_own_container(one) and lease.CONTAINER_LABEL in _labels(one)]
    left = [one["Id"] for one in own if _is_left_behind(one, store)]
    yield Item("stopped containers", len(left), None, lambda: cleanup.remove_containers(engine, left))
    staying = [one for one in containers if one["Id"] not in left]
    joined = {name for one in staying for name in (one.get("NetworkSettings") or {}).get("Networks") or ()}
    unused = [
        one["Name"]
        for one in cleanup.networks(engine)
        if one["Name"] not in joined and not _is_leased(one, store)
    ]
    yield Item(
        "networks of ended clusters", len(unused), None, lambda: cleanup.remove_networks(engine, unused)
    )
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
        yield _images("finished images", engine, finished, Worth.KEPT, in_use or use.has_commands)
        yield _images("images that a later build replaced", engine, replaced, Worth.REMADE, in_use)
        yield _images("layer images", engine, layers, Worth.REMADE, in_use)


def mention_build_cache(engine: Engine) -> None:
    """Say how to free BuildKit's cache, if a step of ours is in it.

    BuildKit does not record whose build a context or a copied file came from, so none of it is freed here.
    """
    records = cleanup.build_cache(engine)
    if any("/envbuild/" in (record.get("Description") or "") for record in records):
        size = human_size(sum(record["Size"] for record in records))
        notice(
            "build-cache-kept",
            f"BuildKit's cache holds {size}, from envbuild's Dockerfile builds and perhaps from others. "
            "`docker builder prune` frees it.",
        )


def needed_paths(engine: Engine, store: Store) -> list[str]:
    """Return the paths on this machine that the engine's containers depend on."""
    paths = cleanup.mounted_paths(engine)
    if engine.kind == "embedded" and any(one["State"] not in _STOPPED for one in cleanup.containers(engine)):
        paths.append(str(store.root / ENGINE))
    return paths


def _labels(listed: dict[str, Any]) -> dict[str, str]:
    return listed.get("Labels") or {}


def _bare(image_id: str) -> str:
    return image_id.removeprefix("sha256:")


def _is_leased(listed: dict[str, Any], store: Store) -> bool:
    name = _labels(listed).get(lease.LEASE_LABEL)
    return bool(name and (store.root / LOCKS / name).is_dir())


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
        layers += [tag for tag in tags if _OUR_TAG.match(_PODMAN_PREFIX.sub("", tag))]
        if LAYER_LABEL in image["Labels"] and not tags:
            # An image that was committed or built on top of ours has a parent, or a date where ours has none.
            is_dated = image["Labels"][LAYER_LABEL] == "partial" and image.get("Created", 0) > 0
            if not (image.get("ParentId") or is_dated):
                layers.append(image["Id"])
        elif is_envbuild_image(engine, image["Id"]):
            title = image["Labels"].get("org.opencontainers.image.title")
            names = {title, *(qualified_name(str(title), platform) for platform in PLATFORMS.values())}
            finished += [tag for tag in tags if _PODMAN_PREFIX.sub("", tag) in names]
            replaced += [] if tags else [image["Id"]]
    return layers, finished, replaced


def _images(title: str, engine: Engine, references: list[str], worth: Worth, in_use: bool) -> Item:
    def free() -> None:
        for reference in references:
            engine.untag(reference)

    return Item(title, len(references), None, free, worth, in_use)
