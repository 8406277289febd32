"""Lock, build and check one draft after another, with indexes and connections that are opened only once."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from envbuild import pipeline
from envbuild.base import logs
from envbuild.base.parsing.text import decode_text, read_bytes
from envbuild.base.progress import say
from envbuild.build.failure import StepFailed
from envbuild.check import imports, libraries
from envbuild.check.code_uses import code_uses
from envbuild.check.result import CheckResult, Outcome
from envbuild.check.runner import CheckOptions
from envbuild.errors import EnvbuildError, HostError, InputError, as_envbuild_error
from envbuild.features.edit import saving
from envbuild.features.revive.attempt import Attempt, Fault, Stage, python_packages
from envbuild.features.revive.guess.access import of_repository
from envbuild.features.revive.guess.draft import Draft
from envbuild.features.revive.private_sources import NamesakeError, namesakes
from envbuild.lock import file as lock_file
from envbuild.lock.conflicts.trials import Failure
from envbuild.lock.environment import why_stale
from envbuild.lock.model import Locked
from envbuild.lock.resolvers import Resolvers
from envbuild.matrix.load import load_matrix
from envbuild.plan.model import Environment
from envbuild.plan.planner import make_plan
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.store.artifact import Artifact
from envbuild.workspace import Workspace
from envbuild.workspace.trust import gate
from envbuild.workspace.trust.gate import Untrusted

_LOG_LINES = 400
_FAILED_BUILD = re.compile(r"error: (\S+) cannot be built from source|The package `(\S+)` requires")
_TELLING = re.compile(r"(?i)\berror:|Error:|Exception:|not found|requires `")
# What the builder says of every failure.
_GENERAL = re.compile("cannot be built|Failed to build|build backend|Download error")


@dataclass(frozen=True)
class Locking:
    """What came of locking a draft: its entry, or an error."""

    draft: Draft
    environment: Environment | None = None
    locked: Locked | None = None
    error: EnvbuildError | None = None


class Bench:
    """Tries one draft after another in one session. Only `save` writes the matrix and the lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        """The workspace of the draft that was locked last, or at first that of the user's file."""
        self.location, self.lock_path = workspace.location, workspace.lock_path
        path = self.location.path
        saving.refuse_shipped(path)
        if not path.exists():
            gate.require(path, of_repository(path), workspace.project.source.trust_command)
        workspace.require_trust()
        self.before = {
            path: read_bytes(path) if os.path.lexists(path) else None,
            self.lock_path: saving.contents(self.lock_path),
        }
        """The user's files, as they were at the start."""
        self._users_lock = lock_file.read_lock(self.lock_path)
        self._first: Environment | None = None
        self._entries: dict[str, Locked] = {}
        """The entry of each draft that could be locked, by the draft's content."""

    @cached_property
    def resolvers(self) -> Resolvers:
        return Resolvers(self.workspace.connections, lambda: self.workspace.engine, explains=False)

    def _resolved(self, lock: dict[str, Locked], environment: Environment) -> dict[str, Locked]:
        updater = replace(self.workspace.lock_updater, make_resolvers=lambda _: self.resolvers)
        return updater.resolved(lock, [environment])

    def users_files(self, failure: Failure) -> list[Artifact]:
        """Return what the user's lock has for the packages of a conflict."""
        own = self._users_lock.get(failure.environment.key)
        is_kept = own and own.section(failure.source.name).request.keeps_versions_of(failure.request)
        return list(own.section(failure.source.name).installed().values()) if own and is_kept else []

    def takes_a_namesake(self, draft: Draft) -> bool:
        """Return whether a draft would take a package that may be private from somewhere else."""
        try:
            self._plan(draft)
        except InputError as error:
            return isinstance(error, NamesakeError)
        return False

    def try_lock(self, draft: Draft) -> Locking:
        environment = None
        try:
            self.workspace, environment = self._plan(draft)
            start = self._entries.get(draft.content) or self._start(environment)
            lock = self._users_lock | ({environment.key: start} if start else {})
            self.workspace = self.workspace.with_lock(self._resolved(lock, environment))
            locked = self.workspace.lock[environment.key]
            for name in sorted(draft.withheld & python_packages(locked).keys()):
                raise NamesakeError(
                    f"{name} is needed, but the place that the repository gives for it cannot be used",
                    f"Correct that place. If the public {name} is the same project, list it under 'pip'.",
                )
        except Untrusted:
            raise
        except (EnvbuildError, OSError) as error:
            return Locking(draft, environment, error=as_envbuild_error(error))
        self._entries[draft.content] = locked
        return Locking(draft, environment, locked)

    def save(self, draft: Draft) -> None:
        """Write a draft over the user's matrix, and its lock if it has one."""
        after = {self.location.path: draft.matrix.data}
        lock = self._whole_lock(draft) if draft.content in self._entries else self._users_lock
        with self.workspace.holding_lock():
            saving.refuse_if_changed(self.before)
            if lock != self._users_lock:
                after[self.lock_path] = saving.lock_contents(self.lock_path, lock)
            for written in saving.save(self.before, after):
                say(f"Wrote {written}")

    def _plan(self, draft: Draft) -> tuple[Workspace, Environment]:
        workspace = self.workspace.with_text(draft.text)
        (environment,) = workspace.plan.select([draft.environment])
        self._first = self._first or environment
        for cause in sorted(namesakes(self._first, environment)):
            raise NamesakeError(f"{cause}, so no public package takes its place")
        return workspace, environment

    def _start(self, environment: Environment) -> Locked | None:
        """Return the entry whose versions a new draft keeps, as far as it can."""
        assert self._first
        if own := (lock_file.inherited(self.workspace.matrix.parents) | self._users_lock).get(
            environment.key
        ):
            return _redated(own, self._first, environment)
        if not (last := next(reversed(self._entries.values()), None)):
            return None
        # The result must not depend on which drafts came before, so pip's versions are chosen afresh.
        return replace(last, sections={name: one for name, one in last.sections.items() if name != PYPI.name})

    def _whole_lock(self, draft: Draft) -> dict[str, Locked]:
        """Return a draft's lock with its other platforms, and the environments that its edits outdate."""
        self.try_lock(draft)
        lock, old = self.workspace.lock, self.before[self.location.path]
        fresh: set[str] = set()
        if old is not None and len(self.workspace.plan.environments) > 1:
            with suppress(InputError):
                plan = make_plan(load_matrix(self.location.path, decode_text(old, self.location.path)))
                fresh = {key for key, one in plan.by_key.items() if not why_stale(one, lock.get(key))}
        for one in self.workspace.plan.by_key.values():
            if (one.name == draft.environment or one.key in fresh) and why_stale(one, lock.get(one.key)):
                try:
                    lock = self._resolved(lock, one)
                except EnvbuildError as error:
                    cause = error.cause.splitlines()[0]
                    say(f"warning: {one.key} could not be locked, and `envbuild lock` says why: {cause}")
        return lock

    def try_build(self, locking: Locking) -> Attempt:
        """Build and check the draft that was locked last. Raises the errors that no edit can mend."""
        environment, locked = locking.environment, locking.locked
        assert environment and locked
        saving.refuse_if_changed(self.before)
        (outcome,) = pipeline.build(self.workspace, [environment], CheckOptions())
        if isinstance(outcome.error, HostError | Untrusted):
            raise outcome.error
        attempt = Attempt(locking.draft, Stage.CHECKING, outcome, environment, locked)
        if outcome.error:
            return replace(attempt, stage=Stage.BUILDING, faults=[_build_fault(outcome.error)])
        faults: list[Fault] = []
        owners: dict[str, str] = {}
        # A missing module or library is often the cause of what the other checks report.
        for check in sorted(outcome.checks, key=lambda one: one.name != imports.NAME):
            found: list[Fault] = []
            if check.verdict.status == "failed" and check.name == imports.NAME and check.log:
                found, owners = _import_faults(check.log, environment, locked)
            elif check.verdict.status == "failed":
                found = list(_library_faults(check))
            if check.verdict.status == "failed":
                faults += found or [
                    Fault(check.name, check.name, f"the check {check.name} failed: {check.verdict.reason}")
                ]
        return replace(attempt, faults=faults, owners=owners)

    def unlocked(self, locking: Locking) -> Attempt:
        """Return the attempt of a draft that could not be locked."""
        name = locking.draft.environment
        outcome = Outcome(
            name, locking.environment.image if locking.environment else name, error=locking.error
        )
        stage = Stage.LOCKING if locking.environment else Stage.PLANNING
        return Attempt(locking.draft, stage, outcome, locking.environment)


