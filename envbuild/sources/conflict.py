"""What a resolver reports when its packages cannot be installed together."""

import bisect
import datetime
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from envbuild.base.logs import shorten
from envbuild.errors import InputError


@dataclass(frozen=True)
class Availability:
    """What the repositories have of the package that one spec asks for."""

    text: str
    """Whole sentences that say which versions exist."""
    versions: Sequence[str] = ()
    """The package's versions that could be used."""
    needs_other_python: bool = False
    is_unreleased: bool = False
    """Whether the repositories have no release at all that matches the spec."""
    first_day: datetime.date | None = None
    """The day on which the spec could first be met, if that is after `as_of`."""


class Conflict(InputError):
    """A resolver found no solution. `full_reason` is its solver's explanation, and `reason` a part of it."""

    def __init__(self, heading: str, full_reason: str, availability: Callable[[str], Availability]) -> None:
        lines = [shorten(line, 400) for line in full_reason.splitlines()]
        self.reason = "\n".join(lines if len(lines) <= 16 else [*lines[:10], "...", *lines[-5:]])
        super().__init__(f"{heading}:\n{self.reason}")
        self.heading = heading
        self.full_reason = full_reason
        self.availability = availability

    def mentions(self, package: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(package)}(?![\w-])", self.full_reason))


class OutOfTime(Exception):
    """A trial resolution has reached its deadline."""


def seconds_until(deadline: float | None) -> float | None:
    """Return the time that is left before a deadline of `time.monotonic`, or raise OutOfTime."""
    if deadline is None:
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise OutOfTime
    return left


def nearest(versions: Sequence[Any], wanted: Any = None, count: int = 8) -> str:
    """List the sorted versions that are nearest to the wanted one, or else the newest."""
    end = len(versions) if wanted is None else bisect.bisect(versions, wanted) + count // 2
    start = max(0, min(end, len(versions)) - count)
    listed = ", ".join(map(str, versions[start : start + count]))
    return f"{listed} and others" if len(versions) > count else listed
