"""Detect the Android devices that are connected to this machine."""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_DEFAULT_PORT = 5037
_ADB_INTERFACE = {"bInterfaceClass": "ff", "bInterfaceSubClass": "42", "bInterfaceProtocol": "01"}


@dataclass(frozen=True)
class Android:
    """The host's adb server and the Android devices that it or USB can reach."""

    server_port: int | None = None
    """The port of the host's adb server, if one is running. That server then claims every device."""
    phones: dict[str, str] = field(default_factory=dict)
    """The state of each of that server's devices, by serial number."""
    usb_nodes: tuple[str, ...] = ()


def find_android(usb: Path = Path("/sys/bus/usb/devices")) -> Android:
    chosen = os.environ.get("ANDROID_ADB_SERVER_PORT", "")
    port = int(chosen) if chosen.isdecimal() else _DEFAULT_PORT
    phones = _query_adb_server(port)
    return Android(None if phones is None else port, phones or {}, _usb_nodes(usb))


def _query_adb_server(port: int) -> dict[str, str] | None:
    """Return the adb server's devices with their states, or None if no server responds.

    This uses adb's protocol directly, because the adb program would start a server if none were running.
    """
    with (
        suppress(OSError, ValueError, OverflowError),
        socket.create_connection(("127.0.0.1", port), 2) as adb,
    ):
        adb.sendall(b"000chost:devices")
        with adb.makefile("rb") as response:
            if response.read(4) == b"OKAY":
                rows = response.read(int(response.read(4), 16)).decode(errors="replace").splitlines()
                return {serial: state for serial, _, state in (row.partition("\t") for row in rows)}
    return None


def _usb_nodes(usb: Path) -> tuple[str, ...]:
    """Return the device nodes of the USB devices that have an adb interface."""
    nodes = set()
    for interface in usb.glob("*/*/bInterfaceClass"):
        device = interface.parent.parent
        with suppress(OSError, ValueError):
            if all(interface.with_name(name).read_text().strip() == v for name, v in _ADB_INTERFACE.items()):
                bus, number = (int((device / name).read_text()) for name in ("busnum", "devnum"))
                nodes.add(f"/dev/bus/usb/{bus:03}/{number:03}")
    return tuple(sorted(nodes))
