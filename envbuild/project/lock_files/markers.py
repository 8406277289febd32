"""Reduce a lock for many platforms to the image's platform, where only the version of Python still varies."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cache
from itertools import groupby
from typing import TypeVar

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from envbuild.base.logs import shorten
from envbuild.base.parsing.text import located
from envbuild.base.platforms import Platform
from envbuild.errors import Place
from envbuild.project import pythons
from envbuild.project.lock_files.source import Source

_Key = TypeVar("_Key", bound=Hashable)
_TRUE, _FALSE = 'os_name == "posix"', 'os_name != "posix"'
_EXTRA = re.compile(r"""\bextra\s*(==|!=)\s*["']([^"']*)["']""")
_MEMBER = re.compile(r"""["']([^"']*)["']\s+(not\s+)?in\s+(?:extras|dependency_groups)\b""")
_MENTIONS_PYTHON = re.compile(r"(?m)^.*(?:python_full_version|python(?:-versions)? ?=).*")


def with_extras(marker: str, extras: Collection[str] | None) -> str:
    """Return a marker with its tests of extras and groups decided. With None, they all pass."""

    def decide(name: str, wanted: bool) -> str:
        return _TRUE if extras is None or (canonicalize_name(name) in extras) == wanted else _FALSE

    marker = _EXTRA.sub(lambda found: decide(found[2], found[1] == "=="), marker)
    return _MEMBER.sub(lambda found: decide(found[1], not found[2]), marker)


@cache
def _holds(marker: str, python: str, platform: Platform, extras: frozenset[str] | None) -> bool:
    return pythons.target(python, platform).meets(with_extras(marker, extras))


class Pythons:
    """The versions of Python in a lock's range at which any of its markers can change."""

    def __init__(self, source: Source, bounds: str, place: Place) -> None:
        self._source = source
        try:
            allowed = SpecifierSet(re.sub(r"([<>]=?\s*[\d.]*\d)\.\*", r"\1", bounds))
        except ValueError as error:
            raise source.error(place, f"{shorten(bounds)!r} is not a range of Python versions") from error
        self.bounds = located(str(allowed), place)
        mentions = "\n".join([bounds, *_MENTIONS_PYTHON.findall(source.text)])
        patches = {(minor, 0) for minor in pythons.MINORS}
        patches |= {(minor, int(n)) for minor, n in re.findall(r"\b([23]\.\d\d?)\.(\d\d?)\b", mentions)}
        points = {f"{minor}.{n + step}" for minor, n in patches if minor in pythons.MINORS for step in (0, 1)}
        self._versions = sorted(list(allowed.filter(points)) or points, key=Version)

    def holds(self, marker: str | None, python: str, extras: Iterable[str] | None = ()) -> bool:
        """Return whether a marker is true in the image, with these extras and groups."""
        if not marker:
            return True
        try:
            return _holds(
                marker, python, self._source.platform, None if extras is None else frozenset(extras)
            )
        except (ValueError, KeyError, RecursionError) as error:
            written = self._source.place_of(marker.replace('"', '\\"'))
            raise self._source.error(written, f"the marker {shorten(marker)!r} cannot be read") from error

    def ever_holds(self, marker: str, extras: Iterable[str] | None) -> bool:
        return any(self.holds(marker, python, extras) for python in self._versions)

    def restrict(self, environments: Collection[str], place: Place) -> None:
        """Keep the versions for which one of the markers that the lock was made for is true."""
        if not environments:
            return
        versions = [one for one in self._versions if any(self.holds(marker, one) for marker in environments)]
        if not versions:
            way_out = f"Lock it again, with {self._source.platform.machine} Linux among its environments."
            cause = f"the lock is not for Linux on {self._source.platform.title}"
            raise self._source.error(place, cause, way_out)
        ends = [operator + version for operator, version in self._ends(versions)]
        self.bounds = located(str(SpecifierSet(",".join([self.bounds, *ends]))), self.bounds.place)
        self._versions = versions

    def markers(self, needed: Callable[[str], Iterable[_Key]]) -> dict[_Key, str]:
        """Return whatever is needed under some version, each with the marker for those versions."""
        versions: dict[_Key, set[str]] = defaultdict(set)
        for version in self._versions:
            for key in needed(version):
                versions[key].add(version)
        return {key: self._marker(found) for key, found in versions.items()}

    def _marker(self, versions: set[str]) -> str:
        runs = [list(run) for inside, run in groupby(self._versions, versions.__contains__) if inside]
        return " or ".join(
            " and ".join(f'python_full_version {operator} "{end}"' for operator, end in self._ends(run))
            for run in runs
        )

    def _ends(self, run: list[str]) -> list[tuple[str, str]]:
        """Return the bounds of consecutive versions. An end that is also the lock's is left open."""
        ends = []
        if run[0] != self._versions[0]:
            ends.append((">=", run[0]))
        if run[-1] != self._versions[-1]:
            ends.append(("<", self._versions[self._versions.index(run[-1]) + 1]))
        return ends
