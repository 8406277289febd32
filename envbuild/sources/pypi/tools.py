"""Resolve pip packages as if envbuild's own tools were not there, and replace the tools that do not fit."""

import datetime
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envbuild.base.diagnostics import notice, warn
from envbuild.errors import InputError
from envbuild.sources.pypi.request import Tool
from envbuild.sources.pypi.solver import PypiSolver
from envbuild.sources.pypi.spec import parse_pip
from envbuild.sources.pypi.uv import Pin
from envbuild.store.artifact import Artifact

# Python 3.12 came out on this day, and removed parts of pkgutil that older pips and setuptools need.
_PYTHON_3_12 = Version("3.12.dev0"), datetime.date(2023, 10, 2)


@dataclass(frozen=True)
class _Solution:
    solver: PypiSolver
    pins: dict[str, Pin]


def solve_around_tools(
    solver: PypiSolver, specs: Sequence[str], tools: Iterable[Tool]
) -> tuple[PypiSolver, dict[str, Artifact], dict[str, Pin]]:
    """Return the last solver, with its files and pins. A tool has a file if pip's copy replaces conda's."""
    by_name = {tool.name: tool for tool in tools}
    search = _Search(solver, specs, by_name)
    solution = search.with_sound_tools(search.best())
    files = solution.solver.files(specs, solution.pins)
    # Which copy of a tool is used matters only to someone who asked for it, and only if the versions differ.
    asked = {parse_pip(spec).name for spec in (*specs, *solver.finder.options.constraints)}
    for name in sorted(files.keys() & by_name.keys() & asked):
        new, old = files[name].version, by_name[name].version
        if new and Version(new) != Version(old):
            notice("tool-replaced", f"Taking pip's {name} {new} in place of conda's {old}")
    return solution.solver, files, solution.pins


@dataclass(frozen=True)
class _Search:
    """Tries the specs with different tools taken from the index."""

    solver: PypiSolver
    specs: Sequence[str]
    tools: Mapping[str, Tool]

    def best(self) -> _Solution:
        """Return the solution with the newest packages, and with conda's tools wherever they suit those."""
        unchanged = None
        try:
            unchanged = _Solution(self.solver, self.solver.pins(self.specs))
        except InputError:
            if self.solver.consulted.isdisjoint(self.tools):
                raise
        if unchanged and (
            self.solver.consulted.isdisjoint(self.tools) or self.solver.are_newest(self.specs, unchanged.pins)
        ):
            ideal = unchanged.pins
        else:
            ideal = self.solver.copy().pins(self.specs, unbounded=self.tools)
        needed, outdated = sorted(ideal.keys() & self.tools.keys()), self._too_new(ideal)
        exact = self._exact(ideal)
        choices = [set(names) for count in range(len(needed) + 1) for names in combinations(needed, count)]
        for released in sorted(choices, key=lambda names: len(names ^ outdated)):
            if released:
                with suppress(InputError):
                    return self._solve(self.specs, released, exact)
            elif unchanged and self._exact(unchanged.pins) == exact:
                return unchanged
        # The newest packages disagree with one another about a tool, so some of them have to be older.
        try:
            return self._solve(self.specs, self.tools, [])
        except InputError:
            if unchanged:
                return unchanged
            raise

    def with_sound_tools(self, solution: _Solution) -> _Solution:
        """Also replace each tool that cannot work with the version that pip installs of its dependency."""
        from_pip = solution.pins.keys() - solution.solver.installed.keys()
        broken = [
            tool.name
            for tool in self.tools.values()
            if tool.name not in from_pip
            and any(
                name in from_pip and not SpecifierSet(bounds).contains(solution.pins[name].version, True)
                for name, bounds in tool.requires
            )
        ]
        if not broken:
            return solution
        replaced = from_pip & self.tools.keys()
        exact = [
            *self._exact(solution.pins),
            *(f"{name}=={solution.pins[name].version}" for name in replaced),
        ]
        try:
            return self._solve([*self.specs, *broken], {*replaced, *broken}, exact)
        except InputError:
            names = " and ".join(broken)
            warn("tool-may-not-work", f"{names} may not work, since no version suits the pip packages")
            return solution

    def _solve(self, specs: Sequence[str], released: Collection[str], constraints: list[str]) -> _Solution:
        """Solve with the released tools taken from the index, within the bounds of conda's packages."""
        installed = {name: version for name, version in self.solver.installed.items() if name not in released}
        solver = replace(self.solver.copy(), installed=installed)
        bounds = [name + self.tools[name].bounds for name in released if self.tools[name].bounds]
        return _Solution(solver, solver.pins(specs, [*constraints, *bounds]))

    def _exact(self, pins: Mapping[str, Pin]) -> list[str]:
        """Return constraints that hold every pip package but the tools at its version."""
        return [
            f"{name}=={pins[name].version}" for name in sorted(pins.keys() - self.solver.installed.keys())
        ]

    def _too_new(self, pins: Mapping[str, Pin]) -> set[str]:
        """Return the tools that pip packages depend on, and that `as_of` should therefore apply to.

        conda's copy stays if its own packages use it, or if it is locked with those pip packages already.
        """
        target = self.solver.finder.target
        if not target.as_of:
            return set()
        if Version(target.python) >= _PYTHON_3_12[0] and target.as_of < _PYTHON_3_12[1]:
            return set()
        asked = {parse_pip(spec).name for spec in self.specs}
        preferred = {file.name for file in self.solver.preferred}
        return {
            name
            for name, tool in self.tools.items()
            if name in pins
            and not tool.serves_conda
            and tool.locked_with.isdisjoint({*pins[name].needed_by} & preferred | {name} & asked)
        }
