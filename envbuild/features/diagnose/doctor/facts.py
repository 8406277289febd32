"""The facts that `doctor` gathers, and the diagnoses that it makes.

Users paste them into bug reports unedited, so they must not contain credentials.
"""

from dataclasses import dataclass, field
from typing import Literal

from envbuild.engine.host.hardware import Hardware
from envbuild.engine.info import EngineFacts

Severity = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class SystemFacts:
    """The host's operating system and processor."""

    name: str = "Linux"
    machine: str = "x86_64"
    kernel: str = ""
    emulates_amd64: bool | None = None
    """Whether the kernel has a binfmt handler for x86-64 programs, or None if that is unknown."""


@dataclass(frozen=True)
class DiskFacts:
    """The free bytes on the disk that holds a folder. `device` identifies the file system."""

    folder: str
    free: int
    device: int = 0


@dataclass(frozen=True)
class RepositoryFacts:
    """Whether a repository can be reached. `trouble` is the error if it cannot."""

    name: str
    trouble: str | None
    files_missing: int | None
    """How many of this repository's locked files the store lacks, or None if there is no lock."""


@dataclass(frozen=True)
class ImageFacts:
    """Whether an environment's image is built, how large its inputs are, and what GPU code it has."""

    built: bool = False
    inputs_size: int | None = None
    """The total size of the locked files in bytes, or None if there is no lock."""
    download_size: int = 0
    gpu_code: dict[str, tuple[str, ...]] | None = None
    """Each binary's targets, such as sm_70 and compute_70, if the image was scanned."""
    scan_trouble: str | None = None


@dataclass(frozen=True)
class Facts:
    """Everything that `doctor` found out about the machine."""

    system: SystemFacts = field(default_factory=SystemFacts)
    engine: EngineFacts | None = None
    engine_trouble: tuple[str, str] | None = None
    """The cause and the remedy, if no engine could be used."""
    platforms: dict[str, bool] = field(default_factory=dict)
    """Whether the engine runs the programs of each platform that was asked about, if there is an engine."""
    store_disk: DiskFacts | None = None
    store_writable: bool = True
    engine_disk: DiskFacts | None = None
    """None if the disk cannot be seen from here, as with an engine in a virtual machine."""
    sources: tuple[RepositoryFacts, ...] = ()
    hardware: Hardware = field(default_factory=Hardware)
    image: ImageFacts = field(default_factory=ImageFacts)
    cuda: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The releases of CUDA in each locked environment, by its key."""
    is_locked: bool = True
    """Whether the lock is up to date for the environments that were asked about."""


@dataclass(frozen=True)
class Diagnosis:
    """One row of `doctor`'s report: the subject, its status, what was found and what to do about it."""

    subject: str
    status: Severity
    finding: str
    way_out: str = ""
