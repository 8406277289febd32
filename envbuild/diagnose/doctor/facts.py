"""What doctor knows. It goes into bug reports as it is, so it holds no login."""

from dataclasses import dataclass, field
from typing import Literal

from envbuild.engine.facts import EngineFacts
from envbuild.engine.host.hardware import Hardware

Severity = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class SystemFacts:
    name: str = "Linux"
    machine: str = "x86_64"
    kernel: str = ""
    emulates_amd64: bool | None = None
    """Whether the kernel has a handler for x86-64 programs, where that can be seen."""


@dataclass(frozen=True)
class DiskFacts:
    folder: str
    free: int
    device: int = 0


@dataclass(frozen=True)
class RepositoryFacts:
    name: str
    trouble: str | None
    files_missing: int | None
    """Locked files of this source that the store lacks. None while there is no lock."""


@dataclass(frozen=True)
class ImageFacts:
    built: bool = False
    inputs_size: int | None = None
    """Of everything locked. None while there is no lock."""
    download_size: int = 0
    gpu_code: dict[str, tuple[str, ...]] | None = None
    """Each binary's targets, such as sm_70 and compute_70, if the image was scanned."""
    scan_trouble: str | None = None


@dataclass(frozen=True)
class Facts:
    system: SystemFacts = field(default_factory=SystemFacts)
    engine: EngineFacts | None = None
    engine_trouble: tuple[str, str] | None = None
    """The cause and the way out."""
    store_disk: DiskFacts | None = None
    store_writable: bool = True
    engine_disk: DiskFacts | None = None
    """Unknown for an engine in a virtual machine."""
    sources: tuple[RepositoryFacts, ...] = ()
    hardware: Hardware = field(default_factory=Hardware)
    image: ImageFacts = field(default_factory=ImageFacts)


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    status: Severity
    finding: str
    way_out: str = ""
