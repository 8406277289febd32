"""Read a check's verdict from its exit status and its output. docs/checks.md states the protocol."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from envbuild.base import logs
from envbuild.check.result import Verdict

SKIP_STATUS = 77
_METRICS = "envbuild-metrics:"


def judge(status: int, log: Path) -> Verdict:
    """Return the verdict of a check that exited with `status` and wrote `log`."""
    metrics: dict[str, Any] = {}
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith(_METRICS):
                with suppress(ValueError, TypeError, RecursionError):
                    # NaN is not valid JSON, and would break programs that read envbuild's output.
                    metrics |= json.loads(line.removeprefix(_METRICS), parse_constant=lambda _name: None)
    if status == 0:
        return Verdict("passed", None, metrics)
    if status == SKIP_STATUS:
        return Verdict("skipped", last_message(log) or "it gave no reason", metrics)
    return Verdict("failed", last_message(log) or f"it exited with status {status}", metrics)


def last_message(log: Path) -> str:
    """Return the log's last line that does not report metrics, or an empty string."""
    return next(
        (line.strip() for line in reversed(logs.last_lines(log, 20)) if not line.startswith(_METRICS)), ""
    )
