"""Handle packages that both conda and pip would install.

Such a package is installed only once. conda's copy is used if it satisfies pip's requirements.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from rattler.exceptions import InvalidMatchSpecError, SolverError

from envbuild.base.diagnostics import notice
from envbuild.sources.conda.microarch import Records, Solution
from envbuild.sources.conda.request import PipPreferences
from envbuild.sources.pypi.spec import parse_pip
from envbuild.store.artifact import Artifact


class Overlap:
    """Reconciles conda's Python packages with the environment's pip requirements.

    `python_packages` yields the name of each conda package, with the name==version that pip would see for it.
    `users` returns the records that are the user's, as opposed to those that came with envbuild's tools.
    """

    def __init__(
        self,
        pip: PipPreferences,
        python_packages: Callable[[Records], Iterator[tuple[str, str]]],
        users: Callable[[Records], Records],
    ) -> None:
        self._users = users
        self._python_packages = python_packages
        self._pip_only = set(pip.only)
        requirements = [parse_pip(text) for text in pip.bounds]
        self._required = {line.name for line in requirements}
        self._bounds: dict[str, SpecifierSet] = {}
        for line in (*requirements, *map(parse_pip, pip.constraints)):
            self._bounds[line.name] = self._bounds.get(line.name, SpecifierSet()) & line.specifier

    def solve_within_bounds(self, solve: Callable[[Iterable[str]], Solution]) -> Solution:
        """Solve, and then add pip's version bounds one at a time for the packages that violate them.

        A bound is dropped if conda cannot satisfy it, or if it is on a tool and would change one of the
        user's packages.
        """
        constraints: list[str] = []
        tried: set[str] = set()
        solution = solve(constraints)
        while self._bounds:
            violation = self._first_violation(solution.records, tried)
            if not violation:
                break
            package, bound = violation
            tried.add(package)
            # A local version such as 1.9.0+cu111 exists only on a Python index, never in a channel.
            if "+" in bound:
                continue
            constraint = f"{package} {bound.replace('===', '==')}"
            with suppress(SolverError, InvalidMatchSpecError):
                bounded = solve([*constraints, constraint])
                before, after = self._users_files(solution.records), self._users_files(bounded.records)
                is_whole = any(record.name.normalized == package for record in bounded.records)
                if package in before or (before == after and is_whole):
                    solution = bounded
                    constraints.append(constraint)
        return solution

    def left_to_pip(self, files: Iterable[Artifact], records: Records) -> set[str]:
        """Return the names of the conda packages to leave out, because pip installs another copy.

        In an ordinary conda environment pip would overwrite them. A layer cannot do that, so they are not
        installed at all. A tool with another version stays, since pip's resolution decides about it.
        """
        names, users = set(), self._users_files(records)
        for file in files:
            for text in file.provides:
                name = text.partition("==")[0]
                is_unfit = file.name in users and name in self._required and self._violates_bounds(text)
                if name in self._pip_only or is_unfit:
                    message = (
                        f"Leaving out conda's {file.name} {file.version}, since pip wants another {name}"
                    )
                    notice("left-to-pip", message)
                    names.add(file.name)
        return names

    def _first_violation(self, records: Records, tried: set[str]) -> tuple[str, str] | None:
        """Return the name of an untried conda package that pip's bounds rule out, and those bounds."""
        for package, distribution in self._python_packages(records):
            if package not in tried and self._violates_bounds(distribution):
                return package, str(self._bounds[distribution.partition("==")[0]])
        return None

    def _users_files(self, records: Records) -> dict[str, str]:
        return {record.name.normalized: record.file_name for record in self._users(records)}

    def _violates_bounds(self, distribution: str) -> bool:
        name, _, version = distribution.partition("==")
        return name in self._bounds and not self._bounds[name].contains(version, True)
