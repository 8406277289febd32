"""Divide one resolution among layers, and order packages for installation."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from envbuild.sources.model import Group, Role
from envbuild.store.artifact import Artifact


def reachable(
    roots: Iterable[str], needs: Callable[[str], Iterable[str]], *, avoiding: Container[str] = ()
) -> set[str]:
    """Return the roots and all that they need, other than through the packages in `avoiding`."""
    found: set[str] = set()
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name not in found and name not in avoiding:
            found.add(name)
            pending += needs(name)
    return found


def assign_to_groups(
    roots: Mapping[Group, Iterable[str]], needs: Callable[[str], Iterable[str]]
) -> dict[Group, list[str]]:
    """Assign each package to the lowest group that needs it, and return each group's package names.

    `roots` holds the packages that each group asks for, and `needs` returns a package's dependencies. Build
    packages are discarded after the build, so a later group that needs one gets it again.
    """
    below: set[str] = set()
    result = {}
    for group, names in roots.items():
        own = reachable(names, needs, avoiding=below)
        result[group] = sorted(own)
        if group.role is Role.INSTALLED:
            below |= own
    return result


def in_dependency_order(packages: Iterable[Artifact]) -> Iterator[Artifact]:
    """Yield each package after its dependencies, so that its install script can use them."""
    pending = {file.name: file for file in sorted(packages, key=lambda file: file.name)}

    def visit(name: str) -> Iterator[Artifact]:
        if file := pending.pop(name, None):
            for spec in file.depends:
                yield from visit(re.split(r"[ =<>!~\[]", spec)[0])
            yield file

    for name in list(pending):
        yield from visit(name)
