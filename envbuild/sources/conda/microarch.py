"""Choose the level of the instruction set that an environment's conda packages may need.

conda tells its solver the processor's name in the build string of the virtual package `__archspec`. On
conda-forge, an optimised build depends on a package such as `_x86_64-microarch-level >=3`, which in turn
depends on `__archspec`. It also has a higher build number, so a solver takes it whenever it may.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rattler import RepoDataRecord, Version
from rattler.exceptions import SolverError

from envbuild.base.diagnostics import Diagnostic
from envbuild.base.platforms import Platform
from envbuild.sources.conda.spec import package_name

ARCHSPEC = "__archspec"
_LEVEL_SUFFIX = "-microarch-level"
# Many of today's processors lack the level above the third, which on x86-64 is AVX-512.
_COMMON_LEVELS = 3

Records = list[RepoDataRecord]
Solve = Callable[[str, Sequence[RepoDataRecord]], Records]
"""Solves for one level, preferring the given records."""


@dataclass(frozen=True)
class Solution:
    """The packages for one level, and what the user should know about that choice."""

    level: str
    records: Records
    notices: tuple[Diagnostic, ...] = ()
    level_matters: bool = False
    """Whether any level's solution has a package that depends on the level."""


def solve_for_best_level(
    solve: Solve, platform: Platform, setting: str | None, requested: Collection[str]
) -> Solution:
    """Solve for the `microarch` setting. Without one, use the lowest level that has the newest versions.

    Only the `requested` packages can raise the level. Raises SolverError if no allowed level has a solution.
    """
    levels = levels_of(platform)
    allowed = levels[: levels.index(setting) + 1] if setting else levels
    solved: dict[str, Records] = {}
    failures = []
    for level in levels:
        if level in allowed or solved:
            try:
                solved[level] = solve(level, ())
            except SolverError as error:
                failures.append(error)
    if not solved:
        raise failures[-1]
    lowest = chosen = next(iter(solved))
    if not any(depends_on_level(record) for records in solved.values() for record in records):
        return Solution(lowest, solved[lowest])
    for level in solved:
        if level not in allowed:
            continue
        if setting:
            is_better = not _newer(solved[chosen], solved[level], requested)
        else:
            is_better = level in levels[:_COMMON_LEVELS] and any(
                _newer(solved[level], solved[chosen], requested)
            )
        if is_better:
            chosen = level
    records, notices = solved[chosen], []
    if not setting and chosen != levels[0]:
        records = _with_lower_builds(solve, chosen, records, solved[lowest])
        notices.append(_raised_notice(chosen, records, lowest, solved[lowest], requested))
    higher = {level: solved[level] for level in levels[levels.index(chosen) + 1 :] if level in solved}
    return Solution(chosen, records, (*notices, *_held_back(records, higher, requested)), True)


def levels_of(platform: Platform) -> tuple[str, ...]:
    return platform.microarchitectures or (platform.machine,)


def depends_on_level(record: RepoDataRecord) -> bool:
    """Return whether this is a build for some level. The packages that only stand for a level are not."""
    needs = map(package_name, record.depends)
    return not record.name.normalized.endswith(_LEVEL_SUFFIX) and any(
        name == ARCHSPEC or name.endswith(_LEVEL_SUFFIX) for name in needs
    )


def is_baseline(record: RepoDataRecord, platform: Platform) -> bool:
    """Return whether a build runs on every processor of the platform, as far as its own dependencies say."""
    for spec in record.depends:
        name, *bounds = spec.split()
        if name == ARCHSPEC and bounds[1:] not in ([], [levels_of(platform)[0]]):
            return False
        if name.endswith(_LEVEL_SUFFIX) and bounds and bounds[0].lstrip(">=")[:1] != "1":
            return False
    return True


def _versions(records: Records) -> dict[str, Version]:
    return {record.name.normalized: record.version for record in records}


def _newer(records: Records, others: Records, names: Collection[str]) -> list[str]:
    """Return those of the names whose version is newer in `records` than in `others`."""
    own, other = _versions(records), _versions(others)
    return sorted(name for name in own.keys() & other.keys() if name in names and own[name] > other[name])


def _with_lower_builds(solve: Solve, level: str, records: Records, lower: Records) -> Records:
    """Return the solution with a lower level's build of each package that has the same version there."""
    versions = _versions(records)
    same = [
        one for one in lower if depends_on_level(one) and versions.get(one.name.normalized) == one.version
    ]
    if same and lower is not records:
        with suppress(SolverError):
            if not _newer(records, mixed := solve(level, same), versions):
                return mixed
    return records


def _raised_notice(
    level: str, records: Records, lowest: str, lower: Records, requested: Collection[str]
) -> Diagnostic:
    causes = _newer(records, lower, requested)
    names = causes or sorted(one.name.normalized for one in records if depends_on_level(one)) or requested
    versions, older = _versions(records), _versions(lower)
    packages = ", ".join(f"{name} {versions[name]}" for name in names if name in versions)
    message = f"the image will need an {level} processor, since there is no lower build of {packages}."
    if causes:
        instead = ", ".join(f"{name} {older[name]}" for name in causes)
        message += f" For older processors, 'microarch: {lowest}' gives {instead}."
    return Diagnostic("microarch-raised", message)


def _held_back(
    records: Records, higher: Mapping[str, Records], requested: Collection[str]
) -> Iterator[Diagnostic]:
    """Yield a notice for each package of which a higher level has a newer version."""
    versions, told = _versions(records), set()
    for level, others in higher.items():
        names = {*requested, *(one.name.normalized for one in others if depends_on_level(one))}
        for name in _newer(others, records, names):
            if (name, newer := str(_versions(others)[name])) not in told:
                told.add((name, newer))
                message = (
                    f"Taking {name} {versions[name]}, since {newer} needs an {level} processor. "
                    f"'microarch: {level}' allows it."
                )
                yield Diagnostic("microarch-held-back", message, "notice")
