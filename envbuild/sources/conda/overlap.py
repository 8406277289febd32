"""A package that both conda and pip would install is installed once: conda's, if it is what pip wants."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from rattler import RepoDataRecord
from rattler.exceptions import InvalidMatchSpecError, SolverError

from envbuild.progress import say
from envbuild.sources.conda.request import PipPreferences
from envbuild.sources.pypi.spec import parse_pip
from envbuild.store.artifact import Artifact

_Records = list[RepoDataRecord]


class Overlap:
    def __init__(
        self, pip: PipPreferences, python_packages: Callable[[_Records], Iterator[tuple[str, str]]]
    ) -> None:
        """`python_packages` gives conda's names, each with the name==version that pip would see."""
        self._python_packages = python_packages
        self._pip_only = set(pip.only)
        asked = [parse_pip(text) for text in pip.bounds]
        self._asked = {line.name for line in asked}
        self._bounds: dict[str, SpecifierSet] = {}
        for line in (*asked, *map(parse_pip, pip.constraints)):
            self._bounds[line.name] = self._bounds.get(line.name, SpecifierSet()) & line.specifier

    def settle(self, solve: Callable[[Iterable[str]], _Records]) -> _Records:
        """Solve again, one constraint at a time, for as long as that brings conda within pip's bounds."""
        constraints: list[str] = []
        tried: set[str] = set()
        records = solve(constraints)
        while self._bounds:
            offers = self._python_packages(records)
            broken = next(
                ((own, text) for own, text in offers if own not in tried and self._breaks(text)), None
            )
            if not broken:
                break
            tried.add(broken[0])
            bound = str(self._bounds[broken[1].partition("==")[0]])
            # A build such as 1.9.0+cu111 is only ever on an index.
            if "+" not in bound:
                with suppress(SolverError, InvalidMatchSpecError):
                    records = solve([*constraints, constraint := f"{broken[0]} {bound.replace('===', '==')}"])
                    constraints.append(constraint)
        return records

    def left_to_pip(self, files: Iterable[Artifact]) -> set[str]:
        """With conda itself, pip would write over these. A layer cannot, so they are not installed at all."""
        names = set()
        for file in files:
            for text in file.provides:
                name = text.partition("==")[0]
                if name in self._pip_only or (name in self._asked and self._breaks(text)):
                    say(f"Leaving out conda's {file.name} {file.version}, since pip wants another {name}")
                    names.add(file.name)
        return names

    def _breaks(self, distribution: str) -> bool:
        name, _, version = distribution.partition("==")
        return name in self._bounds and not self._bounds[name].contains(version, True)
