"""Detect the host's NVIDIA driver and GPUs, and how an engine can pass them to containers."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envbuild.engine.info import EngineFacts

CDI_KIND = "nvidia.com/gpu"
CDI_FOLDERS = (Path("/etc/cdi"), Path("/var/run/cdi"))
Toolkit = Literal["hook", "cdi"]


@dataclass(frozen=True)
class Card:
    """One GPU, with its CUDA compute capability."""

    name: str
    capability: str


@dataclass(frozen=True)
class Nvidia:
    """The host's NVIDIA driver version and GPUs. `driver` is None if there is no working driver."""

    driver: str | None = None
    cards: tuple[Card, ...] = ()
    trouble: str | None = None
    """The error from a driver that is installed but does not respond."""


def find_nvidia() -> Nvidia:
    # Use NVML, because nvidia-smi does not print the compute capability with older drivers.
    import pynvml

    try:
        pynvml.nvmlInit()
        cards = []
        for index in range(pynvml.nvmlDeviceGetCount()):
            # A batch system hides the GPUs of other jobs by refusing their handles.
            with suppress(pynvml.NVMLError):
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
                cards.append(Card(pynvml.nvmlDeviceGetName(handle), f"{major}.{minor}"))
        return Nvidia(pynvml.nvmlSystemGetDriverVersion(), tuple(cards))
    except pynvml.NVMLError as error:
        return Nvidia(trouble=None if error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND else str(error))
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def find_toolkit(engine: EngineFacts, cdi_folders: Iterable[Path] = CDI_FOLDERS) -> Toolkit | None:
    """Return how the engine can pass GPUs to a container (NVIDIA's hook or CDI), or None if it cannot."""
    has_hook = (
        engine.in_desktop or "nvidia" in engine.runtimes or shutil.which("nvidia-container-runtime-hook")
    )
    if has_hook and not engine.is_podman:
        return "hook"
    for folder in cdi_folders:
        with suppress(OSError):
            if any(CDI_KIND.encode() in file.read_bytes() for file in folder.iterdir() if file.is_file()):
                return "cdi"
    return None
