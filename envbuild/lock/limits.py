"""Compare locked packages with their components' `pip_limits` and `conda_limits`.

An entry lists the limits that were known when it was resolved. Its packages meet those, unless others rule
one out. So only a limit that is not on that list can put the entry out of date.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from envbuild import __version__
from envbuild.base import paths
from envbuild.base.parsing.text import place_of
from envbuild.lock import pip_limits
from envbuild.lock.model import Locked
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import package_name
from envbuild.sources.model import Request, Section
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import parse_pip


def names(request: Request) -> dict[str, str]:
    """Return a request's limits, by the names under which an entry lists them."""
    if isinstance(request, CondaRequest):
        return {f"conda {limit}": limit for limit in request.limits}
    if isinstance(request, PypiRequest):
        return {f"pip {limit}": limit for limit in request.limits}
    return {}


def broken(request: Request, section: Section, known: Collection[str] = ()) -> list[str]:
    """Return the request's limits that the section breaks, except those that are `known`."""
    new = (limit for name, limit in names(request).items() if name not in known)
    return [limit for limit in new if _is_broken(limit, request, section)]


def why_stale(request: Request, section: Section, locked: Locked) -> str | None:
    """Describe the first new limit that one of the entry's sections breaks, or return None."""
    for limit in broken(request, section, [*locked.limits, *_excused(request, section, locked)]):
        return f"{place_of(limit)} asks for {limit}, which its packages break"
    return None


def _excused(request: Request, section: Section, locked: Locked) -> Iterator[str]:
    """Yield the limits that must not count, since upgrading envbuild outdates no lock."""
    for name, limit in names(request).items() if locked.made_by != __version__ else ():
        is_shipped = Path(place_of(limit).file).is_relative_to(paths.MATRICES)
        if is_shipped or (locked.is_before_0_3 and _may_have_given_way(limit, request, section)):
            yield name


def _may_have_given_way(limit: str, request: Request, section: Section) -> bool:
    """Return whether a limit is on a Python package that conda installs, or on one that it is asked for."""
    if isinstance(request, PypiRequest):
        return parse_pip(limit).name not in section.installed()
    name = package_name(limit)
    asked = {package_name(spec) for specs in request.specs.values() for spec in specs}
    return name in asked or any(file.name == name and file.provides for file in section.files())


def _is_broken(limit: str, request: Request, section: Section) -> bool:
    if isinstance(request, CondaRequest):
        return replace(request, limits=(limit,)).is_exceeded_by(section)
    assert isinstance(request, PypiRequest)
    versions = dict(request.installed) | {name: file.version for name, file in section.installed().items()}
    line = parse_pip(limit)
    return line.name in versions and not pip_limits.contains(line.specifier, versions[line.name])
