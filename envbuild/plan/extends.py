"""Merge each entry of `environments` over the entries that it extends."""

from collections.abc import Callable

from envbuild.base.parsing.text import place_of
from envbuild.errors import Problem, suggest
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec, overlay


def extended_entries(
    matrix: Matrix, cleaned: Callable[[EnvironmentSpec], EnvironmentSpec], problems: list[Problem]
) -> dict[str, EnvironmentSpec]:
    """Return every entry, in the matrix's order. `cleaned` is applied to each as it is written.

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
            entry = cleaned(written[name] if is_own else shipped.pop(name))
            chain.append((name if is_own else None, entry))
            name = entry.extends
        merged = done.get(name) if name else None
        for name, entry in reversed(chain):
            merged = merged.model_copy(update=overlay(merged, entry)) if merged else entry
            if name:
                done[name] = merged
    return {name: done[name] for name in written}


def _broken_link(name: str, is_cycle: bool, matrix: Matrix) -> Problem:
    if is_cycle:
        return Problem(place_of(name), f"'{name}' extends itself", "Remove this line.")
    known = [*matrix.spec.environments, *matrix.extendable]
    return Problem(place_of(name), f"there is no entry '{name}' to extend", suggest(name, known))
