"""The error for a build step that failed."""

from pathlib import Path

from envbuild.base import logs
from envbuild.errors import BuildError, HostError


class StepFailed(BuildError):
    """A build step failed. `log` has all that it printed."""

    def __init__(self, cause: str, log: Path) -> None:
        super().__init__(cause, f"Full log: {log}")
        self.log = log


def failure(image: str, stage: str, log: Path, remark: str = "") -> BuildError | HostError:
    """Return the error for a failed step, with the end of its log. A full disk is a HostError."""
    lines = logs.last_lines(log, 20)
    if remark:
        lines.append(remark)
    cause = f"{image}: layer '{stage}' failed to build\n" + "\n".join(f"  | {line}" for line in lines)
    if "no space left on device" in cause.lower():
        return HostError(cause, f"The engine's disk is full: free some (`envbuild clean`). Full log: {log}")
    return StepFailed(cause, log)
