"""Propose the edits that a lock calls for before anything is built."""

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envbuild.features.revive.attempt import Attempt, python_of, python_packages
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.entries import entry_for, holding_versions, line_for, with_pip, without
from envbuild.features.revive.guess.releases import target_for, wheels
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.rules import limited, matching_rules
from envbuild.features.revive.tables import is_among, tables
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.listing import Candidate
from envbuild.sources.pypi.spec import PipRequirement, parse_pip


@dataclass(frozen=True)
class Precaution:
    """An edit that avoids a known fault."""

    name: str
    """What it is about. Each is tried only once for a draft."""
    draft: Draft
    is_essential: bool = False
    """Whether other entries may be changed to make it lock."""
    otherwise: str = ""
    """The warning to leave in the matrix if it does not lock."""


def precautions(attempt: Attempt, packages: Packages) -> Iterator[Precaution]:
    draft, environment, locked = attempt.draft, attempt.environment, attempt.locked
    assert environment and locked
    versions = python_packages(locked)
    for match in matching_rules(versions, python_of(locked), packages.code):
        rule, line, why = match.rule, line_for(environment, match.package), match.why
        if rule.keep and not match.is_within_keep(versions[match.package]):
            yield Precaution(why, with_pip(draft, environment, limited(line, rule.keep), why), True)
        if rule.instead and (entry := entry_for(environment, match.package)):
            other = PipRequirement(rule.instead, specifier=f"=={versions[match.package]}")
            yield Precaution(why, with_pip(without(draft, entry, why), environment, other, why), True)
        if edited := within_limit(attempt, rule.limit, why):
            yield Precaution(
                why, edited, otherwise=f"{why} But {rule.limit} does not fit the other packages."
            )
        if (edited := draft.with_remedy(rule, why)) != draft:
            yield Precaution(f"{why} Its needs.", edited, otherwise=f"{why} But no source here has that.")
    for name, file in locked.section(PYPI.name).installed().items():
        is_slow = is_among(name, tables().slow_builds) and not file.filename.endswith(".whl") and not file.url
        why = f"{name} {file.version} takes long to compile."
        if is_slow and (edited := with_nearest_wheel(attempt, name, packages, why)):
            yield Precaution(why, edited)


def within_limit(attempt: Attempt, limit: str, why: str) -> Draft | None:
    """Return the draft with a limit on a package, or None if the package is absent or within it already."""
    assert attempt.locked
    if not limit:
        return None
    line = parse_pip(limit)
    version = python_packages(attempt.locked).get(line.name)
    if not version or SpecifierSet(line.specifier).contains(version, True):
        return None
    return with_pip(
        attempt.draft,
        attempt.environment,
        limited(line_for(attempt.environment, line.name), line.specifier),
        why,
    )


def with_nearest_wheel(attempt: Attempt, package: str, packages: Packages, why: str) -> Draft | None:
    """Return the draft with the nearest release of a package that has a wheel, if there is one."""
    environment, locked = attempt.environment, attempt.locked
    assert environment and locked
    if not (wheel := _nearest_wheel(environment, locked, package, packages)):
        return None
    line = PipRequirement(package, line_for(environment, package).extras, f"=={wheel.version}")
    draft = with_pip(attempt.draft, environment, line, f"{why} This is the nearest release with a wheel.")
    if not (environment.as_of and wheel.uploaded and wheel.uploaded.date() > environment.as_of):
        return draft
    draft = holding_versions(draft, environment, locked, [package])
    return draft.dated(wheel.uploaded.date(), environment.conda_as_of, f"The wheel of {line} came out then.")


def _nearest_wheel(
    environment: Environment, locked: Locked, package: str, packages: Packages
) -> Candidate | None:
    """Prefer an older release that the entry allows, then the same one, and then the next that has a wheel.

    Linux wheels began in 2016, when many earlier releases were given theirs. So the date may have to move.
    """
    current, python = python_packages(locked).get(package), python_of(locked)
    if not (current and python):
        return None
    files, line = packages.files(package), line_for(environment, package)
    in_time = wheels(line, files, target_for(python, environment.as_of))
    if older := [one for one in in_time if one.version < Version(current)]:
        return older[-1]
    found = wheels(PipRequirement(package), files, target_for(python, None))
    later = (one for one in found if one.version >= Version(current))
    return min(later, key=lambda one: (one.version, str(one.uploaded)), default=found[-1] if found else None)
