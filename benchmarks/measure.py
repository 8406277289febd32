"""Timing, memory and the table."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Results:
    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[float]] = defaultdict(list)
        self.peak_megabytes = 0.0

    def add(self, case: str, who: str, value: float) -> None:
        self.samples[case, who].append(value)
        print(f"{case}, {who}: {value:.2f}", file=sys.stderr, flush=True)

    @contextmanager
    def timed(self, case: str, who: str) -> Iterator[None]:
        os.sync()
        started = time.perf_counter()
        yield
        self.add(case, who, time.perf_counter() - started)

    def envbuild(self, *arguments: str | Path, folder: Path, cache: Path) -> float:
        """Returns the process's peak memory in MB."""
        with (folder.parent / "envbuild.log").open("wb") as log:
            process = subprocess.Popen(
                [Path(sys.executable).with_name("envbuild"), *arguments],
                cwd=folder,
                env={**os.environ, "ENVBUILD_CACHE": str(cache)},
                stdout=log,
                stderr=log,
            )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(Path(log.name).read_text())
        self.peak_megabytes = max(self.peak_megabytes, usage.ru_maxrss / 1000)
        return usage.ru_maxrss / 1000

    def table(self, rows: list[tuple[tuple[str, str], tuple[str, str], float]]) -> Iterator[str]:
        """A row holds what is judged, what it is held against, and the highest ratio that is wanted."""
        yield "| Case | envbuild | Against | | Ratio | Target | Met | Runs |"
        yield "|---|--:|---|--:|--:|--:|---|--:|"
        for ours, theirs, target in rows:
            if self.samples[ours] and self.samples[theirs]:
                mine, other = (statistics.median(self.samples[key]) for key in (ours, theirs))
                against = theirs[1] if theirs[0] == ours[0] else ", ".join(theirs)
                cells = (ours[0], _shown(mine), against, _shown(other), f"{mine / other:.2f}", f"{target:g}")
                met = "yes" if round(mine / other, 2) <= target else "no"
                yield f"| {' | '.join(cells)} | {met} | {len(self.samples[ours])} |"


def _shown(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
