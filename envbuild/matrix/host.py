"""What a component or an environment needs from the host. `run` provides it, and `doctor` checks it."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import ByteSize, Field, TypeAdapter, WrapValidator, model_validator

from envbuild.base.parsing.fields import Line, Many, Model, Name, invalid, matching, text_rule
from envbuild.engine import resources
from envbuild.errors import InputError

_GPU_WORDS = dict.fromkeys(("all", "true", "yes"), "all") | dict.fromkeys(("none", "false", "no"), "none")


def _rule(parse: Callable[[str], str]) -> WrapValidator:
    def rule(text: str) -> str:
        try:
            return parse(text.strip())
        except InputError as error:
            raise invalid(error.cause, error.way_out) from error

    return text_rule(rule)


def _port(text: str) -> str:
    # Docker would choose a random port of the host, which nobody who writes it into a file can rely on.
    is_bare = ":" not in text
    return resources.parse_port(
        f"{text.partition('/')[0]}:{text}" if is_bare and resources.parse_port(text) else text
    )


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
    """The compute capabilities that the component has code for."""
    wsl_kernel: Dotted | None = None
    """The oldest WSL2 kernel on which the component can use a GPU."""


class Device(Model):
    """A device that is passed to containers, with the privileges that it needs, if the host has it."""

    title: Line = ""
    path: DevicePath
    cap_add: Many[Privilege] = ()
    ulimits: dict[Name, Limit] = Field(default_factory=dict)
    without: Line = ""
    """A description of what happens on a host that lacks the device."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, data: Any) -> Any:
        data = {"path": data} if isinstance(data, str) else data
        return {"title": data.get("path"), **data} if isinstance(data, dict) else data


class HostNeeds(Model):
    gpu: Gpu | None = None
    shm_size: ShmSize | None = None
    """The size of /dev/shm. The largest that any component asks for is used."""
    devices: Many[Device] = ()
    cap_add: Many[Privilege] = ()
    """Linux capabilities that containers get whatever devices the host has."""
    adb: bool = False
    """Whether to connect containers to the host's Android devices."""


class Host(HostNeeds):
    """What an environment's own containers get from the host."""

    ports: Many[Annotated[str, _rule(_port)]] = Field(default=(), description="[IP:]HOST:PORT, for `run`.")
    volumes: Many[Annotated[str, _rule(_volume)]] = Field(default=(), description="SRC:DST[:ro], for `run`.")
    gpus: Annotated[str, _rule(_gpus)] | None = Field(
        default=None, description="all, none, a count, or device=0,1."
    )


def largest_shm_size(hosts: Iterable[HostNeeds]) -> str | None:
    sizes = [host.shm_size for host in hosts if host.shm_size]
    return max(sizes, key=lambda size: TypeAdapter(ByteSize).validate_python(f"{size}ib"), default=None)
