"""Repair a draft round by round, until it passes or nothing more helps."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from envbuild.base.logs import printable
from envbuild.base.progress import say
from envbuild.features.revive import lock_repairs
from envbuild.features.revive.attempt import Attempt, Fault
from envbuild.features.revive.conflict_repairs import ConflictRepairs
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.image_repairs import ImageRepairs
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.precautions import precautions
from envbuild.features.revive.runner import DraftRunner
from envbuild.lock.conflicts.trials import Trials
from envbuild.lock.resolution import Unresolved
from envbuild.net.urls import redact

MAX_LOCK_EDITS = 40
# Generous, so that a busy machine makes the same choices as an idle one.
_TRIAL_SECONDS = 240


class _OutOfRounds(Exception):
    """Every round has been used."""


class RepairLoop:
    """Runs the rounds for one repository. A round builds and checks one image."""

    def __init__(
        self, runner: DraftRunner, packages: Packages, rounds: int, *, python_is_stated: bool
    ) -> None:
        self._runner, self._packages, self._limit = runner, packages, rounds
        self._python_is_stated = python_is_stated
        self._built: dict[str, Attempt] = {}
        self._said: set[str] = set()
        self._hopeless: set[Fault] = set()
        self.is_out_of_rounds = False

    @property
    def rounds(self) -> int:
        return len(self._built)

    def run(self, draft: Draft) -> Attempt:
        """Return the attempt that passed, or else the best."""
        self._said.update(draft.decisions)
        current = best = self._attempt(draft)
        seen = {current.draft.content}
        try:
            while current.faults and (better := self._next(current, seen)):
                current = better
                seen.add(current.draft.content)
                best = max(current, best, key=lambda one: one.rank)
        except _OutOfRounds:
            self.is_out_of_rounds = True
        return best

    def _next(self, current: Attempt, seen: Collection[str]) -> Attempt | None:
        return next((one for one in self._better(current) if one.draft.content not in seen), None)

    def _better(self, current: Attempt) -> Iterator[Attempt]:
        """Yield attempts that each fix one of the current faults, and break nothing that worked."""
        repairs = ImageRepairs(current, self._packages, self._attempt)
        if (draft := repairs.with_additions()) != current.draft:
            attempt = self._attempt(draft)
            if any(attempt.fixes(fault, current) for fault in current.faults):
                yield attempt
            # What it could not add is not worth another try.
            current = replace(current, draft=replace(current.draft, tried=attempt.draft.tried))
            repairs = ImageRepairs(current, self._packages, self._attempt)
        for fault in current.faults:
            if fault not in self._hopeless:
                yield from (one for one in repairs.repairs(fault) if one.fixes(fault, current))
                self._hopeless.add(fault)

    def _attempt(self, draft: Draft, fixed: str = "") -> Attempt:
        """Lock, build and check a draft, without changing its entry for the package `fixed`."""
        locking = self.lock(draft, fixed)
        if not locking.locked:
            return locking
        if known := self._built.get(locking.draft.content):
            return replace(known, draft=locking.draft)
        if self.rounds == self._limit:
            raise _OutOfRounds
        self._tell(locking.draft)
        say(f"Round {self.rounds + 1} of at most {self._limit}")
        attempt = self._built[locking.draft.content] = self._runner.try_build(locking.draft)
        for fault in attempt.faults[:5]:
            say(f"  Found: {printable(fault.evidence)}")
        return attempt

    def lock(self, draft: Draft, fixed: str = "") -> Attempt:
        """Lock a draft, with the edits that this takes and those that avoid known faults."""
        return self._with_precautions(self._lock(draft, fixed), fixed)

    def _lock(self, draft: Draft, fixed: str) -> Attempt:
        """Return the first draft that locks, or else the last that was tried."""
        seen = {draft.content}
        locking = self._runner.try_lock(draft)
        while locking.error and len(seen) <= MAX_LOCK_EDITS:
            edits = (one for one in self._lock_repairs(locking, fixed) if one.content not in seen)
            if not (edited := next((one for one in edits if not self._runner.takes_a_namesake(one)), None)):
                break
            self._tell(edited)
            seen.add(edited.content)
            locking = self._runner.try_lock(edited)
        return locking

    def _lock_repairs(self, locking: Attempt, fixed: str) -> Iterator[Draft]:
        if isinstance(locking.error, Unresolved):
            failure = locking.error.failure
            trials = Trials(
                failure, self._runner.users_files(failure), self._runner.resolvers, _TRIAL_SECONDS
            )
            return ConflictRepairs(
                locking.draft, failure, trials, self._packages, fixed, self._python_is_stated
            ).repairs()
        return lock_repairs.repairs(locking, self._packages, self._runner.path)

    def _with_precautions(self, locking: Attempt, fixed: str) -> Attempt:
        tried: set[str] = set()
        while locking.locked:
            untried = (one for one in precautions(locking, self._packages) if one.name not in tried)
            if not (found := next(untried, None)):
                break
            tried.add(found.name)
            if found.is_essential:
                result = self._lock(found.draft, fixed)
            else:
                result = self._runner.try_lock(found.draft)
            if result.locked:
                locking = result
            elif found.otherwise:
                locking = replace(locking, draft=locking.draft.note(f"Warning: {found.otherwise}"))
        return locking

    def _tell(self, draft: Draft) -> None:
        for decision in (one for one in draft.decisions if one not in self._said):
            self._said.add(decision)
            say(f"  Trying {printable(redact(decision))}")
