"""Let a container reach a proxy on the host's loopback address, and nothing else of the host's network.

The proxy is offered as a Unix socket, which proxy-relay.pl serves on the container's own loopback address.
"""

import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from envbuild.base import scratch
from envbuild.engine.resources import Volume
from envbuild.features.run.launch import Launch
from envbuild.features.run.proxy import with_proxy_host
from envbuild.render.scripts import own_script

_SCRIPT = "/envbuild/proxy-relay.pl"
_SOCKETS = "/envbuild/proxy"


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
            with_proxy_host(one, "127.0.0.1") if one.name in launch.loopback_proxies else one
            for one in launch.variables
        )
        relayed = replace(
            launch,
            volumes=(*launch.volumes, *volumes),
            variables=tuple(variables),
            files={**launch.files, _SCRIPT: own_script("proxy-relay.pl")},
        )
        yield relayed, ["/usr/bin/perl", _SCRIPT, _SOCKETS]


def _serve(listener: socket.socket, proxy: tuple[str, int]) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_join, args=(listener.accept()[0], proxy), daemon=True).start()


def _join(client: socket.socket, proxy: tuple[str, int]) -> None:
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
