"""Find out how the user has told the engine to log in to a registry and to trust it, to do the same."""

import ipaddress
import os
import socket
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import docker.auth
import docker.errors
import requests

from envbuild.engine.reference import DOCKER_HUB
from envbuild.errors import HostError


@dataclass(frozen=True)
class Login:
    """A user's name and password, or an identity token. All are empty if the user has not logged in."""

    user: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)


@dataclass(frozen=True)
class RegistrySettings:
    """How registries may be reached, besides by HTTPS with the user's own proxy."""

    insecure: Collection[str] = ()
    """The hosts that the user's settings list as insecure."""
    info: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What `docker info` shows, if there is an engine."""

    def is_insecure(self, host: str) -> bool:
        """Return whether the registry may use plain HTTP, or a certificate that nobody vouches for."""
        if host in self.insecure:
            return True
        settings = self.info.get("RegistryConfig") or {}
        # Docker reaches a mirror by the scheme that it is listed with.
        if any(mirror.startswith(f"http://{host}/") for mirror in settings.get("Mirrors") or ()):
            return True
        if listed := (settings.get("IndexConfigs") or {}).get(host):
            return listed.get("Secure") is False
        networks = [ipaddress.ip_network(one) for one in settings.get("InsecureRegistryCIDRs") or ()]
        with suppress(OSError, ValueError):
            found = socket.getaddrinfo(urlsplit(f"//{host}").hostname, None) if networks else []
            addresses = [ipaddress.ip_address(one[4][0]) for one in found]
            return any(address in network for address in addresses for network in networks)
        return False

    def proxy_for(self, host: str) -> str:
        """Return the engine's proxy for the registry, or "" if it has none."""
        if requests.utils.should_bypass_proxies(f"https://{host}", self.info.get("NoProxy") or ","):
            return ""
        return str(self.info.get("HttpsProxy") or self.info.get("HttpProxy") or "")


def read_login(host: str) -> Login:
    # `docker login` keeps one login for all of Docker Hub's names.
    host = DOCKER_HUB[0] if host in DOCKER_HUB else host
    # The config file and the helpers differ in the case of these keys.
    found = {name.lower(): value or "" for name, value in _resolve(host).items()}
    return Login(found.get("username", ""), found.get("password", ""), found.get("identitytoken", ""))


def _resolve(host: str) -> dict[str, Any]:
    try:
        with warnings.catch_warnings():
            # A missing helper causes both a warning and an exception. Report only the exception.
            warnings.simplefilter("ignore")
            return docker.auth.load_config().resolve_authconfig(host) or {}
    except (docker.errors.DockerException, ValueError, KeyError, AttributeError) as error:
        missing = error.__cause__ if "not installed" in str(error) else None
        # Quote no other error, because a credential helper's output may contain the secret.
        raise HostError(
            f"cannot read the login for {host}: {missing or 'the config or its credential helper is broken'}",
            f"Correct Docker's config.json (in ~/.docker or DOCKER_CONFIG), or run `docker login {host}`.",
        ) from None


def certificate_files(host: str, pattern: str) -> list[Path]:
    """Return the readable files that Docker and Podman keep for a registry on this machine.

    A CA's certificate is `*.crt`. A client's is `*.cert`, with a `*.key` of the same name.
    """
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    homes = (config / "docker", config / "containers", Path.home() / ".docker")
    found = []
    for home in (*homes, Path("/etc/docker"), Path("/etc/containers")):
        with suppress(OSError):
            found += sorted((home / "certs.d" / host).glob(pattern))
    return [path for path in found if os.access(path, os.R_OK)]
