"""Detect the host's NVIDIA driver and GPUs, and how an engine can pass them to containers."""

import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from envbuild.base.versions import major_minor
from envbuild.engine.info import EngineFacts

CDI_KIND = "nvidia.com/gpu"
CDI_FOLDERS = (Path("/etc/cdi"), Path("/var/run/cdi"))
Toolkit = Literal["hook", "cdi"]

FIRST_WITH_CDI = (4, 1)
UPGRADE = "Upgrade to Podman 4.1 or later, or set ENVBUILD_ENGINE=embedded."
# The newest version of the CDI format that Podman reads, from each of its own versions on.
_NEWEST_CDI = {FIRST_WITH_CDI: (0, 4), (4, 3): (0, 5), (4, 7): (0, 6), (5, 1): (0, 7), (5, 2): (0, 8)}
_FIRST_WITH_CDI_1 = (5, 5)
_FIRST_DOCKER_WITH_CDI = (25, 0)


@dataclass(frozen=True)
class Card:
    """One GPU, with its CUDA compute capability."""

    name: str
    capability: str

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.capability})"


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
    if not engine.is_podman and (engine.in_desktop or "nvidia" in engine.runtimes):
        return "hook"
    if engine.remote:
        return None
    if not engine.is_podman and shutil.which("nvidia-container-runtime-hook"):
        return "hook"
    versions = _cdi_versions(cdi_folders if engine.is_podman else map(Path, engine.cdi_folders))
    return "cdi" if versions and not _podman_limit(engine, min(versions)) else None


def why_no_cdi(engine: EngineFacts, cdi_folders: Iterable[Path] = CDI_FOLDERS) -> tuple[str, str] | None:
    """Return the cause and the remedy, if the engine cannot use the CDI files that the host has."""
    if engine.is_podman:
        return why_podman_cannot(engine, cdi_folders)
    if engine.cdi_folders or not _cdi_versions(cdi_folders):
        return None
    way_out = "Install nvidia-container-toolkit, and restart Docker."
    if major_minor(engine.version) >= _FIRST_DOCKER_WITH_CDI:
        way_out = 'Add "features": {"cdi": true} to /etc/docker/daemon.json, and restart Docker.'
    return f"NVIDIA's CDI file is there, but this Docker {engine.version} does not read CDI files", way_out


def why_podman_cannot(
    engine: EngineFacts, cdi_folders: Iterable[Path] = CDI_FOLDERS
) -> tuple[str, str] | None:
    """Return the cause and the remedy, if the engine is a Podman that is too old for the host's CDI files."""
    return _podman_limit(engine, min(_cdi_versions(cdi_folders), default=()))


def _podman_limit(engine: EngineFacts, cdi_version: tuple[int, ...]) -> tuple[str, str] | None:
    version = major_minor(engine.version)
    if not engine.is_podman or not version or version >= _FIRST_WITH_CDI_1:
        return None
    if version < FIRST_WITH_CDI:
        return f"Podman {engine.version} is too old to pass GPUs on", UPGRADE
    newest = max(cdi for podman, cdi in _NEWEST_CDI.items() if podman <= version)
    if cdi_version <= newest:
        return None
    written, readable = (".".join(map(str, one)) for one in (cdi_version, newest))
    return (
        f"NVIDIA's CDI file has version {written}, and Podman {engine.version} reads only up to {readable}",
        "Upgrade Podman, set ENVBUILD_ENGINE=embedded, or write the file with an older nvidia-ctk.",
    )


def _cdi_versions(folders: Iterable[Path]) -> list[tuple[int, ...]]:
    """Return the format's version, or (), for each CDI file that describes NVIDIA GPUs."""
    versions = []
    for folder in folders:
        with suppress(OSError):
            for file in folder.iterdir():
                if file.is_file() and CDI_KIND in (text := file.read_text("utf-8", "replace")):
                    stated = re.search(r"cdiVersion\W+([\d.]+)", text)
                    versions.append(major_minor(stated[1] if stated else ""))
    return versions
