"""What doctor knows. It goes into bug reports as it is, so it holds no login."""

from dataclasses import dataclass, field
from typing import Literal

from envbuild.engine.facts import EngineFacts
from envbuild.engine.host.hardware import Hardware

Status = Literal["ok", "warning", "failed"]


@dataclass(frozen=True)
class System:
    name: str = "Linux"
    machine: str = "x86_64"
    kernel: str = ""
    emulates_amd64: bool | None = None
    """Whether the kernel has a handler for x86-64 programs, where that can be seen."""


@dataclass(frozen=True)
class Disk:
    folder: str
    free: int
    device: int = 0


@dataclass(frozen=True)
class Source:
    name: str
    trouble: str | None
    files_missing: int | None
    """Locked files of this source that the store lacks. None while there is no lock."""


@dataclass(frozen=True)
class Image:
    built: bool = False
    inputs_size: int | None = None
    """Of everything locked. None while there is no lock."""
    download_size: int = 0
    gpu_code: dict[str, tuple[str, ...]] | None = None
    """Each binary's targets, such as sm_70 and compute_70, if the image was scanned."""
    scan_trouble: str | None = None


@dataclass(frozen=True)
class Facts:
    system: System = field(default_factory=System)
    engine: EngineFacts | None = None
    engine_trouble: tuple[str, str] | None = None
    """The cause and the way out."""
    store_disk: Disk | None = None
    store_writable: bool = True
    engine_disk: Disk | None = None
    """Unknown for an engine in a virtual machine."""
    sources: tuple[Source, ...] = ()
    hardware: Hardware = field(default_factory=Hardware)
    image: Image = field(default_factory=Image)


@dataclass(frozen=True)
class Verdict:
    subject: str
    status: Status
    finding: str
    way_out: str = ""
