"""Pass the host's proxy and certificate settings on to a container. They never enter an image."""

import ipaddress
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envbuild.base.progress import say
from envbuild.engine.cluster import node_names
from envbuild.engine.container import Container
from envbuild.errors import HostError
from envbuild.features.run.launch import Launch
from envbuild.features.run.options import RunOptions, Variable
from envbuild.net.http import default_ca_bundle
from envbuild.net.settings import Settings
from envbuild.store.tree import PREFIX

CA_BUNDLE = "/envbuild/ca-certificates.crt"
_APT_SETTINGS = "/etc/apt/apt.conf.d/envbuild-ca"
_EXEMPT = "NO_PROXY"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY")
_CA_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"),
)
_IMAGE_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", f"/{PREFIX}/ssl/cacert.pem")
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")
_HOST = re.compile(r"((?:\w+://)?(?:.*@)?)(\[[^\]]*\]|[^:/]*)(.*)", re.DOTALL)
_DESKTOP_HOST = "host.docker.internal"


def with_host_network(
    launch: Launch,
    request: RunOptions,
    declared: Collection[str],
    settings: Settings,
    own: Mapping[str, str] = os.environ,
) -> Launch:
    """Return the launch with the proxies and the certificates of this machine.

    What the matrix has `declared` wins, as does -e. `own` holds envbuild's own variables.
    """
    if launch.flags.network == "none":
        return launch
    chosen = {name.upper() for name in (*declared, *(one.name for one in request.variables))}
    proxies = [one for one in _proxies(settings, own) if one.name.upper() not in chosen]
    launch, proxies = _reachable(launch, request, proxies)
    variables, files = _with_exemptions(proxies, request, chosen), dict(launch.files)
    has_proxy = any(one.name.upper() != _EXEMPT for one in _proxies(settings, own))
    # Some programs read several of these, and would prefer one of ours to the user's.
    if chosen.isdisjoint(_CA_VARIABLES[:3]) and (bundle := _certificates(settings, own, has_proxy)):
        variables += [Variable(name, CA_BUNDLE) for name in _CA_VARIABLES if name not in chosen]
        files[CA_BUNDLE] = bundle
        # Inside a mount, the file would be written to the user's own folder.
        if not any(_APT_SETTINGS.startswith(f"{volume.target}/") for volume in launch.volumes):
            files[_APT_SETTINGS] = f'Acquire::https::CaInfo "{CA_BUNDLE}";\n'.encode()
    return replace(launch, variables=(*variables, *launch.variables), files=files)


def with_own_certificates(
    files: Mapping[str, bytes], variables: Mapping[str, str], target: Container
) -> dict[str, bytes]:
    """Return a launch's files with the CAs that the container's image trusts added to the host's.

    `variables` are the image's.
    """
    bundle = files.get(CA_BUNDLE, b"")
    for path in {*_IMAGE_BUNDLES, *filter(None, map(variables.get, _CA_VARIABLES))} if bundle else ():
        with suppress(HostError):
            bundle += target.read(path) or b""
    return {**files, CA_BUNDLE: _joined([bundle])} if bundle else dict(files)


def _joined(bundles: Iterable[bytes]) -> bytes:
    """Return each certificate once. Nothing else is kept, since such a file may also hold a private key."""
    return b"".join(sorted({one[0] + b"\n" for bundle in bundles for one in _CERTIFICATE.finditer(bundle)}))


def _with_exemptions(proxies: list[Variable], request: RunOptions, chosen: Collection[str]) -> list[Variable]:
    """Keep requests to the container itself, and to its other nodes, away from the proxy."""
    real = [one for one in proxies if one.name.upper() != _EXEMPT]
    exempt = [one.value for one in proxies if one not in real]
    if not real or _EXEMPT in chosen or "*" in exempt or (exempt and not request.nodes):
        return list(proxies)
    hosts = ",".join([*(exempt[-1:] or ["localhost,127.0.0.1"]), *node_names(request.nodes or 0)])
    return [*real, Variable(_EXEMPT, hosts), Variable(_EXEMPT.lower(), hosts)]


def _proxies(settings: Settings, own: Mapping[str, str]) -> Iterator[Variable]:
    """Yield each setting under both spellings, since apt and curl read only the lower-case `http_proxy`."""
    for upper in (*_PROXIES, _EXEMPT):
        configured = settings.proxy if upper in _PROXIES[:2] else None
        for name in (upper, upper.lower()):
            if value := configured or own.get(name, own.get(name.swapcase())):
                yield Variable(name, str(value), inherited=own.get(name) == value, secret="@" in value)


def _reachable(launch: Launch, request: RunOptions, proxies: list[Variable]) -> tuple[Launch, list[Variable]]:
    """Deal with a proxy on the host's loopback address, which on a container's network is the container."""
    local = [one for one in proxies if one.name.upper() != _EXEMPT and _is_loopback(one.value)]
    if not local or (launch.flags.network == "host" and not request.nodes and not launch.engine.remote):
        return launch, proxies
    if launch.engine.in_desktop:
        return launch, [with_proxy_host(one, _DESKTOP_HOST) if one in local else one for one in proxies]
    # The relay is a socket of this machine's kernel, and runs in one container.
    if sys.platform == "linux" and not launch.engine.remote and not request.nodes:
        return replace(launch, loopback_proxies={one.name: _address(one.value) for one in local}), proxies
    say("Your proxy is on a loopback address, which these containers cannot reach, so they go without it.")
    return launch, [one for one in proxies if one not in local]


def with_proxy_host(proxy: Variable, host: str) -> Variable:
    return replace(proxy, value=_HOST.sub(rf"\g<1>{host}\3", proxy.value, count=1), inherited=False)


def _address(proxy: str) -> tuple[str, int]:
    port = re.match(r":(\d{1,5})", _HOST.sub(r"\3", proxy, count=1))
    default = 1080 if proxy.startswith("socks") else 443 if proxy.startswith("https") else 80
    return _HOST.sub(r"\2", proxy, count=1).strip("[]").lower(), int(port[1]) if port else default


def _is_loopback(proxy: str) -> bool:
    host, _ = _address(proxy)
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost"


def _certificates(settings: Settings, own: Mapping[str, str], has_proxy: bool) -> bytes:
    """Return the CAs that the settings name and the system's, or none without such a setting or a proxy."""
    names = [name for name in (settings.ca_bundle, *map(own.get, _CA_VARIABLES)) if name]
    if not names and not has_proxy:
        return b""
    bundles = []
    for path in (Path(os.path.expanduser(name)) for name in dict.fromkeys([*names, default_ca_bundle()])):
        for file in path.glob("*") if os.path.isdir(path) else [path]:
            with suppress(OSError):
                bundles.append(file.read_bytes())
    return _joined(bundles)
