"""List and remove the containers, networks and build cache that an engine holds."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from envbuild.engine.client import Engine, engine_errors
from envbuild.engine.container import CONTAINER_LABEL
from envbuild.errors import HostError

_IDS_PER_REQUEST = 200


def stopped_containers(engine: Engine) -> list[str]:
    """Return the IDs of envbuild's containers that are not running."""
    return [one["Id"] for one in _containers(engine) if one["State"] != "running"]


def unused_networks(engine: Engine) -> list[str]:
    """Return the names of envbuild's cluster networks that no running container is on."""
    if engine.single_user:  # Such an engine cannot run clusters.
        return []
    running = [one for one in _containers(engine) if one["State"] == "running"]
    with engine_errors():
        networks = engine.api.networks(filters={"label": CONTAINER_LABEL})
    used = {name for one in running for name in (one.get("NetworkSettings") or {}).get("Networks") or ()}
    return [one["Name"] for one in networks if one["Name"] not in used]


def build_cache(engine: Engine) -> list[dict[str, Any]]:
    """Return all the records in BuildKit's cache, including those that envbuild did not create."""
    if engine.is_podman:
        return []
    # From API 1.52 on, the records are in another field, and are listed only on request.
    with engine.stream("system/df", {"type": "build-cache", "verbose": "1"}) as response:
        usage = json.load(response)
    return list((usage.get("BuildCacheUsage") or {}).get("Items") or usage.get("BuildCache") or [])


def remove_containers(engine: Engine, names: Iterable[str]) -> None:
    """Remove the containers and their anonymous volumes. A cluster's volume can be found no other way."""
    for name in names:
        with suppress(HostError), engine_errors():
            engine.api.remove_container(name, v=True)


def remove_networks(engine: Engine, names: Iterable[str]) -> None:
    for name in names:
        with suppress(HostError), engine_errors():
            engine.api.remove_network(name)


def remove_build_cache(engine: Engine, records: Iterable[Mapping[str, Any]]) -> None:
    names = [record["ID"] for record in records]
    # The filter is a regular expression. A record can only be removed after its children, hence two passes.
    for _ in range(2):
        for start in range(0, len(names), _IDS_PER_REQUEST):
            with engine_errors():
                filters: Any = {"id": "|".join(names[start : start + _IDS_PER_REQUEST])}
                engine.api.prune_builds(filters=filters, all=True)


def _containers(engine: Engine) -> list[dict[str, Any]]:
    with engine_errors():
        return list(engine.api.containers(all=True, filters={"label": CONTAINER_LABEL}))
