"""Print tables and JSON on stdout."""

import json
import sys
from collections.abc import Iterable, Sequence


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table. On a terminal it is wrapped to fit, and in a pipe each row is one line."""
    table = [list(headings), *map(list, rows)]
    if sys.stdout.isatty() and len(table) < 500:
        _print_rich(table)
        return
    widths = [max(len(row[column]) for row in table) for column in range(len(headings) - 1)]
    for row in table:
        print("  ".join([*map(str.ljust, row, widths), row[-1]]).rstrip())


def _print_rich(rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    styles = {"passed": "green", "failed": "bold red", "skipped": "yellow", "stale": "yellow"}
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold", no_wrap=heading != rows[0][-1])
    for row in rows[1:]:
        table.add_row(*(Text(cell, styles.get(cell, "")) for cell in row))
    Console().print(table)
