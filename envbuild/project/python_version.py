"""Choose the Python version that a project was most likely written for."""

import datetime
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from envbuild.errors import HostError
from envbuild.platforms import LINUX_AMD64
from envbuild.progress import say
from envbuild.sources.pypi.listing import Candidate, IndexPages
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import TargetPython, file_priority

_GLIBC = "2.36"
_OLDEST_MINOR = 6
_NEWEST_MINOR = 13


def likely_minor_version(day: datetime.date) -> int:
    """Return the newest minor version of Python 3 that had been out for a year on `day`.

    After a year, the large packages have wheels for it.
    """
    # 3.7 was released in June 2018. Since 3.8 (2019), there has been a release each October.
    minor = (day - datetime.timedelta(days=365 + 304)).year - 2011
    return min(max(minor, _OLDEST_MINOR if day < datetime.date(2019, 6, 27) else 7), _NEWEST_MINOR)


def choose(pages: IndexPages, lines: Sequence[PipRequirement], as_of: datetime.date | None) -> str:
    """Return the Python version for which the most requirements with version bounds have wheels.

    A tie goes to the version closest to the one that `by_date` gives.
    """
    likely = likely_minor_version(as_of or datetime.date.today())
    bounded = [line for line in lines if line.specifier and not line.marker]
    try:
        with ThreadPoolExecutor(8) as pool:
            candidates = list(pool.map(lambda line: pages.candidates(DEFAULT_INDEX, line.name), bounded))
    except HostError:
        say("The package index cannot be reached, so the date alone chose the Python version.")
        bounded, candidates = [], []

    def score(minor: int) -> tuple[int, int, int]:
        target = TargetPython(f"3.{minor}.99", _GLIBC, as_of, LINUX_AMD64)
        with_wheels = sum(
            _has_wheel(line, files, target) for line, files in zip(bounded, candidates, strict=True)
        )
        with_wheels += sum(
            file_priority(one.filename, target.tag_priorities) is not None
            for one in lines
            if one.url and not one.git
        )
        return with_wheels, -abs(minor - likely), -minor

    return f"3.{max(range(_OLDEST_MINOR, _NEWEST_MINOR + 1), key=score)}"


def _has_wheel(line: PipRequirement, candidates: Sequence[Candidate], target: TargetPython) -> bool:
    # PyPI's 1.9.0 is built for the same Pythons as another index's 1.9.0+cu111.
    bounds = SpecifierSet(",".join(part.partition("+")[0] for part in line.specifier.split(",")))
    return any(
        candidate.file.package_type == "wheel"
        and bounds.contains(candidate.version, True)
        and not (target.cutoff and candidate.uploaded and candidate.uploaded > target.cutoff)
        and file_priority(candidate.file.filename, target.tag_priorities) is not None
        and _runs_on(candidate, target)
        for candidate in candidates
    )


def _runs_on(candidate: Candidate, target: TargetPython) -> bool:
    try:
        return SpecifierSet(candidate.file.requires_python or "").contains(target.python)
    except InvalidSpecifier:
        return True