def _redated(locked: Locked, first: Environment, environment: Environment) -> Locked:
    """Return the user's entry with the later dates that a repair has set.

    A new date would have every version chosen again, but a repair moves it only to reach one package.
    """
    sections = dict(locked.sections)
    for name, old, new in (
        (PYPI.name, first.as_of, environment.as_of),
        (CONDA.name, first.conda_as_of, environment.conda_as_of),
    ):
        request = locked.section(name).request
        if isinstance(request, PypiRequest | CondaRequest) and old and new and request.as_of == old < new:
            sections[name] = replace(sections[name], request=replace(request, as_of=new))
    return replace(locked, sections=sections)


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
    return Fault("build", subject, f"{start}: {telling[0][:200]}" if telling else start, text)


def _import_faults(log: Path, environment: Environment, locked: Locked) -> tuple[list[Fault], dict[str, str]]:
    code = code_uses(environment, locked)
    asked = list(imports.requests(environment, locked, code).values())
    with log.open(encoding="utf-8", errors="replace") as lines:
        report = imports.read_report(lines, asked, code)
    faults = {"": Fault("python", "python", code.wrong_python)} if code.wrong_python else {}
    for one in report.failures if report else ():
        if not one.excuse:
            faults.setdefault(one.name, Fault("import", one.name, str(one), "\n".join(one.errors), one))
    return list(faults.values()), dict(report.owners) if report else {}


def _library_faults(check: CheckResult) -> Iterator[Fault]:
    for library, path in check.verdict.metrics.get(libraries.NEEDED_BY, {}).items():
        yield Fault("library", library, f"{path} needs {library}", library)
