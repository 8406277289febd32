"""Files that one package wrote over another's, as the `versions` check finds them.

Real stacks have many that do no harm, so none fails a check by itself. `imports` finds the harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

PROGRAM = "overwrites.pl"
METRIC = "overwritten"
_MAX_PATHS = 20
_SHOWN = 3


def found_in(rows: Iterable[list[str]]) -> list[dict[str, Any]]:
    """Return an entry for each pair of packages in the scan's rows, with libraries first."""
    paths: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in rows:
        match row:
            case ["overwritten", path, loser, winner]:
                paths[loser, winner].append(path)
    entries: list[dict[str, Any]] = [
        {"package": loser, "by": winner, "count": len(own), "paths": sorted(own, key=_rank)[:_MAX_PATHS]}
        for (loser, winner), own in paths.items()
    ]
    return sorted(entries, key=lambda entry: _rank(entry["paths"][0]))


def describe(entry: Mapping[str, Any]) -> str:
    more = f" and {entry['count'] - _SHOWN} more" if entry["count"] > _SHOWN else ""
    return f"{entry['by']} overwrote {', '.join(entry['paths'][:_SHOWN])}{more} of {entry['package']}"


def _rank(path: str) -> tuple[bool, str]:
    return ".so" not in path, path
