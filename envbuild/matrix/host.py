"""What a component needs from the host. `run` turns these needs into flags, and `doctor` checks them."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import ByteSize, Field, TypeAdapter

from envbuild.parsing.fields import Line, Many, Model, Name, matching

_NUMBER = r"\d+\.\d+"
Dotted = Annotated[str, matching(r"\d+(\.\d+)*", "a version", "Write digits and dots, like 418.39.")]
Capabilities = Annotated[
    str,
    matching(
        rf"{_NUMBER}(\.\.({_NUMBER})?)?|\.\.{_NUMBER}",
        "a range of compute capabilities",
        "Write it like 3.0..7.5, or 5.3.. for no upper end.",
    ),
]
ShmSize = Annotated[str, matching(r"[1-9]\d*[kmg]", "a size", "Write it like 512m or 2g.", lower=True)]
DevicePath = Annotated[str, matching(r"/dev(/\w[\w.-]*)+", "a device", "Write a path under /dev.")]
Privilege = Annotated[str, matching(r"[A-Z_]+", "a Linux capability", "Write it like IPC_LOCK.")]
Limit = Annotated[str, matching(r"\d+|unlimited", "a limit", "Write a number, or 'unlimited'.", lower=True)]


class Gpu(Model):
    """The component uses NVIDIA GPUs, so its containers get them if the host has any."""

    driver: Dotted | None = None
    """The oldest NVIDIA driver that the component works with."""
    capability: Capabilities | None = None
    """The compute capabilities that the component has code for."""
    wsl_kernel: Dotted | None = None
    """The oldest WSL2 kernel on which the component can use a GPU."""


class Device(Model):
    """A device that is passed to containers, with the privileges that it needs, if the host has it."""

    title: Line
    path: DevicePath
    cap_add: Many[Privilege] = ()
    ulimits: dict[Name, Limit] = Field(default_factory=dict)
    without: Line = ""
    """A description of what happens on a host that lacks the device."""


class HostNeeds(Model):
    gpu: Gpu | None = None
    shm_size: ShmSize | None = None
    """The size of /dev/shm. The largest that any component asks for is used."""
    devices: Many[Device] = ()
    adb: bool = False
    """Whether to connect containers to the host's Android devices."""


def largest_shm_size(hosts: Iterable[HostNeeds]) -> str | None:
    sizes = [host.shm_size for host in hosts if host.shm_size]
    return max(sizes, key=lambda size: TypeAdapter(ByteSize).validate_python(f"{size}ib"), default=None)
