"""What a component or an environment needs from the host. `run` provides it, and `doctor` checks it."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import ByteSize, Field, TypeAdapter, WrapValidator, model_validator

from envbuild.base.parsing.fields import Line, Many, Model, Name, matching, text_rule
from envbuild.engine import resources
from envbuild.errors import InputError

_GPU_WORDS = dict.fromkeys(("all", "true", "yes"), "all") | dict.fromkeys(("none", "false", "no"), "none")


def _rule(parse: Callable[[str], str]) -> WrapValidator:
    return text_rule(lambda text: parse(text.strip()))


def _port(text: str) -> str:
    port = resources.parse_port(text)
    if ":" in text:
        return port
    # Docker would choose a random port of the host, which nobody who writes it into a file can rely on.
    return resources.parse_port(f"{text.partition('/')[0]}:{text}")


def _volume(text: str) -> str:
    if "$" in text or not text.isprintable():
        raise InputError(
            f"the volume {text!r} is not a plain path", "Write it out, or give it with `run -v`."
        )
    resources.parse_volume(text)
    return text


def _gpus(text: str) -> str:
    text = _GPU_WORDS.get(text.lower(), text)
    resources.parse_gpus(text)
    return text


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
ShmSize = Annotated[str, _rule(resources.parse_size)]
DevicePath = Annotated[str, matching(r"/dev(/\w[\w.-]*)+", "a device", "Write a path under /dev.")]
Privilege = Annotated[str, matching(r"[A-Z_]+", "a Linux capability", "Write it like IPC_LOCK.")]
Limit = Annotated[str, matching(r"\d+|unlimited", "a limit", "Write a number, or 'unlimited'.", lower=True)]


class Gpu(Model):
    """The component uses NVIDIA GPUs, so its containers get them if the host has any."""

    driver: Dotted | None = None
    """The oldest NVIDIA driver that the component works with."""
    capability: Capabilities | None = None
    """The compute capabilities that the component has code for, such as `3.0..7.5`."""
    wsl_kernel: Dotted | None = None
    """The oldest WSL2 kernel on which the component can use a GPU."""


class Device(Model):
    """A device that is passed to containers, with the privileges that it needs, if the host has it."""

    title: Line = ""
    """The device's name in messages (default: its path)."""
    path: DevicePath
    """Its path under `/dev`. If that exists, containers get the device and its group."""
    cap_add: Many[Privilege] = ()
    """Linux capabilities that containers get with the device."""
    ulimits: dict[Name, Limit] = Field(default_factory=dict)
    """Limits that containers get with the device, such as `memlock: unlimited`. On a rootless engine, they
    cannot exceed your own."""
    without: Line = ""
    """A description of what happens on a host that lacks the device."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        data = {"path": data} if isinstance(data, str) else data
        return {"title": data.get("path"), **data} if isinstance(data, dict) else data


class HostNeeds(Model):
    gpu: Gpu | None = None
    """Gives containers every GPU, through NVIDIA's runtime on Docker (including WSL2) or through CDI. If the
    driver lists none or the container toolkit is not set up, they run without a GPU."""
    shm_size: ShmSize | None = None
    """The size of `/dev/shm`, as with `--shm-size`, for checks too. Of the sizes that components ask for, the
    largest is used."""
    devices: Many[Device] = ()
    """Devices that containers get if the host has them. A device may be just its path, as in
    `[/dev/fuse]`."""
    cap_add: Many[Privilege] = ()
    """Linux capabilities that containers always get."""
    adb: bool = False
    """If true, containers get the host's network to reach its adb server, or `ADB_SERVER_SOCKET` under Docker
    Desktop. If no server is running, they get the USB device of a phone that is plugged in."""


class Host(HostNeeds):
    """What an environment's own containers get from the host."""

    ports: Many[Annotated[str, _rule(_port)]] = ()
    """Ports to publish, as with `run -p`, where `8888` means `8888:8888`; the server must listen on
    `0.0.0.0`. If a port is in use, the environment's own command stops with an error, and any other command
    or a shell goes without it."""
    volumes: Many[Annotated[str, _rule(_volume)]] = ()
    """Folders to mount, as with `run -v`. A path is relative to the file that it is written in, and variables
    are not expanded."""
    gpus: Annotated[str, _rule(_gpus)] | None = None
    """The GPUs, as with `run --gpus`: `all`, `none`, a count, or `device=0,1`. A machine with fewer GPUs, or
    none, gives those that it has, with a notice."""


def largest_shm_size(hosts: Iterable[HostNeeds]) -> str | None:
    sizes = [host.shm_size for host in hosts if host.shm_size]
    return max(sizes, key=lambda size: TypeAdapter(ByteSize).validate_python(f"{size}ib"), default=None)
