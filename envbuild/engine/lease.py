"""Mark containers and networks with the lease of the process that made them, and remove a killed one's.

Whatever has no lease in this store is left alone, since it may belong to another user or another machine.
"""

import re
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import docker
import docker.errors
import requests

from envbuild.base.hashing import digest
from envbuild.base.leases import Lease
from envbuild.store.blobs import Store
from envbuild.store.layout import LOCKS

CONTAINER_LABEL = "envbuild.container"
LEASE_LABEL = "envbuild.lease"
USER_COMMAND_LABEL = "envbuild.user-command"
"""Marks the container of `envbuild run`, whose work may be worth more than the tidiness of the engine."""


def is_own_container(listed: Mapping[str, Any]) -> bool:
    """Return whether envbuild made a container from the engine's list.

    Labels prove nothing: a user's container has them too, if its image was committed from one of ours.
    """
    return any(re.fullmatch("/?envbuild-[0-9a-f]{12}", name) for name in listed.get("Names") or ())


class EngineLease:
    """One process's claim on what it creates in one engine. The lease is taken when it is first needed."""

    def __init__(self, api: docker.APIClient, address: str, store: Store) -> None:
        self._api = api
        self._store = store
        # A store may be shared by several machines and engines.
        self._prefix = f"engine-{digest(socket.gethostname(), address)[:12]}-"
        self._held: Lease | None = None
        self._taking = threading.Lock()

    def labels(self) -> dict[str, str]:
        """Return the labels for a new container or network."""
        # With a read-only store the label names no lease, as if it were another store's.
        with self._taking, suppress(OSError):
            self._held = self._held or Lease.take(self._store.folder(LOCKS), self._prefix)
        return {LEASE_LABEL: self._held.folder.name if self._held else "none"}

    def remove_abandoned(self) -> None:
        """Remove what ended processes left in the engine."""
        for lease in Lease.abandoned(self._store.root / LOCKS, self._prefix):
            self._end(lease)

    def close(self) -> None:
        if self._held:
            self._end(self._held)
            self._held.release()
            self._held = None

    def _end(self, lease: Lease) -> None:
        """Remove a lease's containers, their volumes and its networks, and then the lease.

        If that fails, the lease stays, and a later process tries again.
        """
        filters = {"label": f"{LEASE_LABEL}={lease.folder.name}"}
        with suppress(OSError, requests.RequestException, docker.errors.DockerException):
            containers = list(filter(is_own_container, self._api.containers(all=True, filters=filters)))
            if any(USER_COMMAND_LABEL in one["Labels"] and one["State"] == "running" for one in containers):
                return
            for one in containers:
                with suppress(docker.errors.NotFound):
                    self._api.remove_container(one["Id"], force=True, v=True)
            for network in self._api.networks(filters=filters) or ():
                self._api.remove_network(network["Name"])
            lease.end()
