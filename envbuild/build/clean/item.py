"""One kind of thing that takes up disk."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Item:
    title: str
    count: int
    size: int | None
    """None where the engine's layers are shared, so that no size of their own exists."""
    free: Callable[[], None]
    precious: bool = False
    """Freed only by `--all`: it is a result, or may not be had again."""
