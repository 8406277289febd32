"""One try of a draft, and the faults that it showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from envbuild.check.imports import Failure
from envbuild.check.result import Outcome
from envbuild.features.revive.guess.draft import Draft
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI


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

    def persists_in(self, attempt: "Attempt") -> bool:
        """Return whether the same name is still missing, though the error's words may differ."""
        return any(
            (one.kind, one.subject, _gist(one)) == (self.kind, self.subject, _gist(self))
            for one in attempt.faults
        )


def _gist(fault: Fault) -> str:
    """Return the start of an import's error. Its end often has paths and advice, which vary by release."""
    if not fault.failure:
        return fault.evidence if fault.kind == "build" else ""
    return "" if fault.failure.is_attribute else fault.log[:60]


@dataclass(frozen=True)
class Attempt:
    """A draft, with what came of locking, building and checking it."""

    draft: Draft
    stage: Stage
    outcome: Outcome
    environment: Environment | None = None
    locked: Locked | None = None
    faults: Sequence[Fault] = ()
    owners: Mapping[str, str] = field(default_factory=dict)
    """The package of each module in the image, if an import failed."""

    @property
    def rank(self) -> tuple[int, int, int]:
        """Higher is better. A module that cannot be imported hides the names in it, so it counts first."""
        broken = sum(bool(one.failure and not one.failure.is_attribute) for one in self.faults)
        return self.stage, -broken, -len(self.faults)

    def mends(self, fault: Fault, before: "Attempt") -> bool:
        """Return whether a fault of an earlier attempt is gone, and not just hidden by a worse one."""
        return self.stage >= before.stage and not fault.persists_in(self) and not self.breaks(before)

    def breaks(self, before: "Attempt") -> bool:
        """Return whether something fails now that was seen to work in an earlier attempt."""
        if before.stage < Stage.CHECKING:
            return False
        failed = {one.subject for one in before.faults}
        hidden = {
            one.subject.partition(".")[0]
            for one in before.faults
            if one.failure and not one.failure.is_attribute
        }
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
