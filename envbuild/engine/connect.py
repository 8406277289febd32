"""Connect to the engine that the user has named, or else to Docker, Podman or the embedded one."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import docker
import docker.errors

from envbuild.base.diagnostics import notice
from envbuild.base.logs import printable
from envbuild.engine.addresses import Address, Named, docker_sockets, named_engine, podman_machines
from envbuild.engine.client import Engine
from envbuild.engine.lease import EngineLease
from envbuild.errors import HostError, InputError, suggest
from envbuild.net.urls import redact
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.layout import ENGINE

if TYPE_CHECKING:
    from envbuild.engine.service import Service
    from envbuild.store.programs import LockProgram

KINDS = ("docker", "podman", "embedded")
_FIRST_ANSWER_SECONDS = 20
_TIMEOUT = 1800


class NoEngine(HostError):
    """No engine answers, and the user has not named one."""


def connect(
    store: Store, fetcher: Fetcher, lock_engine: "LockProgram | None" = None, *, may_install: bool = True
) -> Engine:
    """Connect to the engine that the user has named, or else to the first that responds.

    The embedded engine is downloaded into the store if it is needed, unless `may_install` is false and the
    user has not asked for it. Containers and networks that a killed envbuild left in the engine are removed.
    """
    engine = _find(store, fetcher, lock_engine, may_install)
    engine.lease = EngineLease(engine.api, engine.socket_path or engine.address, store)
    engine.lease.remove_abandoned()
    return engine


def _find(store: Store, fetcher: Fetcher, lock_engine: "LockProgram | None", may_install: bool) -> Engine:
    requested = os.environ.get("ENVBUILD_ENGINE", "").lower()
    if requested and requested not in KINDS:
        raise InputError(f"ENVBUILD_ENGINE names the unknown engine '{requested}'", suggest(requested, KINDS))
    if named := named_engine(requested):
        return _open_named(named)
    failures: list[str] = []
    if requested in ("", "docker") and (engine := _first(docker_sockets(), failures)):
        return engine
    if requested in ("", "podman") and (engine := _podman(failures)):
        return engine
    detail = "".join(f" ({failure})" for failure in failures[:1])
    if requested in ("docker", "podman"):
        raise HostError(f"no {requested} engine answers{detail}", "Start it, or unset ENVBUILD_ENGINE.")
    if sys.platform != "linux":
        raise NoEngine(f"no container engine answers{detail}", "Start Docker Desktop, or a Podman machine.")
    from envbuild.engine import embedded

    if reason := embedded.PODMAN.why_unsupported():
        raise NoEngine(f"no container engine answers{detail}, and {reason}", "Install Docker or Podman.")
    is_wanted = may_install or requested
    if not (is_wanted or (store.root / ENGINE / "storage").exists()):
        raise NoEngine(f"no container engine answers{detail}", "Install Docker or Podman.")
    prefix = "Using" if requested else f"No Docker or Podman answers{detail}, so using"
    notice("embedded-engine", f"{prefix} the embedded Podman in {store.root / ENGINE}")
    try:
        return _connect_to_service(embedded.embedded_service(store, fetcher, lock_engine), "embedded")
    except HostError as error:
        if is_wanted:
            raise
        # It may have run on another machine that shares the store. A login node often forbids it.
        raise NoEngine(error.cause, error.way_out) from error


def _open(address: Address) -> Engine:
    """Connect to one address. Raise DockerException or ValueError if that fails."""
    if address.url.startswith("ssh://"):
        from envbuild.engine import ssh

        command = ssh.ssh_command(address.url, address.kind, address.ssh_key)
        if not shutil.which(command[0]):
            raise ValueError("there is no ssh program on PATH")
        api = ssh.open_client(command, _FIRST_ANSWER_SECONDS)
    else:
        api = docker.APIClient(address.url, "auto", _FIRST_ANSWER_SECONDS, address.tls or False)
    api.timeout = _TIMEOUT
    return Engine(api, address.kind, address.url)


def _open_named(named: Named) -> Engine:
    url = named.address.url
    try:
        return _open(named.address)
    except (docker.errors.DockerException, ValueError) as error:
        cause, way_out = "no engine answers there", "Start that engine"
        if url.startswith("ssh://"):
            cause += f": {printable(str(error))}"
            way_out = f"Check that ssh logs in without asking, and that {named.address.kind} works there"
        elif _is_denied(error):
            cause, way_out = "you may not use it", "Ask for access to it"
        raise HostError(
            f"{named.setting} is {printable(redact(url))}, but {cause}", f"{way_out}, or {named.undo}."
        ) from error


def _first(addresses: Iterable[Address], failures: list[str]) -> Engine | None:
    """Connect to the first address that responds. A permission error is recorded in `failures`."""
    for address in addresses:
        try:
            return _open(address)
        except docker.errors.DockerException as error:
            if _is_denied(error):
                failures.append(f"you may not use {address.url}")
    return None


def _is_denied(error: Exception) -> bool:
    return "Permission denied" in str(error)


def _podman(failures: list[str]) -> Engine | None:
    if sys.platform != "linux":
        return _first(podman_machines(), failures)
    if not (podman := shutil.which("podman")):
        return None
    from envbuild.engine.service import Service, runtime_folder

    try:
        return _connect_to_service(Service(podman, os.environ, runtime_folder(podman)), "podman")
    except HostError as error:
        failures.insert(0, f"{podman} fails: {error.cause.splitlines()[-1].strip(' |')}")
        return None


def _connect_to_service(service: "Service", kind: str) -> Engine:
    """Connect to a Podman service, which keeps running until the engine is closed."""
    with ExitStack() as cleanup:
        engine = _first([Address(cleanup.enter_context(service.running()), kind)], [])
        if engine is None:
            raise service.start_failure()
        engine.cleanup.push(cleanup.pop_all())
        return engine
