"""Look up which releases and wheels the default index has, and choose the Python that suits them."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envbuild.base.diagnostics import warn
from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.threads import ThreadPool
from envbuild.base.versions import major_minor
from envbuild.errors import HostError
from envbuild.features.revive.guess.history import Dating
from envbuild.features.revive.guess.instructions.model import Statement
from envbuild.features.revive.rules import pinned_version
from envbuild.project import pythons
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.model import Need
from envbuild.project.code.standard import pythons_with
from envbuild.sources.pypi.listing import Candidate, IndexPages
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import TargetPython, file_priority

_NEWEST_LIKELY = "3.13"


def target_for(version: str, as_of: datetime.date | None) -> TargetPython:
    """Return the last release of a series, on a day."""
    return replace(pythons.target(".".join([*version.split(".")[:2], "99"]), LINUX_AMD64), as_of=as_of)


class Releases:
    """Reads the default index's files for a first matrix, and does without them if it cannot be reached."""

    def __init__(self, pages: IndexPages) -> None:
        self._pages = pages
        self._is_down = False

    def of(self, names: Sequence[str]) -> list[list[Candidate]]:
        """Return the files of each package."""
        if not self._is_down:
            try:
                with ThreadPool(8) as pool:
                    return list(pool.map(partial(self._pages.candidates, DEFAULT_INDEX, dated=True), names))
            except HostError:
                warn(
                    "index-unreachable",
                    "the package index cannot be reached, so wheels had no part in choosing Python",
                )
                self._is_down = True
        return [[] for _ in names]

    def newest_pin(self, lines: Sequence[PipRequirement]) -> Dating | None:
        """Date a project with no history by the newest release that it pins."""
        pins = [line for line in lines if pinned_version(line)]
        days = []
        for line, files in zip(pins, self.of([line.name for line in pins]), strict=True):
            version = pinned_version(line)
            if uploads := [one.uploaded for one in files if one.uploaded and str(one.version) == version]:
                days.append((max(uploads).date(), line))
        if not days:
            return None
        day, line = max(days, key=lambda pair: pair[0])
        # A release stays the newest for a while, and the project was written in that time.
        day = min(day + datetime.timedelta(days=90), datetime.date.today())
        return Dating(day, f"There is no git history. This is about 90 days after the newest pin, {line}.")


def wheels(line: PipRequirement, candidates: Sequence[Candidate], target: TargetPython) -> list[Candidate]:
    """Return the wheels that satisfy a requirement and that the target can install, the oldest first."""
    # PyPI's 1.9.0 is built for the same Pythons as another index's 1.9.0+cu111.
    bounds = SpecifierSet(",".join(part.partition("+")[0] for part in line.specifier.split(",")))
    found = [
        candidate
        for candidate in candidates
        if candidate.file.package_type == "wheel"
        and not (target.cutoff and candidate.uploaded and candidate.uploaded > target.cutoff)
        and file_priority(candidate.file.filename, target.tag_priorities) is not None
        and bounds.contains(candidate.version, bool(bounds.prereleases))
        and _runs_on(candidate, target)
    ]
    return sorted(found, key=lambda candidate: candidate.version)


def _runs_on(candidate: Candidate, target: TargetPython) -> bool:
    try:
        return SpecifierSet(candidate.file.requires_python or "").contains(target.python)
    except InvalidSpecifier:
        return True


def choose_python(
    releases: Releases,
    lines: Sequence[PipRequirement],
    as_of: datetime.date | None,
    code: Codebase,
    stated: Sequence[Statement],
) -> tuple[str, str]:
    """Return a version and the reason for it.

    The code's syntax and then each statement narrow the choice. Of what is left, the version with wheels for
    the most requirements wins, and a tie goes to the one nearest to what was usual on that day.
    """
    allowed = [one for one in pythons.RELEASED if code.accepts(major_minor(one))]
    reasons = [
        f"{text}."
        for text in dict.fromkeys(code.obstacle(major_minor(one)) for one in pythons.RELEASED)
        if text
    ]
    for statement in stated:
        options = [SpecifierSet(text) for text in statement.value.split("||")]
        narrower = [one for one in allowed if any(pythons.may_allow(bounds, one) for bounds in options)]
        if narrower and narrower != allowed:
            allowed = narrower
            reasons.append(f"{statement.where} asks for {statement.value.replace('||', ' or ')}.")
    if len(allowed) == 1:
        return allowed[0], " ".join(reasons)
    usual = pythons.usual_on(as_of or datetime.date.today(), _NEWEST_LIKELY)
    named = [line for line in lines if not line.marker and not line.is_direct]
    candidates = releases.of([line.name for line in named])
    required = {use.top for use in code.uses if use.need is Need.REQUIRED}
    standard = [
        versions for top in required - {line.name for line in named} if (versions := pythons_with(top))
    ]

    def score(version: str) -> tuple[int, int, int]:
        target = target_for(version, as_of)
        fitting = sum(
            bool(wheels(line, files, target)) for line, files in zip(named, candidates, strict=True)
        )
        addressed = (line for line in lines if line.url and not line.git)
        fitting += sum(file_priority(line.filename, target.tag_priorities) is not None for line in addressed)
        fitting += sum(major_minor(version) in versions for versions in standard)
        # Code with such a name may still run on Python 3, if it never reaches that line.
        if code.old_builtin and version == "2.7" and as_of and as_of.year < 2020:
            fitting += 1
        position = pythons.RELEASED.index(version)
        return fitting, -abs(position - pythons.RELEASED.index(usual)), -position

    best = max(allowed, key=score)
    typical = f"the usual one in {as_of.year}" if as_of else "the usual one today"
    if usual in allowed and best != usual:
        reasons.append(f"More of the packages and modules exist for it than for {usual}, {typical}.")
    else:
        reasons.append(f"Of the versions with the most wheels, it is the nearest to {typical}.")
    return best, " ".join(reasons)
