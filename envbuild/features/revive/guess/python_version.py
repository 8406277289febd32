"""Choose the Python version that a project was most likely written for."""

import datetime
from collections.abc import Sequence

from packaging.specifiers import SpecifierSet

from envbuild.base.versions import major_minor
from envbuild.features.revive.guess.instructions.model import Statement
from envbuild.features.revive.guess.releases import Releases, target_for, wheels
from envbuild.project import pythons
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.model import Need
from envbuild.project.code.standard import pythons_with
from envbuild.sources.pypi.spec import PipRequirement
from envbuild.sources.pypi.target import file_priority

_NEWEST_LIKELY = "3.13"


def choose(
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
        fitting += bool(code.old_builtin and version == "2.7" and as_of and as_of.year < 2020)
        position = pythons.RELEASED.index(version)
        return fitting, -abs(position - pythons.RELEASED.index(usual)), -position

    best = max(allowed, key=score)
    if usual in allowed and best != usual:
        reasons.append(f"More of the packages and modules exist for it than for {usual}, the usual one then.")
    else:
        reasons.append("Of the versions with the most wheels, it is the nearest to the usual one then.")
    return best, " ".join(reasons)
