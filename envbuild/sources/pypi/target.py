"""The Python that packages are resolved for, and which files it can install."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from packaging import tags
from packaging.markers import Marker
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from envbuild.base.platforms import Platform
from envbuild.base.versions import major_minor
from envbuild.sources.model import end_of

_OLD_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_SDIST_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
# What pip finds on Python 2, which has no sys.implementation.
_PYTHON_2_MARKERS = {"sys_platform": "linux2", "implementation_name": "", "implementation_version": "0"}

TagPriorities = Mapping[tags.Tag, int]


def is_old_python(version: str) -> bool:
    """Return whether a Python is older than 3.6, which is the first that uv supports.

    The version may be partial, as in a matrix: "2" is old, and "3" is not.
    """
    return re.match(r"(2|3\.[0-5])(?!\d)", version) is not None


@dataclass(frozen=True)
class TargetPython:
    """The Python that packages are resolved for, with its platform and the `as_of` date."""

    python: str
    glibc: str
    as_of: datetime.date | None
    platform: Platform
    free_threaded: bool = False

    @property
    def cutoff(self) -> datetime.datetime | None:
        return end_of(self.as_of) if self.as_of else None

    @property
    def is_old(self) -> bool:
        return is_old_python(self.python)

    @property
    def has_two_abis(self) -> bool:
        """Whether this version of Python is built both with and without the GIL."""
        return major_minor(self.python) >= (3, 13)

    def can_install(self, filename: str) -> bool:
        """Return whether a file is an sdist, or a wheel for this Python."""
        return file_priority(filename, self.tag_priorities) is not None

    @cached_property
    def tag_priorities(self) -> TagPriorities:
        major, minor = python = major_minor(self.python)
        machine, platforms = self.platform.machine, []
        for level in range(major_minor(self.glibc)[1], 4, -1):
            platforms.append(f"manylinux_2_{level}_{machine}")
            if level in _OLD_MANYLINUX:
                platforms.append(f"{_OLD_MANYLINUX[level]}_{machine}")
        platforms.append(f"linux_{machine}")
        interpreter = f"cp{major}{minor}"
        abi = interpreter
        if major == 2:
            abi += "mu"  # conda's Python 2 has four-byte characters, which the "u" stands for.
        elif python < (3, 8):
            abi += "m"
        elif self.free_threaded and self.has_two_abis:
            abi += "t"
        supported = tags.cpython_tags(python, [abi], platforms)
        return tag_priorities([*supported, *tags.compatible_tags(python, interpreter, platforms)])

    def meets(self, marker: str, extra: str = "") -> bool:
        """Return whether an environment marker is true in the image. An empty marker always is."""
        return not marker or Marker(marker).evaluate(
            {
                "extra": extra,
                **dict.fromkeys(("python_full_version", "implementation_version"), self.python),
                **dict.fromkeys(("platform_release", "platform_version"), ""),
                "python_version": ".".join(self.python.split(".")[:2]),
                "implementation_name": "cpython",
                "platform_python_implementation": "CPython",
                "os_name": "posix",
                "sys_platform": "linux",
                "platform_system": "Linux",
                "platform_machine": self.platform.machine,
                **(_PYTHON_2_MARKERS if self.python.startswith("2.") else {}),
            }
        )


def tag_priorities(supported: Sequence[tags.Tag]) -> TagPriorities:
    """Return each tag's priority, which is its first position in `supported`."""
    return {tag: priority for priority, tag in reversed(list(enumerate(supported)))}


def file_priority(filename: str, order: TagPriorities) -> int | None:
    """Return a file's priority, or None if it cannot be installed.

    Lower is better, and an sdist comes after every wheel.
    """
    if not filename.endswith(".whl"):
        return 10**6 if filename.endswith(_SDIST_SUFFIXES) else None
    wheel_tags = _tags("-".join(filename.removesuffix(".whl").split("-")[-3:]))
    if order.keys().isdisjoint(wheel_tags):
        return None
    try:
        parse_wheel_filename(filename)
    except InvalidWheelFilename:
        return None
    return min(order[tag] for tag in wheel_tags if tag in order)


@cache
def _tags(text: str) -> frozenset[tags.Tag]:
    """Parse a wheel's tags. This is cached because a project's thousands of wheels share a few dozen."""
    try:
        return tags.parse_tag(text)
    except ValueError:
        return frozenset()
