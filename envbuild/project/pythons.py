"""Work out, without the network, which versions of Python a range and a lock's files allow."""

import datetime
import re
from collections.abc import Sequence
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envbuild.base.platforms import Platform
from envbuild.project.requirements_file import RequirementLine
from envbuild.sources.pypi.target import TargetPython, file_priority

RELEASED = ("2.7", *(f"3.{minor}" for minor in range(5, 15)))
"""The series that envbuild proposes."""
MINORS = ("2.7", *(f"3.{minor}" for minor in range(5, 21)))
"""The series that are considered. Later ones than have been released are chosen only if nothing else fits."""
_PATCHES = range(31)
_GLIBC = "2.36"


@cache
def target(python: str, platform: Platform) -> TargetPython:
    """Return the image's platform with a version of Python, for evaluating markers and wheel tags."""
    return TargetPython(python, _GLIBC, None, platform)


def ever_applies(marker: str, platform: Platform) -> bool:
    """Return whether a marker is true in the image under some version of Python."""
    # Python 2 calls the platform linux2, which does not make `sys_platform != "linux"` a marker for it.
    minors = MINORS if re.search("python|linux2", marker) else MINORS[-1:]
    return any(
        target(f"{minor}.{patch}", platform).meets(marker) for minor in minors for patch in (0, _PATCHES[-1])
    )


def ever_installable(filename: str, platform: Platform) -> bool:
    """Return whether a file may be for the image's platform. An unknown name, which is empty, may be."""
    platforms = filename.removesuffix(".whl").rpartition("-")[2].split(".")
    pattern = rf"any|(many)?linux\w*_{platform.machine}"
    return not filename.endswith(".whl") or any(re.fullmatch(pattern, one) for one in platforms)


def may_allow(bounds: SpecifierSet, version: str) -> bool:
    """Return whether the bounds allow some release of a version, which may be partial."""
    try:
        return any(map(bounds.contains, _releases(version)))
    except InvalidVersion:
        return True


def allows_all(bounds: SpecifierSet, version: str) -> bool:
    """Return whether the bounds allow every release of a version, which may be partial."""
    return all(map(bounds.contains, _releases(version)))


@cache
def _releases(version: str) -> list[Version]:
    parts = len(Version(version).release)
    series = [one for one in MINORS if one.startswith(version)] if parts == 1 else [version]
    return [Version(version)] if parts > 2 else [Version(f"{one}.{n}") for one in series for n in _PATCHES]


def usual_on(day: datetime.date, newest: str) -> str:
    """Return the series that had been out for a year on `day`, but none later than `newest`."""
    # Since 3.8 (2019), there has been a release each October.
    minor = max(day.year - 2012 - (day.month < 11), 6 if day.year < 2020 else 7)
    return min(f"3.{minor}", newest, key=Version)


def ranked(
    bounds: SpecifierSet, requirements: Sequence[RequirementLine], usual: str, platform: Platform
) -> list[str]:
    """Return the versions that the bounds allow, best first.

    The best has a locked file for the most packages, then a wheel for the most, and then is near `usual`.
    """
    for one in bounds:
        if one.operator in ("==", "===") and one.version.count(".") == 2 and "*" not in one.version:
            return [one.version] if bounds.contains(one.version) else []
    listed = [one for one in requirements if any(file.filename.endswith(".whl") for file in one.files)]
    newest = target(f"{MINORS[-1]}.0", platform)
    unnamed = (one.line.marker for one in requirements if one.files and not one.files[0].filename)
    lower_bounds = [marker for marker in unnamed if newest.meets(marker)]

    def cost(minor: str) -> tuple[int, ...]:
        python = target(str(max(bounds.filter(_releases(minor)))), platform)
        usable = [_usable_files(one, python) for one in listed if python.meets(one.line.marker)]
        to_build = sum(not any(name.endswith(".whl") for name in names) for names in usable)
        # Pipenv locks the Pythons that a package supports as its marker, so an older one would leave it out.
        too_old = sum(not python.meets(marker) for marker in lower_bounds)
        distance = Version(minor).minor - Version(usual).minor
        return too_old + usable.count([]), minor == MINORS[0], to_build, abs(distance), distance

    return sorted((minor for minor in MINORS if may_allow(bounds, minor)), key=cost)


def _usable_files(requirement: RequirementLine, python: TargetPython) -> list[str]:
    names = (file.filename for file in requirement.files)
    return [name for name in names if file_priority(name, python.tag_priorities) is not None]
