"""Read a check's verdict from its exit status and its output. docs/checks.md states the protocol."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from envbuild import logs
from envbuild.check.result import Verdict

SKIP_STATUS = 77
_METRICS = "envbuild-metrics:"


def judge(status: int, log: Path) -> Verdict:
    metrics: dict[str, Any] = {}
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith(_METRICS):
                with suppress(ValueError, TypeError, RecursionError):
                    # NaN is not JSON, and would break whoever reads ours.
                    metrics |= json.loads(line.removeprefix(_METRICS), parse_constant=lambda _name: None)
    if status == 0:
        return Verdict("passed", None, metrics)
    if status == SKIP_STATUS:
        return Verdict("skipped", last_words(log) or "it gave no reason", metrics)
    return Verdict("failed", last_words(log) or f"it exited with status {status}", metrics)


def last_words(log: Path) -> str:
    return next(
        (line.strip() for line in reversed(logs.last_lines(log, 20)) if not line.startswith(_METRICS)), ""
    )
