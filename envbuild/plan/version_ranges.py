"""Compare versions with ranges. A partial version stands for every version that starts with it."""

import re
from collections.abc import Iterable
from functools import cache

LATEST = "latest"
_Key = tuple[tuple[int, int | str], ...]


@cache
def _key(version: str) -> _Key:
    if version == LATEST:
        return ((2, 0),)
    return tuple(
        (1, int(part)) if part.isdigit() else (0, part) for part in re.findall(r"\d+|[a-z]+", version)
    )


def _bounds(text: str) -> tuple[str, str]:
    low, dots, high = text.replace("*", "").partition("..")
    return (low, high) if dots else (low, low)


def _intersects(version: _Key, low: _Key, high: _Key) -> bool:
    return version >= low[: len(version)] and version[: len(high)] <= high


def overlaps(version: str, ranges: Iterable[str]) -> bool:
    """Return whether some version that starts with `version` is in the ranges."""
    return any(_intersects(_key(version), *map(_key, _bounds(text))) for text in ranges)


def within(version: str, ranges: Iterable[str]) -> bool:
    """Return whether every version that starts with `version` is in one of the ranges."""
    key = _key(version)
    for text in ranges:
        low, high = map(_key, _bounds(text))
        padded = key + ((1, 0),) * (len(low) - len(key))
        reaches_past = len(key) < len(high) and key == high[: len(key)]
        if _intersects(key, low, high) and padded >= low and not reaches_past:
            return True
    return False


def example(ranges: Iterable[str]) -> str:
    """Return a version to use when nothing else decides.

    This is the upper end of the last range, or its lower end if it has no upper one.
    """
    low, high = _bounds(list(ranges)[-1])
    return high or low or LATEST


def describe(ranges: Iterable[str]) -> str:
    """Return the ranges in words, such as "1.0 to 1.2 or 1.5 or later"."""
    words = []
    for low, high in map(_bounds, ranges):
        if low == high:
            words.append(low or "any version")
        elif low and high:
            words.append(f"{low} to {high}")
        else:
            words.append(f"{low} or later" if low else f"{high} or earlier")
    return " or ".join(words)
