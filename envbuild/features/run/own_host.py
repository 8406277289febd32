"""Merge an environment's own `host` into the options of `envbuild run`, which win."""

import errno
import socket
from dataclasses import replace

from envbuild.base.progress import say
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.resources import GpuSelection, bindings, require_source, without_overridden
from envbuild.errors import HostError
from envbuild.features.run.options import RunOptions
from envbuild.plan.model import Environment


def with_own_host(request: RunOptions, environment: Environment, hardware: Hardware) -> RunOptions:
    host = environment.host
    targets = {volume.target for volume in request.volumes}
    kept = without_overridden((*host.ports, *request.ports))
    has_ports = request.network not in ("host", "none") and not hardware.android.server_port
    return replace(
        request,
        volumes=(
            *(require_source(one) for one in host.volumes if one.target not in targets),
            *request.volumes,
        ),
        ports=(
            *(one for one in host.ports if has_ports and one in kept and one not in request.ports),
            *request.ports,
        ),
        gpus=_available(host.gpus, hardware) if request.gpus is None else request.gpus,
        shm_size=request.shm_size or host.shm_size,
    )


def _available(gpus: GpuSelection | None, hardware: Hardware) -> GpuSelection | None:
    """Return as much of the selection as this machine has. One matrix serves a laptop and a cluster."""
    if hardware.is_remote:
        return gpus if hardware.toolkit else None
    cards = len(hardware.nvidia.cards) if hardware.toolkit else 0
    if gpus and not cards:
        return None
    if isinstance(gpus, int) and gpus > cards:
        say(f"The matrix asks for {gpus} GPUs, and this machine has {cards}.")
        return cards
    return gpus


def without_busy_ports(request: RunOptions, given: RunOptions, environment: Environment) -> RunOptions:
    """Leave out the matrix's ports that are in use, so that a shell can be opened beside a running server.

    `given` holds only what the user typed. The environment's own command cannot do without its ports.
    """
    busy = [port for port in request.ports if port not in given.ports and _is_busy(port)]
    for port in busy:
        cause = f"{environment.name} publishes {port}, but that port of this machine is in use"
        inner = port.rpartition(":")[2]
        if not given.command:
            raise HostError(cause, f"Stop what uses it, or choose another with -p 127.0.0.1:PORT:{inner}.")
        say(f"{cause}, so this container goes without it.")
    return replace(request, ports=tuple(port for port in request.ports if port not in busy))


def _is_busy(port: str) -> bool:
    for inner, (address, number) in bindings(port).items():
        if inner.endswith("/tcp") and number.isdigit():
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            try:
                socket.create_server((address, int(number)), family=family).close()
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    return True
    return False
