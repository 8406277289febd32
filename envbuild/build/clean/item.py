"""The unit in which `envbuild clean` reports and frees disk space."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Item:
    """One kind of thing that takes up disk space, with a function that frees it."""

    title: str
    count: int
    size: int | None
    """The size in bytes, or None if there is no separate size, as for images that share layers."""
    free: Callable[[], None]
    kept_by_default: bool = False
    """Whether only `--all` frees it, because it is a result or may be impossible to get again."""
