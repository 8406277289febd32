"""List the containers, networks and build cache that an engine holds, and remove the first two."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.lease import CONTAINER_LABEL
from envbuild.errors import HostError

_BUSY_SECONDS = 300


def containers(engine: Engine) -> list[dict[str, Any]]:
    """Return all of the engine's containers, whoever made them."""
    with engine_errors():
        return list(engine.api.containers(all=True))


def networks(engine: Engine) -> list[dict[str, Any]]:
    """Return the networks of envbuild's clusters."""
    if engine.single_user:  # Such an engine cannot run clusters.
        return []
    with engine_errors():
        return list(engine.api.networks(filters={"label": CONTAINER_LABEL}))


def mounted_paths(engine: Engine) -> list[str]:
    """Return the sources of every container's mounts. A stopped container needs them to start again."""
    return [
        mount["Source"]
        for one in containers(engine)
        for mount in one.get("Mounts") or ()
        if mount.get("Source")
    ]


def build_cache(engine: Engine) -> list[dict[str, Any]]:
    """Return all the records in BuildKit's cache, including those that envbuild did not create."""
    if engine.is_podman:
        return []
    # From API 1.52 on, the records are in another field, and are listed only on request.
    usage = _disk_usage(engine, {"type": "build-cache", "verbose": "1"})
    return list((usage.get("BuildCacheUsage") or {}).get("Items") or usage.get("BuildCache") or [])


def _disk_usage(engine: Engine, parameters: Mapping[str, str]) -> dict[str, Any]:
    """Docker 20.10 answers one such request at a time and refuses the others, so this waits for its turn."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            with engine.stream("system/df", parameters) as response:
                return dict(json.load(response))
        except HostError as error:
            if "operation is already running" not in error.cause or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def remove_container(engine: Engine, name: str) -> None:
    """Remove a stopped container and its anonymous volumes. A cluster's volume can be found no other way."""
    with suppress(HostError), engine_errors():
        engine.api.remove_container(name, v=True)


def remove_network(engine: Engine, name: str) -> None:
    with suppress(HostError), engine_errors():
        engine.api.remove_network(name)
