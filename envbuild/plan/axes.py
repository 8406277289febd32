"""Merge each entry under `environments` over what it extends, and expand its axes into named combinations."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from envbuild.base.parsing.document import repeated
from envbuild.base.parsing.text import located, place_of
from envbuild.errors import Problem, suggest
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import MAX_ENVIRONMENTS, EnvironmentSpec, overlay, too_many
from envbuild.plan import version_ranges

# An image tag may have 128 characters, and published tags add a hash to the name.
MAX_NAME = 100

_Versions = Mapping[str, tuple[str, ...]]
Choice = dict[str, str | None]
"""Maps component names to versions. None leaves the version to the compatibility rules."""


def merged_entries(matrix: Matrix, problems: list[Problem]) -> dict[str, EnvironmentSpec]:
    """Return every entry, merged over the entries that it extends and over the defaults.

    Raises MatrixError if they would expand to more than MAX_ENVIRONMENTS environments.
    """
    defaults = _normalised(matrix.spec.defaults, problems)
    entries = {}
    total = 0
    for pattern, own in _extended_entries(matrix, problems).items():
        entries[pattern] = spec = overlay(defaults, own)
        problems += _unmatched_exclusions(own.exclude, spec.components)
        total += math.prod(len(values) or 1 for values in spec.components.values())
        if total > MAX_ENVIRONMENTS:
            raise too_many(pattern)
    return entries


def _normalised(spec: EnvironmentSpec, problems: list[Problem]) -> EnvironmentSpec:
    """Return the entry with lower-case component names, and report duplicate components and checks."""
    first: dict[str, str] = {}
    for check in spec.checks:
        if first.setdefault(check.name, check.name) is not check.name:
            problems.append(repeated(check.name, first[check.name]))
    return spec.model_copy(update={"components": lower_keys(spec.components, problems)})


def _extended_entries(matrix: Matrix, problems: list[Problem]) -> dict[str, EnvironmentSpec]:
    """Return every entry, in the matrix's order, merged over those that it extends.

    Each entry is merged once, over its finished parent, so a chain of any length costs one step for each.
    """
    written, done = matrix.spec.environments, dict[str, EnvironmentSpec]()
    for start in written:
        # Each link has its entry's name, or None for an entry of a shipped matrix.
        chain: list[tuple[str | None, EnvironmentSpec]] = []
        seen, shipped = set[str](), dict(matrix.extendable)
        name: str | None = start
        while name and name not in done:
            is_own = name in written and name not in seen
            if not is_own and name not in shipped:
                problems.append(_broken_link(name, name in seen, matrix))
                break
            seen.add(name)
            entry = _normalised(written[name] if is_own else shipped.pop(name), problems)
            chain.append((name if is_own else None, entry))
            name = entry.extends
        merged = done.get(name) if name else None
        for name, entry in reversed(chain):
            merged = overlay(merged, entry) if merged else entry
            if name:
                done[name] = merged
    return {name: done[name] for name in written}


def _broken_link(name: str, is_cycle: bool, matrix: Matrix) -> Problem:
    if is_cycle:
        return Problem(place_of(name), f"'{name}' extends itself", "Remove this line.")
    known = [*matrix.spec.environments, *matrix.extendable]
    return Problem(place_of(name), f"there is no entry '{name}' to extend", suggest(name, known))


def lower_keys(written: _Versions, problems: list[Problem]) -> dict[str, tuple[str, ...]]:
    """Return the mapping with lower-case keys, and report keys that differ only in case."""
    result: dict[str, tuple[str, ...]] = {}
    for key, values in written.items():
        name = located(key.lower(), place_of(key))
        if name in result:
            problems.append(repeated(key, next(known for known in result if known == name)))
        result.setdefault(name, values)
    return result


def expand(pattern: str, spec: EnvironmentSpec, problems: list[Problem]) -> Iterator[tuple[str, Choice]]:
    """Yield the name and the versions of each combination that `exclude` does not remove."""
    axes = spec.components
    fields = [field.lower() for field in re.findall(r"\{([^{}]*)\}", pattern)]
    if unknown := [field for field in fields if not axes.get(field)]:
        cause = f"the name uses {{{unknown[0]}}}, but no component of that name has a version here"
        problems.append(Problem(place_of(pattern), cause, suggest(unknown[0], axes)))
        return
    excluded = [lower_keys(entry, problems) for entry in spec.exclude if entry]
    seen: dict[str, Choice] = {}
    for values in itertools.product(*(values or (None,) for values in axes.values())):
        choice = dict(zip(axes, values, strict=True))
        if any(matches(entry, choice) for entry in excluded):
            continue
        name = _name(pattern, choice)
        if name in seen:
            problems.append(_name_collision(name, seen[name], choice, fields))
        elif problem := _bad_name(name):
            problems.append(problem)
        else:
            seen[name] = choice
            yield name, choice
    if not seen and excluded and not problems:
        cause = f"'exclude' leaves nothing of '{pattern}'"
        problems.append(Problem(place_of(pattern), cause, "Exclude less, or remove the entry."))


def matches(entry: _Versions, choice: Choice) -> bool:
    """Return whether a combination matches every key of an `exclude` entry."""
    return all(
        (chosen := choice.get(key)) and version_ranges.within(chosen, values) for key, values in entry.items()
    )


def _unmatched_exclusions(exclude: Iterable[_Versions], components: _Versions) -> Iterator[Problem]:
    """Yield a problem for each exclusion that can match nothing.

    Such an exclusion is a mistake, and would silently build too many environments.
    """
    for entry in exclude:
        for key, values in entry.items():
            axis = components.get(key.lower())
            if axis is None:
                cause = f"'exclude' names '{key}', which is not under 'components'"
                yield Problem(place_of(key), cause, suggest(key, components))
            elif not any(version_ranges.within(version, values) for version in axis):
                cause = f"'exclude' names {key} {', '.join(values)}, which is not one of its versions"
                yield Problem(place_of(key), cause, f"Choose from: {', '.join(axis)}.")


def _name(pattern: str, choice: Choice) -> str:
    name = re.sub(r"\{([^{}]*)\}", lambda field: str(choice[field[1].lower()]).replace(".", ""), pattern)
    return located(name, place_of(pattern))


def _name_collision(name: str, first: Choice, second: Choice, fields: list[str]) -> Problem:
    """Return the problem to report when two combinations get the same name."""
    differing = [key for key in first if first[key] is not second[key]]
    axis = next((key for key in differing if key not in fields), differing[0])
    cause = (
        f"{axis} {second[axis]} here and {axis} {first[axis]} at {place_of(first[axis])} "
        f"both give the name '{name}'"
    )
    way_out = "Remove one, or give it an entry of its own."
    if axis not in fields:
        way_out = f"Put {{{axis}}} in the name at {place_of(name)}."
    return Problem(place_of(second[axis]), cause, way_out)


def _bad_name(name: str) -> Problem | None:
    if bad := re.search(r"^[.-]|[^A-Za-z0-9_.-]", name):
        where = "start with" if bad[0] in ".-" else "hold"
        cause = f"the environment name '{name}' becomes an image tag, which cannot {where} {bad[0]!r}"
        return Problem(place_of(name), cause, "Use letters, digits, '_', '.' and '-'.")
    if not 0 < len(name) <= MAX_NAME:
        return Problem(place_of(name), f"an environment name has 1 to {MAX_NAME} characters", "Rename it.")
    return None
