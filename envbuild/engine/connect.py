"""Find an engine: Docker, then an installed Podman, then the embedded one."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import docker
import docker.errors
import docker.utils

from envbuild.engine.client import Engine
from envbuild.errors import HostError, InputError, suggest
from envbuild.progress import say
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.engine.service import Service

KINDS = ("docker", "podman", "embedded")
_TIMEOUT = 1800


def connect(store: Store, fetcher: Fetcher) -> Engine:
    """Connect to the first engine that answers. The embedded one is downloaded into the store."""
    wanted = os.environ.get("ENVBUILD_ENGINE", "").lower()
    if wanted and wanted not in KINDS:
        raise InputError(f"ENVBUILD_ENGINE names the unknown engine '{wanted}'", suggest(wanted, KINDS))
    refusals: list[str] = []
    if wanted in ("", "docker") and (engine := _docker(refusals)):
        return engine
    if wanted in ("", "podman") and (engine := _podman(refusals)):
        return engine
    why = "".join(f" ({refusal})" for refusal in refusals[:1])
    if wanted in ("docker", "podman"):
        raise HostError(f"no {wanted} engine answers{why}", "Start it, or unset ENVBUILD_ENGINE.")
    if sys.platform != "linux":
        raise HostError(f"no container engine answers{why}", "Start Docker Desktop, or a Podman machine.")
    from envbuild.engine import embedded

    if reason := embedded.why_unsupported():
        raise HostError(f"no container engine answers{why}, and {reason}", "Install Docker or Podman.")
    lead = "Using" if wanted else f"No Docker or Podman answers{why}, so using"
    say(f"{lead} the embedded Podman in {embedded.home_of(store.root)}")
    return _served(embedded.embedded_service(store, fetcher), "embedded")


def _open(address: str | None, refusals: list[str], kind: str, **settings: Any) -> Engine | None:
    try:
        api = docker.APIClient(**{"base_url": address, "version": "auto", "timeout": 20, **settings})
    except docker.errors.DockerException as error:
        if "Permission denied" in str(error):
            refusals.append(f"you may not use {address}")
        return None
    api.timeout = _TIMEOUT
    return Engine(api, kind)


def _docker(refusals: list[str]) -> Engine | None:
    if host := os.environ.get("DOCKER_HOST"):
        try:
            engine = _open(host, refusals, "docker", use_ssh_client=True, **docker.utils.kwargs_from_env())
        except (docker.errors.DockerException, ValueError):
            engine = None
        if engine is None:
            cause = refusals[0] if refusals else "no engine answers there"
            raise HostError(f"DOCKER_HOST is {host}, but {cause}", "Start that engine, or unset DOCKER_HOST.")
        return engine
    for address, settings in _docker_addresses():
        if engine := _open(address, refusals, "docker", **settings):
            return engine
    return None


def _docker_addresses() -> Iterator[tuple[str | None, dict[str, Any]]]:
    if context := _current_context():
        yield context.pop("base_url"), {"use_ssh_client": True, **context}
    if sys.platform == "win32":
        yield None, {}
        return
    home, runtime = Path.home(), Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"))
    usual = (
        Path("/var/run/docker.sock"),
        runtime / "docker.sock",
        home / ".docker/run/docker.sock",
        home / ".docker/desktop/docker.sock",
        home / ".colima/default/docker.sock",
    )
    yield from ((f"unix://{path}", {}) for path in usual if os.path.exists(path))


def _current_context() -> dict[str, Any]:
    """Return the connection settings of the context that `docker context use` chose, if it is readable."""
    try:
        return dict(docker.ContextAPI.kwargs_from_context())
    except Exception:  # For a damaged context, the package raises a bare Exception.
        return {}


def _podman(refusals: list[str]) -> Engine | None:
    if (address := os.environ.get("CONTAINER_HOST")) and (engine := _open(address, refusals, "podman")):
        return engine
    if sys.platform != "linux" or not (podman := shutil.which("podman")):
        return None
    from envbuild.engine.service import Service, runtime_folder

    try:
        return _served(Service(podman, os.environ, runtime_folder(podman)), "podman")
    except HostError as error:
        refusals.insert(0, f"{podman} fails: {error.cause.splitlines()[-1].strip(' |')}")
        return None


def _served(service: "Service", kind: str) -> Engine:
    with ExitStack() as cleanup:
        engine = _open(cleanup.enter_context(service.running()), [], kind)
        if engine is None:
            raise service.start_failure()
        engine.cleanup.push(cleanup.pop_all())
        return engine
