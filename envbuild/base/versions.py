"""Read the numbers in a version of any kind, such as a Python's, a kernel's or an engine's."""

import re


def numbers(version: str) -> tuple[int, ...]:
    """Return a version's first run of numbers, such as (4, 19, 104) for 4.19.104-microsoft-standard."""
    found = re.search(r"[0-9]+(\.[0-9]+)*", version)
    return tuple(map(int, found[0].split("."))) if found else ()


def major_minor(version: str) -> tuple[int, ...]:
    """Return (3, 13) for 3.13.1. A partial version gives fewer numbers."""
    return numbers(version)[:2]
