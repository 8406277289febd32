"""Tell which versions of Python have a module in their standard library."""

from functools import cache

from stdlib_list import short_versions, stdlib_list

from envbuild.base.versions import numbers

# The lists follow Python's documentation, which leaves these out.
_UNLISTED = {"__future__", "__main__"}
# Some lists have the folder that holds libpython.
_NOT_MODULES = {"lib"}


@cache
def _tops() -> dict[tuple[int, int], frozenset[str]]:
    versions = {text: numbers(text) for text in short_versions}
    return {
        (major, minor): frozenset(
            {name.partition(".")[0] for name in stdlib_list(text)} - _NOT_MODULES | _UNLISTED
        )
        for text, (major, minor) in versions.items()
        if text == "2.7" or (major, minor) >= (3, 5)
    }


def pythons_with(top: str) -> list[tuple[int, int]]:
    """Return the versions whose standard library has a top-level module. It is empty for any other module."""
    return [version for version, names in _tops().items() if top in names]
