"""Handle packages that both conda and pip would install.

Such a package is installed only once. conda's copy is used if it satisfies pip's requirements.
"""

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
    """Reconciles conda's Python packages with the environment's pip requirements.

    `python_packages` yields the name of each conda package, with the name==version that pip would see for it.
    """

    def __init__(
        self, pip: PipPreferences, python_packages: Callable[[_Records], Iterator[tuple[str, str]]]
    ) -> None:
        self._python_packages = python_packages
        self._pip_only = set(pip.only)
        requirements = [parse_pip(text) for text in pip.bounds]
        self._required = {line.name for line in requirements}
        self._bounds: dict[str, SpecifierSet] = {}
        for line in (*requirements, *map(parse_pip, pip.constraints)):
            self._bounds[line.name] = self._bounds.get(line.name, SpecifierSet()) & line.specifier

    def solve_within_bounds(self, solve: Callable[[Iterable[str]], _Records]) -> _Records:
        """Solve, and then add pip's version bounds one at a time for the packages that violate them.

        A bound that conda cannot satisfy is dropped.
        """
        constraints: list[str] = []
        tried: set[str] = set()
        records = solve(constraints)
        while self._bounds:
            provided = self._python_packages(records)
            violation = next(
                (
                    (name, text)
                    for name, text in provided
                    if name not in tried and self._violates_bounds(text)
                ),
                None,
            )
            if not violation:
                break
            tried.add(violation[0])
            bound = str(self._bounds[violation[1].partition("==")[0]])
            # A local version such as 1.9.0+cu111 exists only on a Python index, never in a channel.
            if "+" not in bound:
                with suppress(SolverError, InvalidMatchSpecError):
                    records = solve(
                        [*constraints, constraint := f"{violation[0]} {bound.replace('===', '==')}"]
                    )
                    constraints.append(constraint)
        return records

    def left_to_pip(self, files: Iterable[Artifact]) -> set[str]:
        """Return the names of the conda packages to leave out, because pip installs another copy.

        In an ordinary conda environment pip would overwrite them. A layer cannot do that, so they are not
        installed at all.
        """
        names = set()
        for file in files:
            for text in file.provides:
                name = text.partition("==")[0]
                if name in self._pip_only or (name in self._required and self._violates_bounds(text)):
                    say(f"Leaving out conda's {file.name} {file.version}, since pip wants another {name}")
                    names.add(file.name)
        return names

    def _violates_bounds(self, distribution: str) -> bool:
        name, _, version = distribution.partition("==")
        return name in self._bounds and not self._bounds[name].contains(version, True)
