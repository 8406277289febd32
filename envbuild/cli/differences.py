"""Print the differences between two images, or between two locks, as a table."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from envbuild.base.logs import printable
from envbuild.cli.output import print_table

if TYPE_CHECKING:
    from envbuild.image.contents import Difference
    from envbuild.lock.diff import Change

_SHOWN_PER_LAYER = 20


def print_differences(differences: "Sequence[Difference]") -> None:
    counts: Counter[str] = Counter()
    rows = []
    for one in sorted(differences, key=lambda one: one.layer):
        counts[one.layer] += 1
        if counts[one.layer] <= _SHOWN_PER_LAYER:
            rows.append((one.layer, printable(one.path), printable(one.change)))
    if rows:
        print_table(("Layer", "File", "Change"), rows)
    for layer, count in counts.items():
        if count > _SHOWN_PER_LAYER:
            print(f"{layer}: {count - _SHOWN_PER_LAYER} more, which --json lists")


def print_lock_changes(changes: "Sequence[Change]") -> None:
    rows = ((one.environment, one.package, one.old or "-", one.new or "-") for one in changes)
    print_table(("Environment", "Package", "Was", "Is"), rows)
