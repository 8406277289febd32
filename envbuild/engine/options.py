"""The options for creating a container, as arguments of the `docker` package and of `docker run`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from docker.types import DeviceRequest, Mount, Ulimit
from docker.utils.ports import build_port_bindings

from envbuild.engine.host.nvidia import CDI_KIND
from envbuild.engine.resources import ALL_GPUS, GpuSelection, Volume

ENGINE_LOG_BYTES = 1_000_000


@dataclass(frozen=True)
class HostFlags:
    """The host resources that a container gets, such as GPUs, devices, capabilities and limits."""

    gpus: GpuSelection = 0
    through_cdi: bool = False
    in_wsl: bool = False
    """Under WSL2 all GPUs are one device, so the only CDI name is `all`."""
    shm_size: str | None = None
    devices: tuple[str, ...] = ()
    groups: tuple[int, ...] = ()
    """The IDs of the groups that own the devices."""
    cap_add: tuple[str, ...] = ()
    ulimits: Mapping[str, int] = field(default_factory=dict)
    network: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def host_config(self) -> dict[str, Any]:
        """Return the flags that are set, as arguments of `create_host_config`."""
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

    def cli_arguments(self) -> Iterator[str]:
        """Yield the flags as `docker run` arguments. The caller merges `variables` with the user's."""
        for name, value in self.gpu_variables().items():
            yield from ("-e", f"{name}={value}")
        devices = list(self.devices)
        if self.through_cdi:
            devices = self.cdi_names() + devices
        elif self.gpus:
            # Docker reads this value as CSV, so a list needs quotes of its own.
            value = f'"device={",".join(self.gpus)}"' if isinstance(self.gpus, tuple) else str(self.gpus)
            yield from ("--gpus", value)
        for flag, values in (
            ("--device", devices),
            ("--group-add", self.groups),
            ("--cap-add", self.cap_add),
            ("--ulimit", [f"{name}={limit}" for name, limit in self.ulimits.items()]),
        ):
            for item in values:
                yield from (flag, str(item))
        if self.shm_size:
            yield from ("--shm-size", self.shm_size)
        if self.network:
            yield from ("--network", self.network)

    def cdi_names(self) -> list[str]:
        names = [ALL_GPUS] if self.gpus and self.in_wsl else self._gpu_names()
        return [f"{CDI_KIND}={name}" for name in names]

    def gpu_variables(self) -> dict[str, str]:
        """Return the variables that make CUDA choose the GPUs where the engine cannot."""
        if not (self.through_cdi and self.in_wsl) or self.gpus in (0, ALL_GPUS):
            return {}
        # This order is nvidia-smi's, in which the user gave the numbers.
        return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_VISIBLE_DEVICES": ",".join(self._gpu_names())}

    def _gpu_names(self) -> list[str]:
        if isinstance(self.gpus, int):
            return [str(index) for index in range(self.gpus)]
        return [self.gpus] if isinstance(self.gpus, str) else list(self.gpus)

    def _gpu_request(self) -> DeviceRequest:
        if self.through_cdi:
            return DeviceRequest(driver="cdi", device_ids=self.cdi_names())
        if isinstance(self.gpus, tuple):
            return DeviceRequest(device_ids=list(self.gpus), capabilities=[["gpu"]])
        return DeviceRequest(count=self.gpus if isinstance(self.gpus, int) else -1, capabilities=[["gpu"]])


@dataclass(frozen=True)
class ContainerOptions:
    """How to create a container. By default it has no network."""

    user: str | None = None
    hostname: str | None = None
    working_dir: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    anonymous_volumes: tuple[str, ...] = ()
    """Paths that get an empty volume, which is removed with the container."""
    mounts: tuple[Volume, ...] = ()
    volumes_from: tuple[str, ...] = ()
    ports: tuple[str, ...] = ()
    network: str = "none"
    """The network, unless `flags` names one."""
    network_alias: str | None = None
    flags: HostFlags = field(default_factory=HostFlags)
    keep_log: bool = True
    """Whether the engine keeps the latest output, for `docker logs`."""
    no_healthcheck: bool = False
    """Whether to keep the engine from running the image's health check."""
    stdin_open: bool = False
    tty: bool = False
    disable_selinux_labels: bool = False
    host_user_namespace: bool = False

    @property
    def variables(self) -> dict[str, str]:
        return {**self.flags.gpu_variables(), **self.environment}

    def host_config(self) -> dict[str, Any]:
        """Return the arguments of `create_host_config`."""
        mounts = [mount.for_engine() for mount in self.mounts]
        bounded_log = {"type": "json-file", "config": {"max-size": str(ENGINE_LOG_BYTES)}}
        return {
            "network_mode": self.network,
            # The host's own log driver may keep everything, or send it to the system's journal.
            "log_config": bounded_log if self.keep_log else {"type": "none"},
            "binds": [mount.short for mount in mounts if mount.short],
            "mounts": [
                Mount(mount.target, mount.source, "bind", mount.read_only)
                for mount in mounts
                if not mount.short
            ],
            "volumes_from": list(self.volumes_from) or None,
            "port_bindings": build_port_bindings(self.ports),
            "security_opt": ["label=disable"] if self.disable_selinux_labels else None,
            "userns_mode": "host" if self.host_user_namespace else None,
            **self.flags.host_config(),
        }

    def container_config(self) -> dict[str, Any]:
        """Return the arguments of `create_container`."""
        ports = [tuple(port.split("/")) if "/" in port else port for port in build_port_bindings(self.ports)]
        endpoints = {"EndpointsConfig": {self.network: {"Aliases": [self.network_alias]}}}
        return {
            "user": self.user,
            "hostname": self.hostname,
            "working_dir": self.working_dir,
            "environment": self.variables or None,
            "volumes": list(self.anonymous_volumes) or None,
            "ports": ports or None,
            "networking_config": endpoints if self.network_alias else None,
            "healthcheck": {"test": ["NONE"]} if self.no_healthcheck else None,
            "stdin_open": self.stdin_open,
            "tty": self.tty,
        }
