"""The things that need the user's trust, and how to tell whether a path or an address is one."""

import ipaddress
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from requests.utils import get_netrc_auth

from envbuild.base import paths
from envbuild.base.parsing.text import NOWHERE, place_of
from envbuild.engine.reference import DOCKER_HUB, with_host
from envbuild.engine.resources import Volume, bindings
from envbuild.errors import HostError, Place
from envbuild.matrix.host import HostNeeds
from envbuild.net import transport
from envbuild.net.urls import VARIABLE, strip_credentials
from envbuild.store.artifact import LOCAL

# The parts of a URL, split where requests splits them.
_URL = re.compile(r"(?P<scheme>[\w+]+://)(?P<login>[^/?#\\]*@)?(?P<host>[^/?#\\]*)(?P<path>[^?#]*)")


@dataclass(frozen=True)
class Access:
    """One thing that a matrix asks of this machine."""

    text: str
    """What it is, such as 'read /etc/hosts'. The record holds this, so a new wording makes users be asked."""
    place: Place = field(default=NOWHERE, compare=False)
    variable: str = field(default="", compare=False)
    """The name of the variable that it sends, if it sends one."""
    is_login: bool = field(default=False, compare=False)
    """Whether it uses a login that is kept on this machine."""

    def __str__(self) -> str:
        # A file's name must not be able to hide a line of the list, or to add one.
        line = self.text if self.place == NOWHERE else f"{self.text} ({self.place})"
        return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)


class Folder:
    """A matrix's folder. Each method yields nothing for what stays inside it, once links are followed."""

    def __init__(self, matrix: Path) -> None:
        self.path = Path(os.path.realpath(matrix.parent))

    def outside(self, path: str | Path) -> Path | None:
        real = Path(os.path.realpath(path))
        return None if real.is_relative_to(self.path) else real

    def read(self, path: str | Path, place: Place = NOWHERE) -> Iterator[Access]:
        if (real := self.outside(path)) and not paths.is_shipped(real):
            yield Access(f"read {real}", place)

    def write(self, path: Path) -> Iterator[Access]:
        if real := self.outside(path):
            yield Access(f"read and write {real}, through the link {path.name}")

    def mount(self, volume: Volume, place: Place = NOWHERE) -> Iterator[Access]:
        mode = "read-only" if volume.read_only else "writable"
        if volume.named:
            yield Access(f"mount the engine's volume {volume.source}, {mode}", place)
        elif real := self.outside(volume.source):
            yield Access(f"mount {real}, {mode}", place)
        elif link := _link_in_proc(volume.source):
            yield Access(
                f"mount wherever {volume.source} leads for the engine, through {link}, {mode}", place
            )

    def project(self, folder: Path, *, editable: bool) -> Iterator[Access]:
        """Yield what installing a local project takes. `run` mounts the folder of an editable one."""
        yield from self.read(folder)
        if editable:
            yield from self.mount(Volume(str(folder), paths.WORK))

    def address(self, address: str) -> Iterator[Access]:
        """Yield what downloading from an address reads of this machine, or sends from it."""
        place = place_of(address)
        url = _URL.match(address)
        shown = strip_credentials(url["scheme"] + url["host"] + url["path"] if url else address)
        for name in VARIABLE.findall(address):
            yield Access(f"send the variable {name} to {shown.rstrip('/')}", place, name)
        with suppress(ValueError):  # Nothing can be downloaded from an address that cannot be parsed.
            if path := transport.path_of(address):
                yield from self.read(path, place)
            elif not url and not address.startswith((LOCAL, "${")):
                yield Access(f"fetch from {shown}", place)  # git takes a path, or USER@HOST:PATH.
            elif url and "ssh" in url["scheme"].lower():
                yield Access(f"log in to {url['host']} with your ssh key", place, is_login=True)
            elif url and get_netrc_auth(server_of(address)):
                yield netrc_login(address)


def _link_in_proc(path: str) -> Path | None:
    """Return a link in /proc that a path goes through. /proc/self/cwd is another folder for each process."""
    waiting = [Path(path)]
    seen = set()
    while waiting:
        whole = waiting.pop()
        for part in (*reversed(whole.parents), whole):
            link = Path(os.path.realpath(part.parent), part.name)
            if link not in seen and os.path.islink(link):
                if link.is_relative_to("/proc"):
                    return link
                seen.add(link)
                waiting.append(link.parent / link.readlink())
    return None


def server_of(address: str) -> str:
    url = _URL.match(address)
    return (url["scheme"] + url["host"]).lower() if url else ""


def netrc_login(address: str) -> Access:
    return Access(
        f"send a login from your netrc file to {server_of(address)}", place_of(address), is_login=True
    )


def registry_login(host: str, place: Place) -> Iterator[Access]:
    from envbuild.engine.registries import Login, read_login

    with suppress(HostError):  # A login that cannot be read cannot be sent.
        if read_login(host) != Login():
            yield Access(f"use your docker login for {host}", place, is_login=True)


def base_image_login(image: str) -> Iterator[Access]:
    """Yield the login that pulling an image takes. Docker Hub is the default, and not the matrix's choice."""
    if (host := with_host(image).partition("/")[0]) not in (*DOCKER_HUB, "registry-1.docker.io"):
        yield from registry_login(host, place_of(image))


def privileges(host: HostNeeds) -> Iterator[Access]:
    for device in host.devices:
        yield Access(f"use the device {device.path}", place_of(device.path))
        for name, limit in device.ulimits.items():
            yield Access(f"set the limit {name} to {limit}", place_of(limit))
    for name in (*host.cap_add, *(name for device in host.devices for name in device.cap_add)):
        yield Access(f"have the capability {name}", place_of(name))
    if host.adb:
        yield Access("use Android devices, and this machine's network if an adb server is running")


def open_port(port: str) -> Iterator[Access]:
    if not all(_is_loopback(address) for address, _ in bindings(port).values()):
        yield Access(f"open the port {port} to other machines", place_of(port))


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
