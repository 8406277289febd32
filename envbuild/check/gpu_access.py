"""Find the GPUs that an image can use. The engine is asked, since it may be on another machine."""

import io
import re
from dataclasses import dataclass, field, replace

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.host.nvidia import Card, Nvidia, find_nvidia, why_podman_cannot
from envbuild.engine.info import engine_facts
from envbuild.engine.options import ContainerOptions, HostFlags
from envbuild.engine.resources import ALL_GPUS
from envbuild.errors import HostError
from envbuild.image.lookup import Image
from envbuild.plan.gpu_support import GpuNeeds, card_mismatch, why_unusable

# Older drivers refuse the whole query if it asks for the compute capability.
_QUERY = "nvidia-smi --format=csv,noheader --query-gpu=index,name,driver_version"
PROBE = f"nvidia-smi -L && {{ {_QUERY},compute_cap || {_QUERY}; }}"
_ROW = re.compile(r"^(\d+), (.+?), (\d+\.[\d.]+)(?:, (?:(\d+\.\d+)|.*))?$", re.MULTILINE)


@dataclass(frozen=True)
class GpuAccess:
    """How many usable GPUs the engine can give a container, or why it can give none."""

    count: int
    why_none: str = ""
    flags: HostFlags = field(default_factory=HostFlags)
    """The flags that gave a container access to the GPUs."""


def find_gpus(engine: Engine, image: Image, needs: GpuNeeds) -> GpuAccess:
    """Return the engine's access to GPUs that meet the needs, found by running `nvidia-smi` in a container.

    Podman supports only the Container Device Interface (CDI). Docker usually has NVIDIA's runtime, but from
    version 25 on it may have only CDI, so both are tried.
    """
    errors = []
    ways = [True] if engine.is_podman else [False, True]
    for through_cdi in ways:
        flags = HostFlags(ALL_GPUS, through_cdi=through_cdi, in_wsl=engine_facts(engine).in_wsl)
        try:
            return usable_gpus(_probe(engine, image, flags), flags, needs)
        except HostError as error:
            errors.append(error)
    return GpuAccess(0, f"no GPU: {_explain(engine, errors[0])}")


def usable_gpus(listing: str, flags: HostFlags, needs: GpuNeeds) -> GpuAccess:
    """Judge the output of PROBE as `doctor` would. A card whose capability is unknown counts as usable."""
    count = len(re.findall(r"^GPU ", listing, re.MULTILINE))
    if not count:
        raise HostError("nvidia-smi lists none in a container")
    rows = _ROW.findall(listing)
    # The library on this machine knows the capability, even where nvidia-smi does not print it.
    local = {} if all(row[3] for row in rows) else {one.name: one.capability for one in find_nvidia().cards}
    cards = {
        index: Card(name, capability or local[name])
        for index, name, _, capability in rows
        if capability or name in local
    }
    driver = rows[0][2] if rows else None
    if reason := why_unusable(Nvidia(driver, tuple(cards.values()) if len(cards) == count else ()), needs):
        return GpuAccess(0, f"no usable GPU: {reason}")
    usable = tuple(
        index for index, *_ in rows if index not in cards or not card_mismatch(cards[index], needs)
    )
    if len(usable) < len(rows):
        return GpuAccess(len(usable), flags=replace(flags, gpus=usable))
    return GpuAccess(count, flags=flags)


def _probe(engine: Engine, image: Image, flags: HostFlags) -> str:
    output = io.BytesIO()
    # NVIDIA's runtime would otherwise refuse the container on an old driver, before we learn its version.
    options = ContainerOptions(environment={"NVIDIA_DISABLE_REQUIRE": "1"}, flags=flags)
    with container(engine, image.engine_id, ["sh", "-c", PROBE], options) as probe:
        probe.run(60, output)
    return output.getvalue().decode(errors="replace")


def _explain(engine: Engine, error: HostError) -> str:
    if "CDI" in error.cause and engine.is_podman:
        too_old = why_podman_cannot(engine_facts(engine))
        return too_old[0] if too_old else "Podman finds no CDI file from NVIDIA's container toolkit"
    if "device driver" in error.cause or "CDI" in error.cause:
        return "the engine has no NVIDIA container runtime"
    return error.cause.splitlines()[0]
