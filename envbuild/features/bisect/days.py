"""Binary search over days, around those that cannot be judged."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

Status = Literal["good", "bad", "skipped"]
_DAY = datetime.timedelta(1)


@dataclass(frozen=True)
class Finding:
    """What one lock does to the checks."""

    status: Status
    reason: str = ""
    """Why it is bad, or why it could not be judged: the kind of trouble, a colon, and the details."""
    check: str | None = None
    """The check that failed."""
    identity: str = ""
    """Equal for two days that have the same lock, or that cannot be locked for the same reason."""


@dataclass(frozen=True)
class SkippedDays:
    """A run of days that could not be judged for one kind of reason, with that of the first."""

    first: datetime.date
    last: datetime.date
    reason: str


@dataclass(frozen=True)
class Boundary:
    """The last good day and the first bad one. Any days between them are in `skipped`."""

    last_good: datetime.date
    first_bad: datetime.date
    skipped: tuple[SkippedDays, ...]


def find_boundary(
    good: datetime.date, bad: datetime.date, judge: Callable[[datetime.date], Finding]
) -> Boundary:
    """Narrow the range between a good day and a later bad one until no day in it can be judged.

    The days between two skipped days of the same identity are taken to be like them, so a long run of such
    days costs only the search for its ends.
    """
    skipped: dict[datetime.date, Finding] = {}

    def is_open(start: datetime.date, end: datetime.date) -> bool:
        are_alike = start in skipped and end in skipped and skipped[start].identity == skipped[end].identity
        return end - start > _DAY and not are_alike

    while True:
        between = sorted(day for day in skipped if good < day < bad)
        if not (gaps := [gap for gap in pairwise([good, *between, bad]) if is_open(*gap)]):
            break
        start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
        day = start + (end - start).days // 2 * _DAY
        finding = judge(day)
        if finding.status == "good":
            good = day
        elif finding.status == "bad":
            bad = day
        else:
            skipped[day] = finding
    runs = [list(days) for _, days in groupby(between, lambda day: skipped[day].reason.partition(":")[0])]
    return Boundary(good, bad, tuple(SkippedDays(run[0], run[-1], skipped[run[0]].reason) for run in runs))
