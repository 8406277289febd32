"""What a component needs from the machine that runs it: `run` makes flags of it, and `doctor` verdicts."""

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
    """The component uses NVIDIA GPUs, so containers get them where there are any."""

    driver: Dotted | None = None
    """The oldest driver that runs it."""
    capability: Capabilities | None = None
    """The compute capabilities that it has code for."""
    wsl_kernel: Dotted | None = None
    """The oldest WSL2 kernel under which it reaches a GPU."""


class Device(Model):
    """Passed to containers, with the rights that it needs, where the host has it."""

    title: Line
    path: DevicePath
    cap_add: Many[Privilege] = ()
    ulimits: dict[Name, Limit] = Field(default_factory=dict)
    without: Line = ""
    """What happens on a host that lacks it."""


class HostNeeds(Model):
    gpu: Gpu | None = None
    shm_size: ShmSize | None = None
    """The size of /dev/shm. The largest that any component asks for is used."""
    devices: Many[Device] = ()
    adb: bool = False
    """Connect containers to the host's Android devices."""


def largest_shm_size(hosts: Iterable[HostNeeds]) -> str | None:
    sizes = [host.shm_size for host in hosts if host.shm_size]
    return max(sizes, key=lambda size: TypeAdapter(ByteSize).validate_python(f"{size}ib"), default=None)
