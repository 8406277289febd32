"""Find out how the user has told the engine to trust a registry, so that envbuild can do the same."""

import ipaddress
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from envbuild.engine.client import Engine

_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


def is_loopback(host: str) -> bool:
    return bool(_LOOPBACK.fullmatch(host))


def is_insecure(engine: Engine, host: str) -> bool:
    """Return whether the registry may use plain HTTP, or a certificate that nobody vouches for."""
    if is_loopback(host):
        return True
    settings = engine.info.get("RegistryConfig") or {}
    if listed := (settings.get("IndexConfigs") or {}).get(host):
        return listed.get("Secure") is False
    with suppress(ValueError):
        address = ipaddress.ip_address(urlsplit(f"//{host}").hostname or "")
        networks = settings.get("InsecureRegistryCIDRs") or ()
        return any(address in ipaddress.ip_network(network) for network in networks)
    return False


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
