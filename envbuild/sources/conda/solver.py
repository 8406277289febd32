"""Run one resolution with rattler: first the user's packages, and then envbuild's tools around them."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import rattler
from rattler.exceptions import SolverError

from envbuild.base import event_loop
from envbuild.base.diagnostics import Diagnostic
from envbuild.base.parsing.text import place_of
from envbuild.sources.conda import microarch
from envbuild.sources.conda.microarch import Records, Solution
from envbuild.sources.conda.records import exceeds, inherited_record, match_spec
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import package_name
from envbuild.sources.conflict import seconds_until
from envbuild.sources.model import end_of

_ALWAYS_VIRTUAL = {"__unix": "0", "__linux": "5.10"}
# How many days after `as_of` to look for a tool that had no suitable build on that day.
_LATER_DAYS = (0, 180, 730)
# The same for the libraries of a Python, which other packages of that day have to share.
_INTERPRETER_DAYS = range(180, 3650, 180)


@dataclass
class CondaSolver:
    """Solves one request, any number of times with different constraints."""

    request: CondaRequest
    indexes: Sequence[rattler.SparseRepoData]
    specs: Sequence[str]
    """The user's specs, without envbuild's tools."""
    preferred: Records
    late: Records
    """The records that `as_of` does not apply to."""
    listed: Records
    """The only records of their packages that may be used, whatever their dates."""
    deadline: float | None
    _level_matters: bool = True

    def solve(self, constraints: Iterable[str] = ()) -> Solution:
        """Return the packages that are not in the base image, or raise SolverError."""
        constraints = list(constraints)
        solution = self._for_best_level(constraints)
        notices = []
        for limit in self.request.limits:
            try:
                if exceeds(solution.records, limit):
                    solution = self._for_best_level([*constraints, limit])
                constraints.append(str(limit))
            except SolverError:
                message = f"{place_of(limit)} asks for {limit}, which the other conda packages rule out"
                notices.append(Diagnostic("limit-unmet", message))
        for bound in list(_bounds_after_splits(solution.records, self.indexes)):
            with suppress(SolverError):
                solution = self._for_best_level([*constraints, bound])
                constraints.append(bound)
                message = f"Taking {bound}, since an older one would overwrite lib{package_name(bound)}"
                notices.append(Diagnostic("split-library", message, "notice"))
        return self._with_tools(replace(solution, notices=(*solution.notices, *notices)), constraints)

    def later_interpreter(self) -> Records:
        """Return Python and its libraries from a later day, if they cannot be installed as of the date."""
        day, baseline = self.request.as_of, microarch.levels_of(self.request.platform)[0]
        specs = [spec for spec in self.specs if package_name(spec) == "python"]
        if not day or not specs:
            return []
        with suppress(SolverError):
            self._solve(specs, baseline, day, [])
            return []
        for cutoff in (*_days_after(day, _INTERPRETER_DAYS), None):
            with suppress(SolverError):
                return self._solve(specs, baseline, cutoff, [])
        return []

    def _for_best_level(self, constraints: list[str]) -> Solution:
        request = self.request

        def at_level(level: str, preferred: Sequence[rattler.RepoDataRecord]) -> Records:
            return self._solve(self.specs, level, request.as_of, constraints, preferred=preferred)

        if not self._level_matters:
            baseline = microarch.levels_of(request.platform)[0]
            return Solution(baseline, at_level(baseline, ()))
        requested = set(map(package_name, self.specs))
        solution = microarch.solve_for_best_level(at_level, request.platform, request.microarch, requested)
        self._level_matters = solution.level_matters
        return solution

    def _with_tools(self, solution: Solution, constraints: list[str]) -> Solution:
        """Add the tools without changing any other package.

        A tool may be newer than `as_of` if it must, and is left out if no build of it fits.
        """
        day = self.request.as_of
        inherited = set(map(package_name, self.request.installed))
        tools = [name for name in self.request.tools if name not in inherited]
        if not tools:
            return solution

        def adding(names: Sequence[str], records: Records, day: datetime.date | None) -> Records:
            specs = [*names, *(record.name.normalized for record in records)]
            return self._solve(specs, solution.level, day, constraints, pinned=records)

        with suppress(SolverError):
            return replace(solution, records=adding(tools, solution.records, day))
        days = _days_after(day, _LATER_DAYS) if day else []
        records, notices = solution.records, list(solution.notices)
        for name in tools:
            for cutoff in (*days, None):
                with suppress(SolverError):
                    records = adding([name], records, cutoff)
                    break
            else:
                message = f"Leaving out conda's {name}, since no build of it fits the other packages"
                notices.append(Diagnostic("tool-left-out", message, "notice"))
        return replace(solution, records=records, notices=tuple(notices))

    def _solve(
        self,
        specs: Iterable[str],
        level: str,
        day: datetime.date | None,
        constraints: list[str],
        *,
        preferred: Sequence[rattler.RepoDataRecord] = (),
        pinned: Sequence[rattler.RepoDataRecord] = (),
    ) -> Records:
        request = self.request
        inherited = [inherited_record(text, request.platform) for text in request.installed]
        locked = {record.name.normalized: record for record in (*preferred, *self.preferred)}
        pinned = list({record.name.normalized: record for record in (*self.listed, *pinned)}.values())
        for record in pinned:
            locked.pop(record.name.normalized, None)
        seconds = seconds_until(self.deadline)
        solving = rattler.solve_with_sparse_repodata(
            [match_spec(spec) for spec in specs],
            self.indexes,
            locked_packages=list(locked.values()),
            additional_packages=self.late,
            pinned_packages=[*inherited, *pinned],
            virtual_packages=self._virtual(level),
            constraints=constraints,
            channel_priority=rattler.ChannelPriority.Flexible,
            exclude_newer=end_of(day) if day else None,
            timestamp_policy="allow-missing",
            timeout=datetime.timedelta(seconds=seconds) if seconds else None,
        )
        try:
            records = event_loop.run(solving)
        except SolverError:
            seconds_until(self.deadline)  # rattler reports its timeout as a failure to solve.
            raise
        names = {record.name.normalized for record in inherited}
        return [record for record in records if record.name.normalized not in names]

    def _virtual(self, level: str) -> list[rattler.GenericVirtualPackage]:
        versions = _ALWAYS_VIRTUAL | dict(self.request.virtual) | {microarch.ARCHSPEC: "1"}
        return [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name),
                rattler.Version(version),
                rattler.BuildString(level if name == microarch.ARCHSPEC else "0"),
            )
            for name, version in versions.items()
            if name.startswith("__")
        ]


def _bounds_after_splits(records: Records, indexes: Sequence[rattler.SparseRepoData]) -> Iterator[str]:
    """Yield a bound, such as `sqlite >=3.39.2`, for each record that is older than its split.

    conda-forge moved SQLite's library from `sqlite` into `libsqlite`, and likewise for others. An old
    `sqlite` still holds the library and puts no bound on `libsqlite`. So a solver may pair it with the newest
    `libsqlite`, and whichever is installed last wins.
    """
    names = {record.name.normalized for record in records}
    for record in records:
        library = f"lib{record.name.normalized}"
        if library not in names or _needs(record, library):
            continue
        builds = (build for index in indexes for build in index.load_records(record.name))
        first = min((build.version for build in builds if _needs(build, library)), default=None)
        if first is not None and first > record.version:
            yield f"{record.name.normalized} >={first}"


def _needs(record: rattler.RepoDataRecord, name: str) -> bool:
    return name in map(package_name, record.depends)


def _days_after(day: datetime.date, counts: Iterable[int]) -> list[datetime.date]:
    return [day + datetime.timedelta(min(count, (day.max - day).days)) for count in counts]
