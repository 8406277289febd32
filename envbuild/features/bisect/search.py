"""The sequence behind `envbuild bisect`: verify both ends, search the days, and narrow to packages."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from envbuild.base.progress import say
from envbuild.check.selection import check_names
from envbuild.errors import BuildError, InputError, suggest
from envbuild.features.bisect.days import Boundary, Finding, find_boundary
from envbuild.features.bisect.judge import Judge
from envbuild.features.bisect.locks import DatedLocks, Package, changed, mix, packages
from envbuild.features.bisect.narrowing import Changes, Narrowing
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.workspace import Workspace

_MAX_NAMED = 6


@dataclass(frozen=True)
class PackageChange:
    """A package's version and file in a good lock and in a bad one. They are None where it is absent."""

    name: str
    good: str | None
    bad: str | None
    source: str
    good_file: str | None
    bad_file: str | None
    builds: str | None
    """The package that it is a build requirement of, if it is not in the image."""

    @classmethod
    def of(cls, package: Package, good: Locked, bad: Locked) -> "PackageChange":
        old, old_file = _version_and_file(package, good)
        new, new_file = _version_and_file(package, bad)
        return cls(package.name, old, new, package.source, old_file, new_file, package.builds or None)

    def __str__(self) -> str:
        old, new = (self.good_file, self.bad_file) if self.good == self.bad else (self.good, self.bad)
        role = f", for building {self.builds}" if self.builds else ""
        return f"{self.name} {old or '(absent)'} -> {new or '(absent)'} ({self.source}{role})"


def _version_and_file(package: Package, locked: Locked) -> tuple[str | None, str | None]:
    files = packages(locked)
    # A package that pip does not install may come from conda, as setuptools does.
    file = files.get(package) or files.get(package._replace(source=CONDA.name))
    if not file:
        return None, None
    return file.version or file.commit or file.sha256, file.commit or file.filename


@dataclass(frozen=True)
class Bisection:
    """The days between which an environment broke, and the packages that broke it."""

    boundary: Boundary
    culprits: tuple[PackageChange, ...]
    required: tuple[PackageChange, ...]
    """The changes that the culprits require, and that are harmless without them."""
    check: str | None
    reason: str
    """How the lock with only those changes fails."""
    others_fail: bool
    """Whether the day's other changes fail too, without the culprits."""
    is_minimal: bool
    """False if a part of the culprits could not be built or checked, and so may be enough."""
    left_out: tuple[str, ...]
    """The checks that did not count, because the good day skipped them."""
    builds: int

    def as_json(self) -> dict[str, Any]:
        return {
            "last_good": self.boundary.last_good.isoformat(),
            "first_bad": self.boundary.first_bad.isoformat(),
            "culprits": list(map(asdict, self.culprits)),
            "required": list(map(asdict, self.required)),
            "check": self.check,
            "reason": self.reason,
            "others_fail": self.others_fail,
            "minimal": self.is_minimal,
            "skipped": [
                {"first": one.first.isoformat(), "last": one.last.isoformat(), "reason": one.reason}
                for one in self.boundary.skipped
            ],
            "skipped_checks": list(self.left_out),
            "builds": self.builds,
        }


def bisect(
    workspace: Workspace,
    environment: Environment,
    good: datetime.date,
    bad: datetime.date,
    checks: Sequence[str] = (),
) -> Bisection:
    """Find what turned the checks red between two days. If none is named, every check counts.

    The matrix, the lock, the environment's image and the stored verdicts are left as they are. Raises
    InputError for a wrong argument, and BuildError if the good day is not good or the bad day is not bad.
    """
    if good >= bad:
        cause = f"the good day, {good}, is not before the bad day, {bad}"
        raise InputError(cause, "Give --good a day on which it worked, and --bad a later one.")
    known = check_names(environment, workspace.lock.get(environment.key))
    for name in checks:
        if name not in known:
            raise InputError(f"{environment.name} has no check '{name}'", suggest(name, known))
    locks = DatedLocks(workspace, environment)
    with Judge(workspace, environment, checks) as judge:
        say(f"{environment.name}: searching as_of for {' and '.join(locks.sources)}, from {good} to {bad}")
        search = _Search(locks, judge)
        search.verify_ends(good, bad)
        return search.narrow(find_boundary(good, bad, search.day))


