"""Find the release of a package, nearest to the locked one, with which a fault is gone."""

import datetime
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from packaging.version import Version

from envbuild.features.revive.attempt import Attempt, Fault, python_of, python_packages
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.entries import line_for, with_pip
from envbuild.features.revive.guess.releases import target_for, wheels
from envbuild.features.revive.packages import Packages
from envbuild.sources.pypi.listing import Candidate
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import file_priority

# How many release series away from the locked version to look. The steps double, and each costs a build.
_STEPS = (0, 1, 3, 7)
_STEPS_PAST_THE_DATE = (0, 2)
# Reading a wheel costs only its download.
_STEPS_BY_READING = (0, 1, 3, 7, 15, 31)

Try = Callable[[Draft, str], Attempt]
"""Tries a draft, without changing its entry for the named package."""


@dataclass(frozen=True)
class _Release:
    version: Version
    day: datetime.date | None
    file: Candidate = field(compare=False)


def search(
    before: Attempt, fault: Fault, package: str, missing: str, packages: Packages, attempt: Try
) -> Iterator[Attempt]:
    """Yield, for each direction in which there is one, the attempt with the nearest release that works.

    `missing` is the dotted name that the package lacks, if that is the fault.
    """
    environment, locked = before.environment, before.locked
    assert environment and locked
    line, current = line_for(environment, package), python_packages(locked).get(package)
    if line.is_direct or not current or not python_of(locked):
        return
    as_of = environment.as_of

    def is_late(release: _Release) -> bool:
        return bool(as_of and release.day and release.day > as_of)

    @cache
    def tried(release: _Release) -> Attempt:
        why = f"With {package} {current}, {fault.evidence}. This is the nearest release that works."
        draft = with_pip(
            before.draft, environment, replace(line, specifier=f"=={release.version}", marker=""), why
        )
        if release.day and is_late(release):
            why = f"The code needs {package} {release.version}, which came out then."
            draft = draft.dated(release.day, environment.conda_as_of, why)
        return attempt(draft, package)

    def persists(release: _Release) -> bool:
        """Return whether the name is still missing, or now fails in another way inside the package."""
        result = tried(release)
        failures = (one.failure for one in result.faults if one.subject == fault.subject and one.failure)
        raising = {result.owners.get(top) for one in failures for top in one.through[-1:]}
        return fault.persists_in(result) or package in raising

    releases = _releases(package, python_of(locked), packages)
    in_time, locked_version = [one for one in releases if not is_late(one)], Version(current)
    older = _by_series([one for one in in_time if one.version < locked_version], current)[::-1]
    newer = _by_series([one for one in in_time if one.version > locked_version], current)
    late = _by_series([one for one in releases if one.version > locked_version and is_late(one)], current)
    # A pin that lags behind the code is likelier than code that lags behind its own pin.
    directions = [(newer, _STEPS), (older, _STEPS)] if line.specifier else [(older, _STEPS), (newer, _STEPS)]
    for candidates, steps in [*directions, (late, _STEPS_PAST_THE_DATE)]:
        if missing:
            first = _nearest(
                candidates, _STEPS_BY_READING, lambda one: packages.lacks(package, one.file, missing)
            )
            candidates = candidates[candidates.index(first) :] if first else []
        if found := _nearest(candidates, steps, persists):
            yield tried(found)


def _nearest(
    releases: Sequence[_Release], steps: Sequence[int], persists: Callable[[_Release], bool]
) -> _Release | None:
    """Return the first release without the fault, by doubling the step and then bisecting."""
    if not releases:
        return None
    low = -1
    for high in dict.fromkeys(min(step, len(releases) - 1) for step in steps):
        if not persists(releases[high]):
            return releases[bisect_left(releases, True, low + 1, high, key=lambda one: not persists(one))]
        low = high
    return None


def _releases(package: str, python: str, packages: Packages) -> list[_Release]:
    """Return the final releases that the Python can install. Where some need no compiling, only those."""
    target = target_for(python, None)
    files = [one for one in packages.files(package) if not one.file.is_yanked]
    usable = wheels(PipRequirement(package), files, target)
    if all(one.file.filename.endswith("-any.whl") for one in files if one.file.package_type == "wheel"):
        sdists = (one for one in files if one.file.package_type == "sdist" and not one.version.is_prerelease)
        usable += [
            one for one in sdists if file_priority(one.file.filename, target.tag_priorities) is not None
        ]
    # The last file of each version wins: a wheel before an sdist, and then the first to come out.
    usable.sort(key=lambda one: (one.file.package_type != "wheel", str(one.uploaded)), reverse=True)
    chosen = {one.version: _Release(one.version, one.uploaded and one.uploaded.date(), one) for one in usable}
    return [chosen[version] for version in sorted(chosen)]


def _by_series(releases: list[_Release], current: str) -> list[_Release]:
    """Return the last release of each other MAJOR.MINOR, or every release if there is no other series."""
    last = {one.version.release[:2]: one for one in releases}
    last.pop(Version(current).release[:2], None)
    return list(last.values()) or releases
