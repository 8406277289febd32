"""Mark containers and networks with the process that made them, and remove those of a killed process.

A process holds a file lock for as long as it uses the engine, and the system releases a killed process's
lock. So a lease that can be locked proves that its owner has ended. Whatever has no such lease is left
alone, since it may belong to another user or another machine.
"""

import re
import secrets
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docker
import docker.errors
import requests

from envbuild.base.hashing import digest
from envbuild.base.paths import make_cache_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

LEASE_LABEL = "envbuild.lease"
USER_COMMAND_LABEL = "envbuild.user-command"
"""Marks the container of `envbuild run`, whose work may be worth more than the tidiness of the engine."""

_SUFFIX = ".lease"
# filelock raises NotImplementedError on a file system that has no locks.
_FAILURES = (OSError, NotImplementedError, requests.RequestException, docker.errors.DockerException)


def is_own_container(listed: Mapping[str, Any]) -> bool:
    """Return whether envbuild made a container from the engine's list.

    Labels prove nothing: a user's container has them too, if its image was committed from one of ours.
    """
    return any(re.fullmatch("/?envbuild-[0-9a-f]{12}", name) for name in listed.get("Names") or ())


def is_open(name: str, folder: Path) -> bool:
    """Return whether a lease is one of this store's that has not been ended."""
    return (folder / (name + _SUFFIX)).exists()


class Lease:
    """One process's claim on what it creates in one engine. The files are in `folder`."""

    def __init__(self, api: docker.APIClient, address: str, folder: Path) -> None:
        self._api = api
        self._folder = folder
        # A store may be shared by several machines and engines.
        self._prefix = f"engine-{digest(socket.gethostname(), address)[:12]}-"
        self._name = self._prefix + secrets.token_hex(8)
        self._held: BaseFileLock | None = None
        self._taking = threading.Lock()

    def labels(self) -> dict[str, str]:
        """Return the labels for a new container or network. A store that cannot be locked gives no lease."""
        with self._taking, suppress(*_FAILURES):
            if not self._held:
                make_cache_folder(self._folder)
                self._held = self._lock(self._name)
                (self._folder / (self._name + _SUFFIX)).touch()
        return {LEASE_LABEL: self._name}

    def remove_abandoned(self) -> None:
        """Remove what ended processes left in the engine. If that fails, a later process tries again."""
        for file in self._folder.glob(f"{self._prefix}*{_SUFFIX}"):
            with suppress(*_FAILURES):
                self._end(file.stem, self._lock(file.stem))

    def close(self) -> None:
        if self._held:
            with suppress(*_FAILURES):
                self._end(self._name, self._held)
            self._held = None

    def _lock(self, name: str) -> "BaseFileLock":
        """Lock a lease. If its owner is alive, raise filelock's Timeout, which is an OSError."""
        from filelock import FileLock

        lock = FileLock(self._folder / name, thread_local=False)
        lock.acquire(blocking=False)
        return lock

    def _end(self, name: str, lock: "BaseFileLock") -> None:
        """Remove a lease's containers, their volumes and its networks, and then the lease."""
        filters = {"label": f"{LEASE_LABEL}={name}"}
        try:
            containers = list(filter(is_own_container, self._api.containers(all=True, filters=filters)))
            if any(USER_COMMAND_LABEL in one["Labels"] and one["State"] == "running" for one in containers):
                return
            for one in containers:
                with suppress(docker.errors.NotFound):
                    self._api.remove_container(one["Id"], force=True, v=True)
            for network in self._api.networks(filters=filters) or ():
                self._api.remove_network(network["Name"])
            (self._folder / (name + _SUFFIX)).unlink(missing_ok=True)
        finally:
            lock.release()
        (self._folder / name).unlink(missing_ok=True)
