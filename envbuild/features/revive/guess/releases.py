"""Look up which releases and wheels the default index has of a package."""

import datetime
from collections.abc import Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envbuild.base.platforms import LINUX_AMD64
from envbuild.base.progress import say
from envbuild.base.threads import ThreadPool
from envbuild.errors import HostError
from envbuild.features.revive.guess.history import Dating
from envbuild.features.revive.guess.rules import pinned_version
from envbuild.project import pythons
from envbuild.sources.pypi.listing import Candidate, IndexPages
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import TargetPython, file_priority


def target_for(version: str, as_of: datetime.date | None) -> TargetPython:
    """Return the last release of a series, on a day."""
    return replace(pythons.target(".".join([*version.split(".")[:2], "99"]), LINUX_AMD64), as_of=as_of)


class Releases:
    """Reads the default index's files for a first matrix, and does without them if it cannot be reached."""

    def __init__(self, pages: IndexPages) -> None:
        self._pages = pages
        self._is_down = False

    def of(self, names: Sequence[str]) -> list[list[Candidate]]:
        try:
            with ThreadPool(8) as pool:
                wanted = () if self._is_down else names
                found = list(
                    pool.map(lambda name: self._pages.candidates(DEFAULT_INDEX, name, dated=True), wanted)
                )
        except HostError:
            say("The package index cannot be reached, so wheels had no part in choosing Python.")
            self._is_down, found = True, []
        return found or [[] for _ in names]

    def newest_pin(self, lines: Sequence[PipRequirement]) -> Dating | None:
        """Date a project with no history by the newest release that it pins."""
        pins = [(line, version) for line in lines if (version := pinned_version(line))]
        days = [
            (max(uploads).date(), line)
            for (line, version), files in zip(pins, self.of([line.name for line, _ in pins]), strict=True)
            if (uploads := [one.uploaded for one in files if one.uploaded and str(one.version) == version])
        ]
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
