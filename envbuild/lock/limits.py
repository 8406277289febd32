"""What components tell the resolvers beyond their specs: their limits, and the wheels that they bring.

An entry lists the `pip_limits` and `conda_limits` that were known when it was resolved. Its packages meet
those, unless others rule one out. So only a limit that is not on that list can put the entry out of date.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from envbuild.base.diagnostics import warn
from envbuild.base.parsing.text import located, place_of
from envbuild.errors import MatrixError, Problem
from envbuild.plan.model import Environment, Layer
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.model import Request, Section
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import PipRequirement, parse_pip
from envbuild.sources.pypi.target import TargetPython
from envbuild.sources.url import URL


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


def _is_broken(limit: str, request: Request, section: Section) -> bool:
    if isinstance(request, CondaRequest):
        return replace(request, limits=(limit,)).is_exceeded_by(section)
    assert isinstance(request, PypiRequest)
    versions = dict(request.installed) | {name: file.version for name, file in section.installed().items()}
    line = parse_pip(limit)
    return line.name in versions and not _contains(line.specifier, versions[line.name])


def for_pip(environment: Environment, target: TargetPython) -> tuple[str, ...]:
    """Return the components' `pip_limits`, except those that the matrix overrules with a line of its own."""
    specs = [spec for layer in environment.layers for spec in layer.settings.pip_limits]
    own = [line for _, line in _own_lines(environment) if target.meets(line.marker)] if specs else []
    return tuple(spec for spec in specs if not any(_overrules(line, parse_pip(spec)) for line in own))


def for_conda(environment: Environment) -> tuple[str, ...]:
    """Return the `pip_limits` as bounds on conda's copies of those packages, which pip cannot change.

    Markers are not known until conda has chosen a Python, so a limit that has one is left out.
    """
    specs = [spec for layer in environment.layers for spec in layer.settings.pip_limits]
    own = [line for _, line in _own_lines(environment)] if specs else []
    bounds = []
    for spec in specs:
        limit = parse_pip(spec)
        is_plain = limit.specifier and not limit.marker and "===" not in limit.specifier
        if is_plain and not any(_overrules(line, limit) for line in own):
            bounds.append(located(limit.name + limit.specifier, place_of(spec)))
    return tuple(bounds)


def applicable(specs: Collection[str], installed: Mapping[str, str]) -> Iterator[str]:
    """Yield the limits on packages that pip chooses, and warn of each other one that is exceeded."""
    for spec in specs:
        limit = parse_pip(spec)
        if limit.name not in installed:
            yield spec
        elif not _contains(limit.specifier, installed[limit.name]):
            warn(
                "limit-exceeded",
                f"{place_of(spec)} asks for {spec}, but conda or the base image installs "
                f"{limit.name} {installed[limit.name]}. To keep the limit, list {spec} under 'conda'.",
            )


def wheels(environment: Environment) -> tuple[tuple[str, str], ...]:
    """Return the name and version of each wheel that a component installs from an address.

    pip's resolver counts them as installed, so that a package that needs one does not get a second copy.
    Raises MatrixError if the matrix asks for another version of one.
    """
    found = []
    for layer in environment.layers:
        for one in layer.settings.inputs.values():
            if one.install and (wheel := wheel_at(one.specs().get(URL, ""))):
                _refuse_other_version(environment, layer, *wheel)
                found.append(wheel)
    return tuple(found)


def _refuse_other_version(environment: Environment, layer: Layer, name: str, version: str) -> None:
    for spec, line in _own_lines(environment):
        if line.name == name and not line.marker and not _contains(line.specifier, version):
            cause = f"this asks for {line}, but {layer.place} installs {name} {version}"
            raise MatrixError([Problem(place_of(spec), cause, "Change or remove one of the two.")])


def wheel_at(url: str) -> tuple[str, str] | None:
    """Return the name and version of the wheel that an address ends in, if it does."""
    try:
        name, version, *_ = parse_wheel_filename(unquote(urlsplit(url).path).rpartition("/")[2])
    except InvalidWheelFilename:
        return None
    return name, str(version)


def _own_lines(environment: Environment) -> list[tuple[str, PipRequirement]]:
    """Return the requirements, constraints and overrides that the matrix and its dependency files give."""
    options = environment.repositories.pip
    specs = [spec for layer in environment.layers if not layer.version for spec in layer.settings.specs(PYPI)]
    return [(spec, parse_pip(spec)) for spec in (*specs, *options.constraints, *options.overrides)]


def _overrules(line: PipRequirement, limit: PipRequirement) -> bool:
    """Return whether a requirement gives the limited package by address, or starts beyond the limit."""
    lowest = [
        bound.version.removesuffix(".*")
        for bound in SpecifierSet(line.specifier)
        if bound.operator in ("==", "===", "~=", ">=", ">")
    ]
    is_beyond = any(not _contains(limit.specifier, version) for version in lowest)
    return line.name == limit.name and (line.is_direct or is_beyond)


def _contains(specifier: str, version: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except InvalidVersion:
        return False
