"""Lock, build and check one draft after another, with indexes and connections that are opened only once."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from envbuild import pipeline
from envbuild.base.diagnostics import Diagnostic, collecting, report, silenced, warn
from envbuild.base.parsing.text import read_bytes
from envbuild.base.progress import say
from envbuild.check.runner import CheckOptions
from envbuild.errors import EnvbuildError, HostError, InputError, as_envbuild_error
from envbuild.features.edit import saving
from envbuild.features.revive.attempt import Attempt, python_packages
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.guess.init import of_repository
from envbuild.features.revive.private_sources import NamesakeError, namesakes
from envbuild.lock import file as lock_file
from envbuild.lock.conflicts.trials import Failure
from envbuild.lock.diff import changes_on_saving, condensed, print_changes
from envbuild.lock.environment import why_stale
from envbuild.lock.model import Locked
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.store.artifact import Artifact
from envbuild.workspace import Workspace
from envbuild.workspace.trust import gate
from envbuild.workspace.trust.gate import Untrusted


class DraftRunner:
    """Tries one draft after another in one session. Only `save` writes the matrix and the lock."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        """The workspace of the draft that was locked last, or at first that of the user's file."""
        path = self.path = workspace.location.path
        self._lock_path = workspace.lock_path
        saving.refuse_shipped(path)
        if not path.exists():
            gate.require(path, of_repository(path), workspace.project.source.trust_command)
        workspace.require_trust()
        self.before = {
            path: read_bytes(path) if os.path.lexists(path) else None,
            self._lock_path: saving.contents(self._lock_path),
        }
        """The user's files, as they were at the start."""
        self._users_workspace = workspace
        self._users_lock = lock_file.read_lock(self._lock_path)
        """The entries as the file has them. They are migrated for each draft's plan."""
        self._first: Environment | None = None
        self._entries: dict[str, Locked] = {}
        """The entry of each draft that could be locked, by the draft's content."""
        self._diagnostics: dict[str, list[Diagnostic]] = defaultdict(list)

    @cached_property
    def resolvers(self) -> Resolvers:
        return Resolvers(self.workspace.connections, lambda: self.workspace.bases, explains=False)

    def _resolved(self, lock: dict[str, Locked], environment: Environment) -> dict[str, Locked]:
        updater = replace(self.workspace.lock_updater, make_resolvers=lambda _: self.resolvers)
        return updater.resolved(updater.migrate(lock, updater.plan), [environment])

    def users_files(self, failure: Failure) -> list[Artifact]:
        """Return what the user's lock has for the packages of a conflict."""
        own = self._users_lock.get(failure.environment.key)
        if own and (section := own.section(failure.source.name)).request.keeps_versions_of(failure.request):
            return list(section.installed().values())
        return []

    def takes_a_namesake(self, draft: Draft) -> bool:
        """Return whether a draft would take a package that may be private from somewhere else."""
        try:
            with silenced():
                self._plan(draft)
        except InputError as error:
            return isinstance(error, NamesakeError)
        return False

    def report_diagnostics(self, draft: Draft) -> None:
        """Report what trying a draft gave. It is held back until then, since most drafts are given up."""
        for diagnostic in self._diagnostics[draft.content]:
            report(diagnostic)

    @contextmanager
    def _holding_diagnostics(self, draft: Draft) -> Iterator[None]:
        with collecting() as found:
            yield
        self._diagnostics[draft.content] += found

    def try_lock(self, draft: Draft) -> Attempt:
        with self._holding_diagnostics(draft):
            return self._lock(draft)

    def _lock(self, draft: Draft) -> Attempt:
        environment = None
        try:
            self.workspace, environment = self._plan(draft)
            start = self._entries.get(draft.content) or self._start(environment)
            lock = self._users_lock | ({environment.key: start} if start else {})
            self.workspace = self.workspace.with_lock(self._resolved(lock, environment))
            locked = self.workspace.lock[environment.key]
            if name := min(draft.withheld & python_packages(locked).keys(), default=None):
                raise NamesakeError(
                    f"{name} is needed, but the place that the repository gives for it cannot be used",
                    f"Correct that place. If the public {name} is the same project, list it under 'pip'.",
                )
        except Untrusted:
            raise
        except (EnvbuildError, OSError) as error:
            return Attempt(draft, environment, error=as_envbuild_error(error))
        self._entries[draft.content] = locked
        return Attempt(draft, environment, locked)

    def save(self, draft: Draft) -> None:
        """Write a draft over the user's matrix, and its lock if it has one."""
        after = {self.path: draft.matrix.data}
        lock = self._whole_lock(draft) if draft.content in self._entries else self._users_lock
        with self.workspace.holding_lock():
            saving.refuse_if_changed(self.before)
            if {key: one.stored for key, one in lock.items()} != self._users_lock:
                after[self._lock_path] = saving.lock_contents(self._lock_path, lock)
            written = saving.save(self.before, after)
        if self._lock_path in written:
            print_changes(condensed(changes_on_saving(self._users_lock, lock, self.workspace.matrix.parents)))
        for path in written:
            say(f"Wrote {path}")

    def _plan(self, draft: Draft) -> tuple[Workspace, Environment]:
        workspace = self.workspace.with_text(draft.text)
        (environment,) = workspace.plan.select([draft.environment])
        self._first = self._first or environment
        if cause := min(namesakes(self._first, environment), default=None):
            raise NamesakeError(f"{cause}, so no public package takes its place")
        return workspace, environment

    def _start(self, environment: Environment) -> Locked | None:
        """Return the entry whose versions a new draft keeps, as far as it can."""
        assert self._first
        users = lock_file.inherited(self.workspace.matrix.parents) | self._users_lock
        if own := users.get(environment.key):
            return _redated(own, self._first, environment)
        if not (last := next(reversed(self._entries.values()), None)):
            return None
        # The result must not depend on which drafts came before, so pip's versions are chosen afresh.
        return replace(last, sections={name: one for name, one in last.sections.items() if name != PYPI.name})

    def _whole_lock(self, draft: Draft) -> dict[str, Locked]:
        """Return a draft's lock with its other platforms, and the environments that its edits outdate."""
        self.try_lock(draft)
        lock = self.workspace.lock
        fresh: set[str] = set()
        if self.before[self.path] is not None and len(self.workspace.plan.environments) > 1:
            with suppress(InputError), silenced():
                users = self._users_workspace
                fresh = {key for key, one in users.plan.by_key.items() if not users.why_stale(one)}
        for one in self.workspace.plan.by_key.values():
            if (one.name == draft.environment or one.key in fresh) and why_stale(one, lock.get(one.key)):
                try:
                    lock = self._resolved(lock, one)
                except EnvbuildError as error:
                    cause = error.cause.splitlines()[0]
                    warn(
                        "not-locked", f"{one.key} could not be locked, and `envbuild lock` says why: {cause}"
                    )
        return lock

    def try_build(self, draft: Draft) -> Attempt:
        """Build and check a draft that can be locked. Raises the errors that no edit can repair."""
        attempt = self.try_lock(draft)
        assert attempt.environment
        saving.refuse_if_changed(self.before)
        with self._holding_diagnostics(draft):
            (outcome,) = pipeline.build(self.workspace, [attempt.environment], CheckOptions())
        if isinstance(outcome.error, HostError | Untrusted):
            raise outcome.error
        return attempt.with_outcome(outcome)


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
