"""Tell envbuild's own conda packages from the user's.

Every Python comes with pip, setuptools and wheel. These tools, and the packages that only they need, give way
to whatever the user asked for.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envbuild.sources.conda.spec import Package, dependencies, package_name, targets
from envbuild.sources.layering import reachable
from envbuild.sources.model import Section
from envbuild.sources.pypi.request import Tool

TOOLS = ("setuptools", "wheel", "pip")
"""Each comes after those that it may depend on."""


def users_packages(packages: Mapping[str, Package], specs: Iterable[str], tools: Collection[str]) -> set[str]:
    """Return the packages that the user's specs name, and all that these need other than through a tool."""
    found = reachable(targets(specs), partial(dependencies, packages), avoiding=tools)
    return found & packages.keys()


def replaceable(section: Section, tools: Collection[str], layer: str) -> Iterator[Tool]:
    """Yield each distribution in a conda section that pip may install another version of."""
    files = section.restored().installed()
    specs = [spec for specs in section.request.specs.values() for spec in specs]
    users = users_packages(files, specs, tools)
    relations = [spec for user in users for spec in (*files[user].depends, *files[user].conflicts)]
    for name, file in files.items():
        if name in users or len(file.provides) != 1:
            continue
        bounds = [_specifier(spec) for spec in relations if package_name(spec) == name]
        if None in bounds:
            continue
        distribution, _, version = file.provides[0].partition("==")
        requires = {canonicalize_name(package_name(spec)): _specifier(spec) for spec in file.depends}
        yield Tool(
            name=distribution,
            version=version,
            layer=layer,
            bounds=",".join(sorted(set(filter(None, bounds)))),
            requires=tuple((needed, bound) for needed, bound in requires.items() if bound),
            serves_conda=any(name in map(package_name, files[user].depends) for user in users - {*TOOLS}),
        )


def _specifier(spec: str) -> str | None:
    """Return a conda dependency's bounds as pip writes them, or None if pip has no way to."""
    bounds = spec[len(package_name(spec)) :].strip().removeprefix("*")
    try:
        return str(SpecifierSet(f"=={bounds}" if bounds[:1].isdigit() else bounds))
    except InvalidSpecifier:
        return None
