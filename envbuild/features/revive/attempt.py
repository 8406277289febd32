"""One try of a draft, and the faults that it showed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

from envbuild.base import logs
from envbuild.base.logs import shorten
from envbuild.build.containers import StepFailed
from envbuild.check import imports, libraries
from envbuild.check.code_uses import code_uses
from envbuild.check.imports import Failure
from envbuild.check.result import Outcome
from envbuild.errors import EnvbuildError
from envbuild.features.revive.draft import Draft
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI

_LOG_LINES = 400
_FAILED_BUILD = re.compile(r"error: (\S+) cannot be built from source|The package `(\S+)` requires")
_TELLING = re.compile(r"(?i)\berror:|Error:|Exception:|not found|requires `")
# What the builder says of every failure.
_GENERAL = re.compile("cannot be built|Failed to build|build backend|Download error")


class Stage(IntEnum):
    """How far a draft got."""

    PLANNING = 0
    LOCKING = 1
    BUILDING = 2
    CHECKING = 3


@dataclass(frozen=True)
class Fault:
    """One thing that keeps an attempt from passing."""

    kind: str
    """`build`, `python`, `import`, `library`, or the name of another check."""
    subject: str
    """The package, name or library that is affected."""
    evidence: str
    """The error, in one line."""
    log: str = field(default="", compare=False)
    """All the text in which to look for symptoms."""
    failure: Failure | None = field(default=None, compare=False)

    @property
    def is_failed_import(self) -> bool:
        """Whether a module cannot be imported, and does not just lack an attribute."""
        return self.failure is not None and not self.failure.is_attribute

    def persists_in(self, attempt: "Attempt") -> bool:
        """Return whether the same name is still missing, though the error's words may differ."""
        return any(
            (one.kind, one.subject, _gist(one)) == (self.kind, self.subject, _gist(self))
            for one in attempt.faults
        )


def _gist(fault: Fault) -> str:
    """Return the start of an import's error. Its end often has paths and advice, which vary by release."""
    if fault.failure:
        return "" if fault.failure.is_attribute else fault.log[:60]
    return fault.evidence if fault.kind == "build" else ""


@dataclass(frozen=True)
class Attempt:
    """A draft, with what came of locking it, and of building and checking it if that has been done."""

    draft: Draft
    environment: Environment | None = None
    locked: Locked | None = None
    error: EnvbuildError | None = None
    """Why it could not be planned, locked or built."""
    outcome: Outcome | None = None
    faults: Sequence[Fault] = ()
    owners: Mapping[str, str] = field(default_factory=dict)
    """The package of each module in the image, if an import failed."""

    def with_outcome(self, outcome: Outcome) -> "Attempt":
        """Return the attempt with the faults that its build and its checks showed."""
        assert self.environment and self.locked
        if outcome.error:
            return replace(self, outcome=outcome, error=outcome.error, faults=[_build_fault(outcome.error)])
        faults: list[Fault] = []
        owners: dict[str, str] = {}
        failed = (check for check in outcome.checks if check.verdict.status == "failed")
        # A missing module or library is often the cause of what the other checks report.
        for check in sorted(failed, key=lambda one: one.name != imports.NAME):
            if check.name == imports.NAME and check.log:
                found, owners = _import_faults(check.log, self.environment, self.locked)
            else:
                needed = check.verdict.metrics.get(libraries.NEEDED_BY, {}).items()
                found = [Fault("library", name, f"{path} needs {name}", name) for name, path in needed]
            evidence = f"the check {check.name} failed: {check.verdict.reason}"
            faults += found or [Fault(check.name, check.name, evidence)]
        return replace(self, outcome=outcome, faults=faults, owners=owners)

    @property
    def stage(self) -> Stage:
        if not self.locked:
            return Stage.LOCKING if self.environment else Stage.PLANNING
        return Stage.BUILDING if self.error else Stage.CHECKING

    @property
    def rank(self) -> tuple[int, int, int]:
        """Higher is better. A module that cannot be imported hides the names in it, so it counts first."""
        broken = sum(one.is_failed_import for one in self.faults)
        return self.stage, -broken, -len(self.faults)

    def fixes(self, fault: Fault, before: "Attempt") -> bool:
        """Return whether a fault of an earlier attempt is gone, and not just hidden by a worse one."""
        return self.stage >= before.stage and not fault.persists_in(self) and not self.breaks(before)

    def breaks(self, before: "Attempt") -> bool:
        """Return whether something fails now that was seen to work in an earlier attempt."""
        if before.stage < Stage.CHECKING:
            return False
        failed = {one.subject for one in before.faults}
        hidden = {one.subject.partition(".")[0] for one in before.faults if one.is_failed_import}
        needed = (one for one in self.faults if one.kind == "python" or (one.failure and one.failure.use))
        return any(
            one.subject not in failed and one.subject.partition(".")[0] not in hidden for one in needed
        )


def python_of(locked: Locked) -> str:
    """Return the locked Python's MAJOR.MINOR, or nothing if a base image provides it."""
    file = locked.section(CONDA.name).installed().get("python")
    return ".".join(file.version.split(".")[:2]) if file else ""


def python_packages(locked: Locked) -> dict[str, str]:
    """Return the version of each Python distribution, whether pip or conda installs it."""
    from_conda = (text for file in locked.section(CONDA.name).installed().values() for text in file.provides)
    versions = dict(text.partition("==")[::2] for text in from_conda)
    return versions | {name: file.version for name, file in locked.section(PYPI.name).installed().items()}


def _build_fault(error: EnvbuildError) -> Fault:
    lines = (
        logs.last_lines(error.log, _LOG_LINES) if isinstance(error, StepFailed) else error.cause.splitlines()
    )
    text = "\n".join(lines).rpartition(" from source\n")[2]
    found = _FAILED_BUILD.search(text)
    telling = [
        line.strip() for line in text.splitlines() if _TELLING.search(line) and not _GENERAL.search(line)
    ]
    subject = (found[1] or found[2]) if found else ""
    start = f"{subject} does not build from source" if subject else error.cause.splitlines()[0]
    return Fault("build", subject, f"{start}: {shorten(telling[0])}" if telling else start, text)


def _import_faults(log: Path, environment: Environment, locked: Locked) -> tuple[list[Fault], dict[str, str]]:
    code = code_uses(environment, locked)
    asked = list(imports.requests(environment, locked, code).values())
    with log.open(encoding="utf-8", errors="replace") as lines:
        report = imports.read_report(lines, asked, code)
    faults = {"": Fault("python", "python", code.wrong_python)} if code.wrong_python else {}
    if not report:
        return list(faults.values()), {}
    for one in report.failures:
        if not one.excuse:
            faults.setdefault(one.name, Fault("import", one.name, str(one), "\n".join(one.errors), one))
    return list(faults.values()), dict(report.owners)
