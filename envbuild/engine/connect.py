"""Find an engine: Docker, then an installed Podman, then the embedded one."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docker
import docker.errors
import docker.utils
import docker.utils.config

from envbuild.engine.client import Engine
from envbuild.engine.lease import Lease
from envbuild.errors import HostError, InputError, suggest
from envbuild.progress import say
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.engine.service import Service
    from envbuild.store.programs import LockProgram

KINDS = ("docker", "podman", "embedded")
_TIMEOUT = 1800


def connect(store: Store, fetcher: Fetcher, lock_engine: "LockProgram | None" = None) -> Engine:
    """Connect to the first engine that responds, or to the one that ENVBUILD_ENGINE names.

    The embedded engine is downloaded into the store if it is needed. Containers and networks that a killed
    envbuild left in the engine are removed.
    """
    engine = _find(store, fetcher, lock_engine)
    engine.lease = Lease(engine.api, engine.socket_path or engine.api.base_url, store.root / "locks")
    engine.lease.remove_abandoned()
    return engine


def _find(store: Store, fetcher: Fetcher, lock_engine: "LockProgram | None") -> Engine:
    requested = os.environ.get("ENVBUILD_ENGINE", "").lower()
    if requested and requested not in KINDS:
        raise InputError(f"ENVBUILD_ENGINE names the unknown engine '{requested}'", suggest(requested, KINDS))
    failures: list[str] = []
    if requested in ("", "docker") and (engine := _docker(failures)):
        return engine
    if requested in ("", "podman") and (engine := _podman(failures)):
        return engine
    detail = "".join(f" ({failure})" for failure in failures[:1])
    if requested in ("docker", "podman"):
        raise HostError(f"no {requested} engine answers{detail}", "Start it, or unset ENVBUILD_ENGINE.")
    if sys.platform != "linux":
        raise HostError(f"no container engine answers{detail}", "Start Docker Desktop, or a Podman machine.")
    from envbuild.engine import embedded

    if reason := embedded.PODMAN.why_unsupported():
        raise HostError(f"no container engine answers{detail}, and {reason}", "Install Docker or Podman.")
    prefix = "Using" if requested else f"No Docker or Podman answers{detail}, so using"
    say(f"{prefix} the embedded Podman in {embedded.home_of(store.root)}")
    return _connect_to_service(embedded.embedded_service(store, fetcher, lock_engine), "embedded")


def _open(address: str | None, failures: list[str], kind: str, **settings: Any) -> Engine | None:
    """Connect to one address, or return None. A permission error is recorded in `failures`."""
    try:
        api = docker.APIClient(**{"base_url": address, "version": "auto", "timeout": 20, **settings})
    except docker.errors.DockerException as error:
        if "Permission denied" in str(error):
            failures.append(f"you may not use {address}")
        return None
    api.timeout = _TIMEOUT
    return Engine(api, kind)


def _docker(failures: list[str]) -> Engine | None:
    if host := os.environ.get("DOCKER_HOST"):
        try:
            engine = _open(host, failures, "docker", use_ssh_client=True, **docker.utils.kwargs_from_env())
        except (docker.errors.DockerException, ValueError):
            engine = None
        if engine is None:
            cause = failures[0] if failures else "no engine answers there"
            raise HostError(f"DOCKER_HOST is {host}, but {cause}", "Start that engine, or unset DOCKER_HOST.")
        return engine
    for address, settings in _docker_addresses():
        if engine := _open(address, failures, "docker", **settings):
            return engine
    return None


def _docker_addresses() -> Iterator[tuple[str | None, dict[str, Any]]]:
    if (context := _current_context()) and context.name != "default":
        yield context.Host, {"use_ssh_client": True, "tls": context.TLSConfig or False}
    if sys.platform == "win32":
        yield None, {}
        return
    home, runtime = Path.home(), Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"))
    default_sockets = (
        Path("/var/run/docker.sock"),
        runtime / "docker.sock",
        home / ".docker/run/docker.sock",
        home / ".docker/desktop/docker.sock",
        home / ".colima/default/docker.sock",
    )
    yield from ((f"unix://{path}", {}) for path in default_sockets if os.path.exists(path))


def _current_context() -> docker.Context | None:
    """Return the context that DOCKER_CONTEXT or `docker context use` chose, if it can be read."""
    name = os.environ.get("DOCKER_CONTEXT")
    # For a damaged context, the package raises a bare Exception.
    with suppress(Exception), ExitStack() as patched:
        if name and not docker.utils.config.find_config_file():
            from unittest.mock import patch

            # The package looks for contexts beside config.json, and so finds none if that file is missing.
            folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "contexts"
            patched.enter_context(patch("docker.context.config.get_context_dir", lambda: str(folder)))
        return docker.ContextAPI.get_context(name)
    return None


def _podman(failures: list[str]) -> Engine | None:
    if (address := os.environ.get("CONTAINER_HOST")) and (engine := _open(address, failures, "podman")):
        return engine
    if sys.platform != "linux" or not (podman := shutil.which("podman")):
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
        engine = _open(cleanup.enter_context(service.running()), [], kind)
        if engine is None:
            raise service.start_failure()
        engine.cleanup.push(cleanup.pop_all())
        return engine
