"""The operating system and processor that an image is built for."""

from dataclasses import dataclass
from platform import machine as host_machine

from envbuild.base.logs import shorten
from envbuild.errors import InputError


@dataclass(frozen=True)
class Platform:
    """One platform, with the name that each tool gives it. `str` gives the OCI form, such as linux/amd64."""

    os: str
    architecture: str
    """The name in an image's config."""
    debian_architecture: str
    conda_subdir: str
    machine: str
    """What `uname -m` prints. Wheel tags and environment markers use it."""
    title: str
    """The name in messages."""
    microarchitectures: tuple[str, ...] = ()
    """archspec's names for the levels of its instruction set, from the baseline up."""

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


LINUX_AMD64 = Platform(
    "linux",
    "amd64",
    "amd64",
    "linux-64",
    "x86_64",
    "x86-64",
    ("x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4"),
)
LINUX_ARM64 = Platform("linux", "arm64", "arm64", "linux-aarch64", "aarch64", "64-bit Arm")
PLATFORMS = {str(platform): platform for platform in (LINUX_AMD64, LINUX_ARM64)}


def of_machine(machine: str) -> Platform | None:
    """Return the platform that a processor runs natively, given the name that its system reports."""
    return next(
        (one for one in PLATFORMS.values() if machine.lower() in (one.architecture, one.machine)), None
    )


def host_platform() -> Platform | None:
    """Return the platform that this machine runs natively, or None if it is none of envbuild's."""
    return of_machine(host_machine())


def parse_platform(text: str) -> Platform:
    """Return the platform that is written as linux/arm64, or by another usual name such as aarch64."""
    name = text.strip().lower()
    name = {"linux/arm64/v8": "arm64", "x86-64": "amd64"}.get(name, name).removeprefix("linux/")
    by_subdir = (one for one in PLATFORMS.values() if one.conda_subdir == name)
    if found := of_machine(name) or next(by_subdir, None):
        return found
    way_out = f"Write {' or '.join(PLATFORMS)}."
    if name.startswith(("darwin", "osx", "mac", "win")):
        way_out += " Images are Linux on every system, and Apple Silicon runs linux/arm64."
    elif "," in name:
        way_out += " Give each one separately."
    raise InputError(f"{shorten(text.strip(), 80)!r} is not a platform that envbuild builds for", way_out)
