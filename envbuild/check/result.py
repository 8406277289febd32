"""What came of checks and builds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from envbuild.errors import EnvbuildError

Status = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CheckResult:
    name: str
    verdict: Verdict
    seconds: float
    log: Path | None

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "status": self.verdict.status,
            "seconds": round(self.seconds, 2),
            "reason": self.verdict.reason,
            "metrics": dict(self.verdict.metrics),
        }


@dataclass(frozen=True)
class Outcome:
    """The result for one environment: its image, its checks, or the error that stopped it."""

    name: str
    image: str
    id: str | None = None
    size: int | None = None
    checks: tuple[CheckResult, ...] = ()
    error: EnvbuildError | None = None

    @property
    def exit_status(self) -> int:
        if self.error:
            return self.error.exit_status
        return int(any(check.verdict.status == "failed" for check in self.checks))

    @property
    def ok(self) -> bool:
        """Whether there was no error and no check failed. A skipped check is not a failure."""
        return self.exit_status == 0

    def as_json(self) -> dict[str, Any]:
        checks = [check.as_json() for check in self.checks]
        fields = {"name": self.name, "image": self.image, "id": self.id, "size": self.size, "checks": checks}
        return fields | ({"error": str(self.error)} if self.error else {})
