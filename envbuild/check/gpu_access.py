"""Count the GPUs that a container can use. The engine is asked, since it may be on another machine."""

import io
from dataclasses import dataclass, field

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.flags import ALL_GPUS, HostFlags
from envbuild.engine.host.nvidia import why_podman_cannot
from envbuild.engine.info import engine_facts
from envbuild.engine.options import ContainerOptions
from envbuild.errors import HostError
from envbuild.image.lookup import Image


@dataclass(frozen=True)
class GpuAccess:
    """How many GPUs the engine can give a container, or why it can give none."""

    count: int
    why_none: str = ""
    flags: HostFlags = field(default_factory=HostFlags)
    """The flags that gave a container access to the GPUs."""


def find_gpus(engine: Engine, image: Image) -> GpuAccess:
    """Return the engine's GPU access, found by running `nvidia-smi` in a container.

    Podman supports only the Container Device Interface (CDI). Docker usually has NVIDIA's runtime, but from
    version 25 on it may have only CDI, so both are tried.
    """
    first = _probe_gpus(engine, image, HostFlags(ALL_GPUS, through_cdi=engine.is_podman))
    if first.count or engine.is_podman:
        return first
    second = _probe_gpus(engine, image, HostFlags(ALL_GPUS, through_cdi=True))
    return second if second.count else first


def _probe_gpus(engine: Engine, image: Image, flags: HostFlags) -> GpuAccess:
    output = io.BytesIO()
    try:
        with container(
            engine, image.engine_id, ["sh", "-c", "nvidia-smi -L"], ContainerOptions(flags=flags)
        ) as probe:
            probe.run(60, output)
    except HostError as error:
        if "CDI" in error.cause and engine.is_podman:
            too_old = why_podman_cannot(engine_facts(engine))
            cause = too_old[0] if too_old else "Podman finds no CDI file from NVIDIA's container toolkit"
            return GpuAccess(0, f"no GPU: {cause}")
        if "device driver" in error.cause or "CDI" in error.cause:
            return GpuAccess(0, "no GPU: the engine has no NVIDIA container runtime")
        return GpuAccess(0, f"no GPU: {error.cause.splitlines()[0]}")
    if count := sum(line.startswith(b"GPU ") for line in output.getvalue().splitlines()):
        return GpuAccess(count, flags=flags)
    return GpuAccess(0, "no GPU: nvidia-smi lists none in a container")