@dataclass
class _Search:
    locks: DatedLocks
    judge: Judge

    def day(self, day: datetime.date) -> Finding:
        try:
            locked = self.locks.lock(day)
        except (InputError, BuildError) as error:
            identity = re.sub(r"\d{4}-\d\d-\d\d[\w:.+-]*", "", error.cause)
            finding = Finding("skipped", f"it cannot be locked: {error}", identity=identity)
            say(f"{day}: {_summary(finding)}")
            return finding
        return self._judged(str(day), locked)

    def verify_ends(self, good: datetime.date, bad: datetime.date) -> None:
        first = self.day(good)
        if first.status == "bad":
            raise BuildError(f"the good day, {good}, fails: {first.reason}", "Give --good an earlier day.")
        if first.status == "skipped":
            raise BuildError(f"the good day, {good}, cannot be judged: {first.reason}")
        last = self.day(bad)
        if last.status == "skipped":
            raise BuildError(f"the bad day, {bad}, cannot be judged: {last.reason}")
        if last.status == "good":
            cause = f"the bad day, {bad}, passes"
            way_out = "Give --bad a later day, or add a check that fails."
            if left_out := self.judge.left_out:
                cause += f", apart from the checks that the good day skipped: {', '.join(left_out)}"
            if last.identity == first.identity:
                dated = " and ".join(self.locks.sources)
                way_out = f"It has the same lock as {good}, so as_of for {dated} changes nothing. {way_out}"
            raise BuildError(cause, way_out)

    def narrow(self, boundary: Boundary) -> Bisection:
        good, bad = self.locks.lock(boundary.last_good), self.locks.lock(boundary.first_bad)
        environment = self.locks.environment(boundary.first_bad)

        def mixed(failing: Locked, taken: Changes) -> Locked:
            return mix(environment, good, failing, taken, self.locks.resolvers)

        def judged(locked: Locked) -> Finding:
            return self._judged(f"{boundary.last_good} with new {_names(changed(good, locked))}", locked)

        def described(changes: Changes, locked: Locked) -> tuple[PackageChange, ...]:
            return tuple(PackageChange.of(package, good, locked) for package in sorted(changes))

        everything = changed(good, bad)
        say(f"{boundary.first_bad} is the first bad day. It changes {_names(everything)}")
        narrowing = Narrowing(good, mixed, judged)
        cause = narrowing.cause(bad)
        # Holding the culprits back is a cure only if the rest is harmless.
        rest = narrowing.failing(bad, everything - cause.culprits)
        others_fail = rest is not None and not cause.culprits <= changed(good, rest)
        if rest and others_fail and len(cause.culprits) > 1:
            cause = min(cause, narrowing.cause(rest), key=lambda one: len(one.culprits))
        finding = self.judge.judge(cause.lock)
        return Bisection(
            boundary,
            described(cause.culprits, cause.lock),
            described(cause.required, cause.lock),
            finding.check,
            finding.reason,
            others_fail,
            not any(part < cause.culprits | cause.required for part in narrowing.unjudged),
            tuple(self.judge.left_out),
            self.judge.builds,
        )

    def _judged(self, title: str, locked: Locked) -> Finding:
        if self.judge.knows(locked):
            finding = self.judge.judge(locked)
            say(f"{title}: {finding.status}, like the earlier build of the same files")
        else:
            say(f"{title}: building")
            finding = self.judge.judge(locked)
            say(f"{title}: {_summary(finding)}")
        return finding


def _summary(finding: Finding) -> str:
    return f"{finding.status}, since {finding.reason}" if finding.reason else finding.status


def _names(changes: Changes) -> str:
    names = sorted({package.name for package in changes})
    rest = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {rest} more" if rest > 0 else "")
