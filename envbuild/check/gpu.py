"""How many GPUs the engine can give a container. The engine is asked, since it may be on another machine."""

import io
from dataclasses import dataclass, field

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.flags import ALL, Flags
from envbuild.errors import HostError
from envbuild.image.config import Image


@dataclass(frozen=True)
class Gpus:
    count: int
    why_none: str = ""
    flags: Flags = field(default_factory=Flags)
    """Those that got a container the GPUs."""


def find_gpus(engine: Engine, image: Image) -> Gpus:
    """Podman knows only CDI. Docker has NVIDIA's runtime, or from version 25 on may have CDI alone."""
    first = _ask(engine, image, Flags(ALL, through_cdi=engine.is_podman))
    if first.count or engine.is_podman:
        return first
    second = _ask(engine, image, Flags(ALL, through_cdi=True))
    return second if second.count else first


def _ask(engine: Engine, image: Image, flags: Flags) -> Gpus:
    output = io.BytesIO()
    try:
        with container(
            engine, image.engine_id, ["sh", "-c", "nvidia-smi -L"], host=flags.host_config()
        ) as box:
            box.run(60, output)
    except HostError as error:
        if "device driver" in error.cause or "CDI" in error.cause:
            return Gpus(0, "no GPU: the engine has no NVIDIA container runtime")
        return Gpus(0, f"no GPU: {error.cause.splitlines()[0]}")
    if count := sum(line.startswith(b"GPU ") for line in output.getvalue().splitlines()):
        return Gpus(count, flags=flags)
    return Gpus(0, "no GPU: nvidia-smi lists none in a container")
