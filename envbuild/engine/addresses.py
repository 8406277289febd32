"""Where engines are: the one that the user has named, and the usual places."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker.errors
import docker.utils
from docker.tls import TLSConfig

from envbuild.errors import HostError

_PODMAN_SECONDS = 60


@dataclass(frozen=True)
class Address:
    """The address of an engine's API."""

    url: str
    kind: str = "docker"
    tls: TLSConfig | None = None
    ssh_key: str | None = None


@dataclass(frozen=True)
class Named:
    """An engine that the user has chosen, so that no other may take its place."""

    address: Address
    setting: str
    """What chose it, such as DOCKER_HOST."""
    undo: str
    """How to take the choice back, such as 'unset DOCKER_HOST'."""


def named_engine(kind: str) -> Named | None:
    """Return the engine that Docker's or Podman's own settings name. `kind` may limit it to one of them."""
    of_docker, of_podman = kind in ("", "docker"), kind in ("", "podman")
    if of_docker and (url := os.environ.get("DOCKER_HOST")):
        try:
            tls = None if url.startswith("ssh://") else docker.utils.kwargs_from_env().get("tls")
        except docker.errors.TLSParameterError as error:
            way_out = "Set DOCKER_CERT_PATH to the folder of cert.pem, key.pem and ca.pem."
            raise HostError("the certificates for DOCKER_HOST are missing", way_out) from error
        return Named(Address(url, tls=tls), "DOCKER_HOST", "unset DOCKER_HOST")
    context = os.environ.get("DOCKER_CONTEXT")
    if of_docker and context and context != "default":
        return _context(context, "unset DOCKER_CONTEXT")
    if of_podman and (url := os.environ.get("CONTAINER_HOST")):
        address = Address(url, "podman", ssh_key=os.environ.get("CONTAINER_SSHKEY"))
        return Named(address, "CONTAINER_HOST", "unset CONTAINER_HOST")
    if of_podman and (name := os.environ.get("CONTAINER_CONNECTION")):
        return _podman_connection(name)
    if of_docker and not context and (current := _current_context()) != "default":
        return _context(current, "run `docker context use default`")
    return None


def docker_sockets() -> Iterator[Address]:
    if sys.platform == "win32":
        yield Address("npipe:////./pipe/docker_engine")
        return
    home, runtime = Path.home(), Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}"))
    sockets = (
        Path("/var/run/docker.sock"),
        runtime / "docker.sock",
        home / ".docker/run/docker.sock",
        home / ".docker/desktop/docker.sock",
        home / ".colima/default/docker.sock",
    )
    yield from (Address(f"unix://{path}") for path in sockets if os.path.exists(path))


def podman_machines() -> Iterator[Address]:
    """Yield the socket of each running Podman machine. Its path varies with Podman's version and provider."""
    running = [
        one["Name"] for one in _podman_json("machine", "list", "--format", "json") if one.get("Running")
    ]
    if not running:
        return
    for machine in _podman_json("machine", "inspect", *running):
        connection = machine.get("ConnectionInfo") or {}
        if pipe := (connection.get("PodmanPipe") or {}).get("Path"):
            yield Address("npipe://" + pipe.replace("\\", "/"), "podman")
        elif path := (connection.get("PodmanSocket") or {}).get("Path"):
            yield Address(f"unix://{path}", "podman")


def _podman_connection(name: str) -> Named:
    undo = "unset CONTAINER_CONNECTION"
    for one in _podman_json("system", "connection", "list", "--format", "json"):
        if one["Name"] == name:
            address = Address(one["URI"], "podman", ssh_key=one.get("Identity"))
            return Named(address, f"Podman's connection '{name}'", undo)
    raise HostError(f"Podman has no connection '{name}'", f"See `podman system connection list`, or {undo}.")


def _podman_json(*arguments: str) -> list[dict[str, Any]]:
    """Return the list that a podman command prints, or an empty one if there is no podman or it fails."""
    if not (podman := shutil.which("podman")):
        return []
    try:
        output = subprocess.check_output(
            [podman, *arguments], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_PODMAN_SECONDS
        )
        return list(json.loads(output) or ())
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def _docker_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def _current_context() -> str:
    """Return what `docker context use` chose."""
    path, content = _docker_folder() / "config.json", b""
    try:
        content = path.read_bytes()
        return str(json.loads(content)["currentContext"] or "default")
    except (OSError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, ValueError) and b"currentContext" in content:
            cause = f"{path} names a Docker context, but cannot be read: {error}"
            raise HostError(cause, "Correct the file.") from error
        return "default"


def _context(name: str, undo: str) -> Named:
    """Read a context. The `docker` package finds none without a config.json, and ignores a lone CA."""
    folder, key = _docker_folder() / "contexts", hashlib.sha256(os.fsencode(name)).hexdigest()
    setting = f"the Docker context '{name}'"
    try:
        endpoint = json.loads((folder / "meta" / key / "meta.json").read_bytes())["Endpoints"]["docker"]
        url = str(endpoint["Host"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        state = "does not exist" if isinstance(error, FileNotFoundError) else "cannot be read"
        raise HostError(f"{setting} {state}", f"See `docker context ls`, or {undo}.") from error
    files = {path.stem: str(path) for path in (folder / "tls" / key / "docker").glob("*.pem")}
    tls = None
    if files:
        pair = (files["cert"], files["key"]) if {"cert", "key"} <= files.keys() else None
        tls = TLSConfig(pair, files.get("ca"), verify=not endpoint.get("SkipTLSVerify"))
    return Named(Address(url, tls=tls), setting, undo)
