"""Choose among the rows of a component's table of releases."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from envbuild.base.platforms import Platform
from envbuild.matrix.component import Component, Rule
from envbuild.matrix.releases import Release
from envbuild.plan import version_ranges
from envbuild.sources.pypi import PYPI

WHEEL = "wheel"
"""The name of the input that holds a release's wheel."""


def on_platform(component: Component, platform: Platform) -> list[Release]:
    """Return the component's releases for a platform, oldest first."""
    rows = component.releases.rows if component.releases else ()
    return sorted(
        (row for row in rows if row.platform == platform),
        key=lambda row: version_ranges.sort_key(row.version),
    )


def covers(component: Component, version: str) -> bool:
    """Return whether the table decides on a version.

    It leaves two kinds to the package's index: one newer than all of its rows, and an unlisted pre-release.
    """
    rows = component.releases.rows if component.releases else ()
    if re.search(r"\d(a|b|rc)\d+$", version):
        return any(row.version == version for row in rows)
    return any(version_ranges.overlaps(version, [f"..{row.version}"]) for row in rows)


def is_from_elsewhere(component: Component, version: str, routed: Iterable[str]) -> bool:
    """Return whether the package comes from the matrix's own index, which the table does not describe.

    That is so if an index's `packages` match it, or the version names a build, as 2.1.2+cu118 does.
    """
    package = component.package
    if not package or package.source is not PYPI:
        return False
    return "+" in version or any(fnmatchcase(PYPI.normalise(package.name), pattern) for pattern in routed)


def suiting(rows: Iterable[Release], ranges: Mapping[str, Sequence[str]]) -> list[Release]:
    """Return the rows that work with some version in the ranges of each of the other components."""
    return [
        row
        for row in rows
        if all(
            any(version_ranges.overlaps(version, ranges[name]) for version in versions)
            for name, versions in row.needs.items()
            if name in ranges
        )
    ]


def leaving_open(rows: list[Release], undecided: Collection[str]) -> list[Release]:
    """Return the rows without their needs on components whose version is not known until they are locked.

    That is possible only for the rows of the main package, whose resolver then chooses among the wheels.
    """
    of_package = [row for row in rows if not row.url]
    if not of_package or not rows[0].needs.keys() & undecided:
        return rows
    return [
        replace(row, needs={name: versions for name, versions in row.needs.items() if name not in undecided})
        for row in of_package
    ]


def rules_for(rows: Sequence[Release], requires: Mapping[str, Rule]) -> dict[str, Rule]:
    """Return a component's rules, narrowed to the versions that the rows work with."""
    narrowed = dict(requires)
    for name in rows[0].needs:
        rule = requires.get(name, Rule())
        versions = (version for row in rows for version in row.needs[name])
        allow = version_ranges.joined(one for one in versions if version_ranges.overlaps(one, rule.allow))
        use = rule.use if rule.use and version_ranges.within(rule.use, allow) else None
        narrowed[name] = rule.model_copy(update={"allow": allow, "use": use})
    return narrowed


def with_wheel(component: Component, row: Release) -> Component:
    """Return the component with a row's wheel and its requirements in place of the main package."""
    assert component.releases
    requirements = component.releases.requirements
    pip = [spec for spec, ranges in requirements.items() if version_ranges.within(row.version, ranges)]
    return component.model_copy(
        update={
            "package": None,
            "inputs": component.inputs | {WHEEL: row.wheel()},
            "pip": (*component.specs(PYPI), *pip),
        }
    )


def listed(rows: Iterable[Release]) -> str:
    """Return the rows' versions in words, without release candidates and the like."""
    versions = dict.fromkeys(row.version for row in rows)
    return ", ".join([one for one in versions if one.replace(".", "").isdigit()] or versions)


def needs_in_words(row: Release) -> str:
    """Return what a row needs, such as "python 3.7 or 3.9 with cuda 11.1"."""
    return " with ".join(
        f"{name} {version_ranges.describe(version_ranges.joined(versions))}"
        for name, versions in row.needs.items()
    )
