"""Propose the edits that a lock calls for before anything is built."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envbuild.project.draft import Draft
from envbuild.project.knowledge import is_among, knowledge
from envbuild.project.releases import target_for, wheels
from envbuild.project.rules import limited, matching_rules
from envbuild.revive.attempt import python_of, python_packages
from envbuild.revive.bench import Locking
from envbuild.revive.packages import Packages, entry_for, line_for, with_pip, without
from envbuild.sources.pypi import PYPI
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


def precautions(locking: Locking, packages: Packages) -> Iterator[Precaution]:
    draft, environment, locked = locking.draft, locking.environment, locking.locked
    assert environment and locked
    versions = python_packages(locked)
    for match in matching_rules(versions, python_of(locked), packages.code):
        rule, line, why = match.rule, line_for(environment, match.package), match.why
        if rule.keep and not match.is_kept_by(versions[match.package]):
            yield Precaution(why, with_pip(draft, environment, limited(line, rule.keep), why), True)
        if rule.instead and (entry := entry_for(environment, match.package)):
            other = PipRequirement(rule.instead, specifier=f"=={versions[match.package]}")
            yield Precaution(why, with_pip(without(draft, entry, why), environment, other, why), True)
        if edited := within_limit(locking, rule.limit, why):
            yield Precaution(
                why, edited, otherwise=f"{why} But {rule.limit} does not fit the other packages."
            )
        if (edited := draft.with_remedy(rule, why)) != draft:
            yield Precaution(f"{why} Its needs.", edited, otherwise=f"{why} But no source here has that.")
    for name, file in locked.section(PYPI.name).installed().items():
        is_slow = (
            is_among(name, knowledge().slow_builds) and not file.filename.endswith(".whl") and not file.url
        )
        if is_slow and (version := nearest_wheel(locking, name, packages)):
            why = f"{name} {file.version} takes long to compile, unlike this release's wheel."
            line = replace(line_for(environment, name), specifier=f"=={version}")
            yield Precaution(why, with_pip(draft, environment, line, why))


def within_limit(locking: Locking, limit: str, why: str) -> Draft | None:
    """Return the draft with a limit on a package, or None if the package is absent or within it already."""
    assert locking.locked
    line = parse_pip(limit) if limit else None
    version = line and python_packages(locking.locked).get(line.name)
    if not line or not version or SpecifierSet(line.specifier).contains(version, True):
        return None
    return with_pip(
        locking.draft,
        locking.environment,
        limited(line_for(locking.environment, line.name), line.specifier),
        why,
    )


def nearest_wheel(locking: Locking, package: str, packages: Packages) -> Version | None:
    """Return the nearest release that has a wheel. An older one wins if the entry allows it."""
    assert locking.environment and locking.locked
    current = python_packages(locking.locked).get(package)
    if not (current and (python := python_of(locking.locked))):
        return None
    target, files = target_for(python, locking.environment.as_of), packages.files(package)
    line = line_for(locking.environment, package)
    if allowed := [one.version for one in wheels(line, files, target) if one.version < Version(current)]:
        return allowed[-1]
    found = [one.version for one in wheels(PipRequirement(package), files, target)]
    return next((one for one in found if one > Version(current)), found[-1] if found else None)
