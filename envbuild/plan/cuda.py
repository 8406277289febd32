"""Recognise CUDA among packages, and look up what each release needs of the host."""

import re
from collections.abc import Iterable
from functools import cache

from envbuild.base import paths
from envbuild.base.parsing.fields import Line, Many, Model, Name
from envbuild.base.parsing.validate import read_strictly
from envbuild.matrix.host import Capabilities, Dotted, Gpu
from envbuild.plan import version_ranges


class _Release(Model):
    when: Line
    driver: Dotted
    capability: Capabilities


class _Limits(Model):
    packages: dict[Name, Many[Line]]
    releases: Many[_Release]


@cache
def _limits() -> _Limits:
    return read_strictly(_Limits, paths.MATRICES / "components/limits/cuda.yaml")


def versions_among(packages: Iterable[tuple[str, str, str]]) -> tuple[str, ...]:
    """Return each CUDA, such as 12.4 or just 12, that the packages bring.

    A package is its source's name, its own normalised name, and its version.
    """
    versions = set()
    for source, name, version in packages:
        for pattern in _limits().packages.get(source, ()):
            if found := re.fullmatch(pattern, f"{name}=={version}"):
                versions.add(".".join(found.groups()))
    majors_of_exact = {one.partition(".")[0] for one in versions if "." in one}
    return tuple(sorted(versions - majors_of_exact, key=version_ranges.sort_key))


def needs_of(version: str) -> Gpu | None:
    """Return what a CUDA needs, or None for one that is not listed."""
    rows = [one for one in _limits().releases if version_ranges.overlaps(version, [one.when])]
    if not rows:
        return None
    lowest, highest = rows[0].capability.partition("..")[0], rows[-1].capability.partition("..")[2]
    return Gpu().model_copy(update={"driver": rows[0].driver, "capability": f"{lowest}..{highest}"})
