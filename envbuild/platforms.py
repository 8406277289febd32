"""The operating system and processor that an image is built for."""

from dataclasses import dataclass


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
PLATFORMS = {str(platform): platform for platform in (LINUX_AMD64,)}
