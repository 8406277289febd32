"""Translate the dependencies in Poetry's tables to PEP 508. poetry-core reads whatever is not standard."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet

# A gap between two ranges is written as one `!=` for each series in it, up to this many.
_MAX_EXCLUSIONS = 30


def alternatives(wanted: Any) -> list[Mapping[str, Any]]:
    """Return a dependency as a list of tables, whichever of the three forms it is written in."""
    listed = wanted if isinstance(wanted, list) else [wanted]
    return [one if isinstance(one, dict) else {"version": one} for one in listed]


def requirement(name: str, detail: Mapping[str, Any]) -> str:
    """Return one table of a dependency as a requirement, or raise ValueError."""
    extras = f"[{','.join(detail['extras'])}]" if detail.get("extras") else ""
    where = location(detail)
    condition = marker(detail)
    wanted = f" @ {where}" if where else specifier(detail.get("version", "*"))
    return name + extras + wanted + (f" ; {condition}" if condition else "")


def location(detail: Mapping[str, Any]) -> str:
    """Return the URL of a git, url or path dependency, or an empty string for one on an index."""
    fragment = f"#subdirectory={quote(detail['subdirectory'])}" if detail.get("subdirectory") else ""
    if url := detail.get("git"):
        url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", url.removeprefix("git+"))
        ref = detail.get("rev") or detail.get("tag") or detail.get("branch")
        return f"git+{url}" + (f"@{ref}" if ref else "") + fragment
    if path := detail.get("path") or detail.get("file"):
        return "file:" + quote(path if path.startswith((".", "/")) else f"./{path}") + fragment
    return detail["url"] + fragment if detail.get("url") else ""


def marker(detail: Mapping[str, Any]) -> str:
    """Return the one marker that `markers`, `python` and `platform` add up to, or raise ValueError."""
    if not detail.keys() & {"python", "platform"}:
        return str(Marker(detail["markers"])) if detail.get("markers") else ""
    from poetry.core.factory import Factory

    conditions = {key: detail[key] for key in ("markers", "python", "platform") if key in detail}
    found = Factory.create_dependency("package", conditions).marker
    return 'python_version < "0"' if found.is_empty() else str(found)


def allows(constraint: str, version: str) -> bool:
    """Return whether one of Poetry's constraints allows a version, or raise ValueError."""
    from poetry.core.constraints.version import Version, parse_constraint

    return parse_constraint(constraint or "*").allows(Version.parse(version))


def specifier(constraint: str) -> str:
    """Return one of Poetry's constraints as a PEP 440 specifier, or raise ValueError."""
    constraint = constraint.strip()
    if found := re.fullmatch(r"([\^~])\s*(\d+(?:\.\d+)*)", constraint):
        parts = found[2].split(".")
        significant = next((n for n, part in enumerate(parts, 1) if int(part)), len(parts))
        return f">={found[2]},=={'.'.join(parts[: significant if found[1] == '^' else 2])}.*"
    standard = f"=={constraint}" if constraint[:1].isdigit() else constraint
    try:
        return "" if constraint == "*" else str(SpecifierSet(standard))
    except InvalidSpecifier:
        return ",".join(_clauses(constraint))


def python_specifier(constraint: str) -> str:
    """Like `specifier`. Since there is no Python 2.8, `~2.7 || ^3.6` has no gap that cannot be written."""
    if "|" in constraint and allows(constraint, "2.7.18"):
        constraint += " || >=2.8,<3.0"
    return specifier(constraint)


def _clauses(constraint: str) -> Iterator[str]:
    """Yield the bounds of a constraint that may have alternatives.

    PEP 440 has no "or", so the gaps between them are excluded. Below a gap that cannot be written, the
    alternatives are dropped: a version that the project forbids is never allowed.
    """
    from poetry.core.constraints.version import parse_constraint

    parsed = parse_constraint(constraint)
    if parsed.is_empty():
        raise ValueError(f"no version satisfies {constraint}")
    *lower, highest = parsed.flatten()
    lowest = highest
    excluded: list[str] = []
    for one in reversed(lower):
        if (gap := _gap(one, lowest)) is None:
            break
        lowest, excluded = one, gap + excluded
    if lowest.min and lowest.min == highest.max:
        yield f"=={lowest.min}"
        return
    if lowest.min:
        yield (">=" if lowest.include_min else ">") + str(lowest.min).removesuffix(".dev0")
    if highest.max:
        yield ("<=" if highest.include_max else "<") + str(highest.max).removesuffix(".dev0")
    yield from excluded


def _gap(below: Any, above: Any) -> list[str] | None:
    """Return the clauses that exclude the versions between two ranges, or None if no clauses can."""
    if below.max == above.min:
        return [f"!={above.min}"]
    if below.include_max or not above.include_min:
        return None
    ends = [re.sub(r"(\.0)*(\.dev0)?$", "", str(end)).split(".") for end in (below.max, above.min)]
    if not all(part.isdigit() for end in ends for part in end):
        return None
    length = max(map(len, ends))
    start, stop = (end + ["0"] * (length - len(end)) for end in ends)
    numbers = range(int(start[-1]), int(stop[-1]))
    if start[:-1] != stop[:-1] or numbers.stop - numbers.start > _MAX_EXCLUSIONS:
        return None
    return [f"!={'.'.join([*start[:-1], str(number)])}.*" for number in numbers]
