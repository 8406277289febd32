"""Pass the host's proxy and certificate settings on to a container. They never enter an image.

A proxy on the host's loopback address is offered as a Unix socket, which proxy-relay.pl serves on the
container's own loopback address. The container reaches nothing else of the host's network that way.
"""

import ipaddress
import os
import re
import socket
import sys
import tempfile
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from envbuild.base import scratch
from envbuild.base.diagnostics import warn
from envbuild.engine.cluster import node_names
from envbuild.engine.container import Container
from envbuild.engine.resources import Volume
from envbuild.errors import HostError
from envbuild.features.run.launch import Launch
from envbuild.features.run.options import RunOptions, Variable
from envbuild.net.http import default_ca_bundle
from envbuild.net.settings import Settings
from envbuild.render.scripts import own_script
from envbuild.store.tree import PREFIX

CA_BUNDLE = "/envbuild/ca-certificates.crt"
_APT_SETTINGS = "/etc/apt/apt.conf.d/envbuild-ca"
_EXEMPT = "NO_PROXY"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY")
_SHARED_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CA_VARIABLES = (*_SHARED_CA_VARIABLES, "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS")
_IMAGE_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", f"/{PREFIX}/ssl/cacert.pem")
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")
_HOST = re.compile(r"((?:\w+://)?(?:.*@)?)(\[[^\]]*\]|[^:/]*)(.*)", re.DOTALL)
_DESKTOP_HOST = "host.docker.internal"
_RELAY_SCRIPT = "/envbuild/proxy-relay.pl"
_SOCKETS = "/envbuild/proxy"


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
    of_host = list(_proxies(settings, own))
    launch, proxies = _reachable(launch, request, [one for one in of_host if one.name.upper() not in chosen])
    variables, files = _with_exemptions(proxies, request, chosen), dict(launch.files)
    has_proxy = any(one.name.upper() != _EXEMPT for one in of_host)
    # Some programs read several of these, and would prefer one of ours to the user's.
    if chosen.isdisjoint(_SHARED_CA_VARIABLES) and (bundle := _certificates(settings, own, has_proxy)):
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
    if CA_BUNDLE not in files:
        return dict(files)
    bundles = [files[CA_BUNDLE]]
    for path in {*_IMAGE_BUNDLES, *filter(None, map(variables.get, _CA_VARIABLES))}:
        with suppress(HostError):
            bundles.append(target.read(path) or b"")
    return {**files, CA_BUNDLE: _joined(bundles)}


def _joined(bundles: Iterable[bytes]) -> bytes:
    """Return each certificate once. Nothing else is kept, since such a file may also hold a private key."""
    return b"".join(sorted({one[0] + b"\n" for bundle in bundles for one in _CERTIFICATE.finditer(bundle)}))


def _with_exemptions(proxies: list[Variable], request: RunOptions, chosen: Collection[str]) -> list[Variable]:
    """Keep requests to the container itself, and to its other nodes, away from the proxy."""
    real = [one for one in proxies if one.name.upper() != _EXEMPT]
    exempt = [one.value for one in proxies if one not in real]
    if not real or _EXEMPT in chosen or "*" in exempt or (exempt and not request.nodes):
        return list(proxies)
    own = exempt[-1] if exempt else "localhost,127.0.0.1"
    hosts = ",".join([own, *node_names(request.nodes or 0)])
    return [*real, Variable(_EXEMPT, hosts), Variable(_EXEMPT.lower(), hosts)]


def _proxies(settings: Settings, own: Mapping[str, str]) -> Iterator[Variable]:
    """Yield each setting under both spellings, since apt and curl read only the lower-case `http_proxy`."""
    for upper in (*_PROXIES, _EXEMPT):
        configured = settings.proxy if upper in ("HTTP_PROXY", "HTTPS_PROXY") else None
        for name in (upper, upper.lower()):
            if value := configured or own.get(name, own.get(name.swapcase())):
                yield Variable(name, str(value), inherited=own.get(name) == value, secret="@" in value)


def _reachable(launch: Launch, request: RunOptions, proxies: list[Variable]) -> tuple[Launch, list[Variable]]:
    """Deal with a proxy on the host's loopback address, which on a container's network is the container."""
    local = [one for one in proxies if one.name.upper() != _EXEMPT and _is_loopback(one.value)]
    if not local or (launch.flags.network == "host" and not request.nodes and not launch.engine.remote):
        return launch, proxies
    if launch.engine.in_desktop:
        return launch, [_with_proxy_host(one, _DESKTOP_HOST) if one in local else one for one in proxies]
    # The relay is a socket of this machine's kernel, and runs in one container.
    if sys.platform == "linux" and not launch.engine.remote and not request.nodes:
        return replace(launch, loopback_proxies={one.name: _address(one.value) for one in local}), proxies
    warn(
        "proxy-unreachable",
        "your proxy is on a loopback address, which these containers cannot reach, so they go without it",
    )
    return launch, [one for one in proxies if one not in local]


def _with_proxy_host(proxy: Variable, host: str) -> Variable:
    return replace(proxy, value=_HOST.sub(rf"\g<1>{host}\3", proxy.value, count=1), inherited=False)


def _address(proxy: str) -> tuple[str, int]:
    """Return a proxy's host and port."""
    parts = _HOST.match(proxy)
    assert parts, "each part of the pattern may be empty"
    host = parts[2].strip("[]").lower()
    if port := re.match(r":(\d{1,5})", parts[3]):
        return host, int(port[1])
    if proxy.startswith("socks"):
        return host, 1080
    return host, 443 if proxy.startswith("https") else 80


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
        files = path.glob("*") if os.path.isdir(path) else [path]
        for file in files:
            with suppress(OSError):
                bundles.append(file.read_bytes())
    return _joined(bundles)


@contextmanager
def relaying(launch: Launch) -> Iterator[tuple[Launch, list[str]]]:
    """Relay the launch's loopback proxies. Yield its new form, and the words to put before its command."""
    if not launch.loopback_proxies:
        yield launch, []
        return
    addresses = {port: host for host, port in launch.loopback_proxies.values()}
    with ExitStack() as stack:
        # A socket's path must be short. Only this user can enter the folder; the socket itself is mounted.
        folder = stack.enter_context(scratch.folder(Path(tempfile.gettempdir())))
        volumes = []
        for port, host in addresses.items():
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path := folder / str(port)))
            path.chmod(0o666)
            listener.listen()
            threading.Thread(target=_serve, args=(listener, (host, port)), daemon=True).start()
            volumes.append(Volume(str(path), f"{_SOCKETS}/{port}"))
        variables = (
            _with_proxy_host(one, "127.0.0.1") if one.name in launch.loopback_proxies else one
            for one in launch.variables
        )
        relayed = replace(
            launch,
            volumes=(*launch.volumes, *volumes),
            variables=tuple(variables),
            files={**launch.files, _RELAY_SCRIPT: own_script("proxy-relay.pl")},
        )
        yield relayed, ["/usr/bin/perl", _RELAY_SCRIPT, _SOCKETS]


def _serve(listener: socket.socket, proxy: tuple[str, int]) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_forward, args=(listener.accept()[0], proxy), daemon=True).start()


def _forward(client: socket.socket, proxy: tuple[str, int]) -> None:
    with suppress(OSError), client, socket.create_connection(proxy) as upstream:
        sending = threading.Thread(target=_copy, args=(client, upstream), daemon=True)
        sending.start()
        _copy(upstream, client)
        sending.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
