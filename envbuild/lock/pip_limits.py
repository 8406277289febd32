"""What components tell pip's resolver beyond their specs: their limits, and the wheels that they bring."""

from collections.abc import Collection, Iterator, Mapping
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion

from envbuild.base.parsing.text import located, place_of
from envbuild.base.progress import say
from envbuild.errors import MatrixError, Problem
from envbuild.plan.model import Environment
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.spec import PipRequirement, parse_pip
from envbuild.sources.pypi.target import TargetPython
from envbuild.sources.url import URL


def limits(environment: Environment, target: TargetPython) -> tuple[str, ...]:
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
        elif not contains(limit.specifier, installed[limit.name]):
            say(
                f"warning: {place_of(spec)} asks for {spec}, but conda or the base image installs "
                f"{limit.name} {installed[limit.name]}. To keep the limit, list {spec} under 'conda'."
            )


def wheels(environment: Environment) -> tuple[tuple[str, str], ...]:
    """Return the name and version of each wheel that a component installs from an address.

    pip's resolver counts them as installed, so that a package that needs one does not get a second copy.
    Raises MatrixError if the matrix asks for another version of one.
    """
    found = []
    for layer in environment.layers:
        for one in layer.settings.inputs.values():
            if one.install and (wheel := _wheel_at(one.specs().get(URL, ""))):
                found.append(wheel)
                name, version = wheel
                for spec, line in _own_lines(environment):
                    if line.name == name and not line.marker and not contains(line.specifier, version):
                        cause = f"this asks for {line}, but {layer.place} installs {name} {version}"
                        raise MatrixError(
                            [Problem(place_of(spec), cause, "Change or remove one of the two.")]
                        )
    return tuple(found)


def _wheel_at(url: str) -> tuple[str, str] | None:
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
    is_beyond = any(not contains(limit.specifier, version) for version in lowest)
    return line.name == limit.name and (line.is_direct or is_beyond)


def contains(specifier: str, version: str) -> bool:
    try:
        return SpecifierSet(specifier).contains(version, prereleases=True)
    except InvalidVersion:
        return False
