"""The container flags that components bring, for the API and as `docker run` words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from docker.types import DeviceRequest, Ulimit
from docker.utils import parse_bytes

from envbuild.engine.client import Engine
from envbuild.engine.facts import EngineFacts, engine_facts
from envbuild.engine.host.hardware import Hardware, find_hardware, wishes
from envbuild.engine.host.nvidia import CDI_KIND
from envbuild.matrix.host import Host
from envbuild.plan.model import Environment

UNLIMITED = -1
ALL = "all"
Gpus = str | int | tuple[str, ...]
"""ALL, a count, or indexes and UUIDs."""


@dataclass(frozen=True)
class Flags:
    gpus: Gpus = 0
    through_cdi: bool = False
    shm_size: str | None = None
    devices: tuple[str, ...] = ()
    groups: tuple[int, ...] = ()
    """Those that own the devices."""
    cap_add: tuple[str, ...] = ()
    ulimits: Mapping[str, int] = field(default_factory=dict)
    network: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def host_config(self) -> dict[str, Any]:
        config = {
            "device_requests": [self._gpu_request()] if self.gpus else None,
            "shm_size": self.shm_size,
            "devices": list(self.devices),
            "group_add": [str(group) for group in self.groups],
            "cap_add": list(self.cap_add),
            "ulimits": [Ulimit(name=name, soft=limit, hard=limit) for name, limit in self.ulimits.items()],
            "network_mode": self.network,
        }
        return {name: value for name, value in config.items() if value}

    def words(self) -> Iterator[str]:
        """Without the variables, which join the user's."""
        devices = [*(self._cdi_names() if self.through_cdi else ()), *self.devices]
        if self.gpus and not self.through_cdi:
            # Docker reads this value as CSV, so a list needs quotes of its own.
            value = f'"device={",".join(self.gpus)}"' if isinstance(self.gpus, tuple) else str(self.gpus)
            yield from ("--gpus", value)
        for flag, values in (
            ("--device", devices),
            ("--group-add", self.groups),
            ("--cap-add", self.cap_add),
            ("--ulimit", [f"{name}={limit}" for name, limit in self.ulimits.items()]),
            ("--shm-size", filter(None, [self.shm_size])),
            ("--network", filter(None, [self.network])),
        ):
            for one in values:
                yield from (flag, str(one))

    def _cdi_names(self) -> list[str]:
        gpus = self.gpus
        names = range(gpus) if isinstance(gpus, int) else [gpus] if isinstance(gpus, str) else gpus
        return [f"{CDI_KIND}={name}" for name in names]

    def _gpu_request(self) -> DeviceRequest:
        if self.through_cdi:
            return DeviceRequest(driver="cdi", device_ids=self._cdi_names())
        if isinstance(self.gpus, tuple):
            return DeviceRequest(device_ids=list(self.gpus), capabilities=[["gpu"]])
        return DeviceRequest(count=self.gpus if isinstance(self.gpus, int) else -1, capabilities=[["gpu"]])


def host_flags(engine: Engine, environment: Environment) -> Flags:
    """Everything but GPUs."""
    facts, hosts = engine_facts(engine), wishes(environment)
    return flags_for(hosts, facts, find_hardware(hosts, facts, gpus=False))


def flags_for(hosts: Sequence[Host], engine: EngineFacts, hardware: Hardware) -> Flags:
    """GPUs are left off: whoever starts the container chooses them."""
    present = [device for host in hosts for device in host.devices if device.path in hardware.devices]
    ulimits = {
        name: UNLIMITED if limit == "unlimited" else int(limit)
        for device in present
        for name, limit in device.ulimits.items()
    }
    for name, ceiling in hardware.hard_limits.items() if engine.rootless else ():
        if name in ulimits and not 0 <= ulimits[name] <= ceiling:
            ulimits[name] = ceiling
    flags = Flags(
        through_cdi=engine.is_podman or hardware.toolkit == "cdi",
        shm_size=max((host.shm_size for host in hosts if host.shm_size), key=parse_bytes, default=None),
        devices=tuple(dict.fromkeys(device.path for device in present)),
        cap_add=tuple(sorted({name for device in present for name in device.cap_add})),
        ulimits=ulimits,
    )
    if any(host.adb for host in hosts):
        flags = _with_adb(flags, engine, hardware)
    # Without privileges, the host's group ids mean nothing in a container.
    groups = () if engine.rootless else {hardware.devices[path] for path in flags.devices} - {0}
    return replace(flags, groups=tuple(sorted(groups)))


def _with_adb(flags: Flags, engine: EngineFacts, hardware: Hardware) -> Flags:
    port = hardware.android.server_port
    if port and engine.in_desktop:
        return replace(flags, variables={"ADB_SERVER_SOCKET": f"tcp:host.docker.internal:{port}"})
    if port:
        # The server listens on the host's loopback only.
        return replace(flags, network="host", variables={"ANDROID_ADB_SERVER_PORT": str(port)})
    nodes = () if engine.in_desktop else hardware.android.usb_nodes
    return replace(flags, devices=(*flags.devices, *(node for node in nodes if node in hardware.devices)))
