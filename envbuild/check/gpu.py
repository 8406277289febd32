"""How many GPUs the engine can give a container. The engine is asked, since it may be on another machine."""

import io
from dataclasses import dataclass

from envbuild.build.seal import Image
from envbuild.engine.client import Engine
from envbuild.engine.container import ALL_GPUS, container
from envbuild.errors import HostError


@dataclass(frozen=True)
class Gpus:
    count: int
    why_none: str = ""


def find_gpus(engine: Engine, image: Image) -> Gpus:
    output = io.BytesIO()
    try:
        with container(engine, image.engine_id, ["sh", "-c", "nvidia-smi -L"], host=ALL_GPUS) as box:
            box.run(60, output)
    except HostError as error:
        if "device driver" in error.cause or "CDI" in error.cause:
            return Gpus(0, "no GPU: the engine has no NVIDIA container runtime")
        return Gpus(0, f"no GPU: {error.cause.splitlines()[0]}")
    count = sum(line.startswith(b"GPU ") for line in output.getvalue().splitlines())
    return Gpus(count, "no GPU: nvidia-smi lists none in a container")
