"""Write the tables in docs/mindspore-versions.md, from the components and from the heavy test's results."""

import datetime
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from envbuild.base import atomic, paths
from envbuild.matrix.load import ComponentCatalogue
from envbuild.matrix.releases import Release
from envbuild.plan import version_ranges

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/mindspore-versions.md"
RESULTS = ROOT / "tests/data/mindspore-versions.json"
MARKER = "<!-- tools/mindspore_versions.py writes the rest of this page. -->\n"
COMPONENTS = ("mindspore", "mindspore-gpu")

Results = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""For each target's key, what is known of the steps "locked" and "built"."""


@dataclass(frozen=True)
class Target:
    """One version of a component, for one platform and one CUDA."""

    component: str
    version: str
    platform: str
    cuda: str = ""

    @property
    def key(self) -> str:
        return " ".join(filter(None, (self.component, self.version, self.platform, self.cuda)))


def targets() -> dict[Target, list[Release]]:
    """Return everything that the components accept, with the rows of their tables that give it."""
    catalogue = ComponentCatalogue(paths.MATRICES / "components")
    found: dict[Target, list[Release]] = {}
    for name in COMPONENTS:
        releases = catalogue[name].releases
        assert releases
        for row in releases.rows:
            for cuda in row.needs.get("cuda", ("",)):
                found.setdefault(Target(name, row.version, str(row.platform), cuda), []).append(row)
    return found


def pythons(rows: list[Release]) -> list[str]:
    return sorted({one for row in rows for one in row.needs["python"]}, key=version_ranges.sort_key)


def read_results() -> dict[str, dict[str, dict[str, Any]]]:
    return dict(json.loads(RESULTS.read_bytes()))


def record(step: str, outcomes: Mapping[Target, Mapping[str, Any] | None]) -> None:
    """Store what a step did for some targets, and rewrite the page. None means that the step failed."""
    results = read_results()
    for target, details in outcomes.items():
        steps = results.setdefault(target.key, {})
        steps.pop(step, None)
        if details is not None:
            steps[step] = {"on": datetime.date.today().isoformat(), **details}
    lines = [
        f" {json.dumps(one.key)}: {json.dumps(results[one.key])}" for one in targets() if results.get(one.key)
    ]
    atomic.write_text(RESULTS, "{\n" + ",\n".join(lines) + "\n}\n")
    main()


def page(results: Results) -> str:
    """Return the whole page: its own text, and the tables below the marker."""
    text = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    tables = (
        *_table("mindspore", "platform", "{}", results),
        *_table("mindspore-gpu", "cuda", "CUDA {}", results),
    )
    return text + MARKER + "".join(f"{line}\n" for line in tables)


def _table(component: str, axis: str, title: str, results: Results) -> Iterator[str]:
    own = {target: rows for target, rows in targets().items() if target.component == component}
    cells = {
        (one.version, getattr(one, axis)): _cell(rows, results.get(one.key, {})) for one, rows in own.items()
    }
    columns = sorted({column for _, column in cells})
    yield from ("", f"## `{component}`", "", _row("Version", *map(title.format, columns)))
    yield "|---" * (len(columns) + 1) + "|"
    rows = {version: [cells.get((version, column), "") for column in columns] for version, _ in cells}
    # Neighbouring versions that differ in nothing else share a row.
    for row, versions in groupby(rows, key=rows.__getitem__):
        yield _row(", ".join(versions), *row)


def _cell(rows: list[Release], steps: Mapping[str, object]) -> str:
    state = "**Built**" if "built" in steps else "Locked" if "locked" in steps else "Listed"
    source = "vendor" if all(row.url for row in rows) else "PyPI"
    return f"{state} ({source}, Python {version_ranges.describe(version_ranges.joined(pythons(rows)))})"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    atomic.write_text(PAGE, page(read_results()))


if __name__ == "__main__":
    main()
