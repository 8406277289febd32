"""Divide one resolution among layers, and order packages for installation."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from envbuild.sources.model import Group, Role
from envbuild.store.artifact import Artifact


def assign_to_groups(
    roots: Mapping[Group, Iterable[str]], needs: Callable[[str], Iterable[str]]
) -> dict[Group, list[str]]:
    """Give each package to the lowest layer that needs it. A build's packages serve no later layer."""
    below: set[str] = set()
    result = {}
    for group, names in roots.items():
        own: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in own and name not in below:
                own.add(name)
                waiting += needs(name)
        result[group] = sorted(own)
        if group.role is Role.INSTALLED:
            below |= own
    return result


def in_dependency_order(packages: Iterable[Artifact]) -> Iterator[Artifact]:
    """In an order that lets each one's install script count on its dependencies."""
    waiting = {file.name: file for file in sorted(packages, key=lambda file: file.name)}

    def visit(name: str) -> Iterator[Artifact]:
        if file := waiting.pop(name, None):
            for spec in file.depends:
                yield from visit(re.split(r"[ =<>!~\[]", spec)[0])
            yield file

    for name in list(waiting):
        yield from visit(name)
