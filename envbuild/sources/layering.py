"""Share out one solution among layers: each package goes to the lowest layer that needs it."""

from collections.abc import Callable, Iterable, Mapping


def share_out(
    roots: Mapping[str, Iterable[str]], needs: Callable[[str], Iterable[str]]
) -> dict[str, list[str]]:
    """A group with a slash in its name is thrown away after its build, so it gives later layers nothing."""
    below: set[str] = set()
    result = {}
    for group, names in roots.items():
        own: set[str] = set()
        waiting = list(names)
        while waiting:
            if (name := waiting.pop()) not in own and name not in below:
                own.add(name)
                waiting += needs(name)
        result[group] = sorted(own)
        if "/" not in group:
            below |= own
    return result
