"""Timing, memory and the table."""

import os
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

US = "envbuild"


class Row(NamedTuple):
    case: str
    against: tuple[str, str] | None = None
    """The case and the contender that envbuild's figure is divided by."""


class Results:
    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[float]] = defaultdict(list)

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
        ended = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            peak = pool.submit(_peak_megabytes, process.pid, ended)
            try:
                if process.wait():
                    raise SystemExit(Path(log.name).read_text())
            finally:
                ended.set()
        return peak.result()

    def table(self, rows: Iterable[Row]) -> Iterator[str]:
        yield "| Case | envbuild | Against | | Ratio | Runs |"
        yield "|---|--:|---|--:|--:|--:|"
        for row in rows:
            samples = self.samples[row.case, US]
            if not samples or (row.against and not self.samples[row.against]):
                continue
            mine = statistics.median(samples)
            cells = [row.case, _shown(mine), "", "", ""]
            if row.against:
                case, who = row.against
                other = statistics.median(self.samples[row.against])
                cells[2:] = [
                    who if case == row.case else f"{case}, {who}",
                    _shown(other),
                    f"{mine / other:.2f}",
                ]
            yield f"| {' | '.join(cells)} | {len(samples)} |"


def _peak_megabytes(pid: int, ended: threading.Event) -> float:
    """Read while it runs, since what wait4 reports is never less than its parent's size."""
    kilobytes = 0
    while not ended.wait(0.05):
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                kilobytes = int(found[1])
    return kilobytes * 1024 / 1e6


def _shown(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
