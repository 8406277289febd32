"""Timing, memory and the table."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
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
        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(_peak_megabytes, process)
            if process.wait():
                raise SystemExit(Path(log.name).read_text())
        self.peak_megabytes = max(self.peak_megabytes, peak.result())
        return peak.result()

    def table(self, rows: list[tuple[tuple[str, str], tuple[str, str], float]]) -> Iterator[str]:
        """A row holds what is judged, what it is held against, and the highest ratio that is wanted."""
        yield "| Case | envbuild | Against | | Ratio | Target | Met | Runs |"
        yield "|---|--:|---|--:|--:|--:|---|--:|"
        for ours, theirs, target in rows:
            if self.samples[ours] and self.samples[theirs]:
                mine, other = (statistics.median(self.samples[key]) for key in (ours, theirs))
                against = theirs[1] if theirs[0] == ours[0] else ", ".join(theirs)
                cells = (ours[0], _shown(mine), against, _shown(other), f"{mine / other:.2f}", f"{target:g}")
                met = "yes" if mine / other <= target else "no"
                yield f"| {' | '.join(cells)} | {met} | {len(self.samples[ours])} |"


def _peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Read while it runs, since what wait4 reports is never less than its parent's size."""
    kilobytes = 0
    while process.returncode is None:
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                kilobytes = int(found[1])
        time.sleep(0.01)
    return kilobytes * 1024 / 1e6


def _shown(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
