"""Choose a container's flags from what its components need and what the host has."""

from collections.abc import Sequence
from dataclasses import replace

from envbuild.engine.host.hardware import Hardware, HardwareQuery
from envbuild.engine.info import EngineFacts
from envbuild.engine.options import HostFlags
from envbuild.matrix.host import Device, HostNeeds, largest_shm_size

UNLIMITED = -1


def hardware_query(hosts: Sequence[HostNeeds], *, gpus: bool) -> HardwareQuery:
    """Return what must be looked up on the host to meet these needs."""
    devices = [device for host in hosts for device in host.devices]
    return HardwareQuery(
        device_paths=tuple(device.path for device in devices),
        limits=frozenset(name for device in devices for name in device.ulimits),
        android=any(host.adb for host in hosts),
        gpus=gpus,
    )


def flags_for(hosts: Sequence[HostNeeds], engine: EngineFacts, hardware: Hardware) -> HostFlags:
    """Return the container flags that meet these needs, as far as the host can.

    GPUs are not included: the caller that starts the container chooses them.
    """
    present = [device for host in hosts for device in host.devices if device.path in hardware.devices]
    ulimits = {
        name: UNLIMITED if limit == "unlimited" else int(limit)
        for device in present
        for name, limit in device.ulimits.items()
    }
    for name, ceiling in hardware.hard_limits.items():
        if engine.rootless and name in ulimits and not 0 <= ulimits[name] <= ceiling:
            ulimits[name] = ceiling
    askers: list[HostNeeds | Device] = [*hosts, *present]
    flags = HostFlags(
        through_cdi=engine.is_podman or hardware.toolkit == "cdi",
        in_wsl=engine.in_wsl,
        shm_size=largest_shm_size(hosts),
        devices=tuple(dict.fromkeys(device.path for device in present)),
        cap_add=tuple(sorted({name for part in askers for name in part.cap_add})),
        ulimits=ulimits,
    )
    if any(host.adb for host in hosts):
        flags = _with_adb(flags, engine, hardware)
    # With a rootless engine, the host's group IDs mean nothing in a container.
    groups = () if engine.rootless else {hardware.devices[path] for path in flags.devices} - {0}
    return replace(flags, groups=tuple(sorted(groups)))


def _with_adb(flags: HostFlags, engine: EngineFacts, hardware: Hardware) -> HostFlags:
    port = hardware.android.server_port
    if port and engine.in_desktop:
        return replace(flags, variables={"ADB_SERVER_SOCKET": f"tcp:host.docker.internal:{port}"})
    if port:
        # The server listens on the host's loopback only.
        return replace(flags, network="host", variables={"ANDROID_ADB_SERVER_PORT": str(port)})
    nodes = () if engine.in_desktop else hardware.android.usb_nodes
    return replace(flags, devices=(*flags.devices, *(node for node in nodes if node in hardware.devices)))
