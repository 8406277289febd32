"""Describe what an environment's containers reach of the host, so that nobody is taken by surprise.

A matrix often comes with someone else's repository.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from envbuild import paths
from envbuild.engine.resources import Volume, bindings
from envbuild.logs import printable
from envbuild.parsing.text import place_of
from envbuild.plan.model import Environment


def access_notice(
    environment: Environment,
    present: Collection[str] | None = None,
    volumes: Iterable[Volume] = (),
    ports: Sequence[str] = (),
) -> str | None:
    """Return the text to show before a container starts, or None if it gets nothing worth telling of.

    `present` has the devices that this machine has, if that is known. `volumes` and `ports` are those of the
    matrix that the container gets.
    """
    items = [*_volumes(environment, volumes), *_privileges(environment, present)]
    for port in ports:
        if not any(address.startswith(("127.", "::1")) for address, _ in bindings(port).values()):
            items.append(f"opens the port {port} to other machines; 127.0.0.1:HOST:PORT would not")
    lines = "".join(f"\n    {printable(item)}" for item in dict.fromkeys(items))
    return f"{environment.name} reaches beyond its container. It:{lines}" if items else None


def _volumes(environment: Environment, volumes: Iterable[Volume]) -> Iterator[str]:
    own = os.path.realpath(environment.origin.matrix.path.parent) if environment.origin else None
    for volume in volumes:
        mode = "read-only" if volume.read_only else "writable"
        # A link in the matrix's folder may lead anywhere.
        source = Path(os.path.realpath(volume.source))
        if volume.named:
            yield f"mounts the engine's volume {volume.source} at {volume.target}, {mode}"
        elif not (own and source.is_relative_to(own)):
            yield f"mounts {source}, which is outside the matrix's folder, at {volume.target}, {mode}"


def _privileges(environment: Environment, present: Collection[str] | None) -> Iterator[str]:
    for host in environment.host_needs:
        for device in host.devices:
            privileges = f", with the capability {' and '.join(device.cap_add)}" if device.cap_add else ""
            if present is None or device.path in present:
                yield f"asks for the device {device.path}{privileges}"
            elif not Path(place_of(device.path).file).is_relative_to(paths.MATRICES):
                yield f"asks for the device {device.path}{privileges}, but this machine has none"
        yield from (f"asks for the capability {name}" for name in host.cap_add)
        if host.adb:
            yield "asks for Android devices, and for this machine's network if an adb server is running"
