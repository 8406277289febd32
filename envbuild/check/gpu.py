"""How many GPUs the engine can give a container. The engine is asked, since it may be on another machine."""

import io
from dataclasses import dataclass, field

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.flags import ALL_GPUS, HostFlags
from envbuild.engine.options import ContainerOptions
from envbuild.errors import HostError
from envbuild.image.lookup import Image


@dataclass(frozen=True)
class GpuAccess:
    count: int
    why_none: str = ""
    flags: HostFlags = field(default_factory=HostFlags)
    """Those that got a container the GPUs."""


def find_gpus(engine: Engine, image: Image) -> GpuAccess:
    """Podman knows only CDI. Docker has NVIDIA's runtime, or from version 25 on may have CDI alone."""
    first = _ask(engine, image, HostFlags(ALL_GPUS, through_cdi=engine.is_podman))
    if first.count or engine.is_podman:
        return first
    second = _ask(engine, image, HostFlags(ALL_GPUS, through_cdi=True))
    return second if second.count else first


def _ask(engine: Engine, image: Image, flags: HostFlags) -> GpuAccess:
    output = io.BytesIO()
    try:
        with container(
            engine, image.engine_id, ["sh", "-c", "nvidia-smi -L"], ContainerOptions(flags=flags)
        ) as box:
            box.run(60, output)
    except HostError as error:
        if "device driver" in error.cause or "CDI" in error.cause:
            return GpuAccess(0, "no GPU: the engine has no NVIDIA container runtime")
        return GpuAccess(0, f"no GPU: {error.cause.splitlines()[0]}")
    if count := sum(line.startswith(b"GPU ") for line in output.getvalue().splitlines()):
        return GpuAccess(count, flags=flags)
    return GpuAccess(0, "no GPU: nvidia-smi lists none in a container")
