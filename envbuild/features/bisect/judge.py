"""Build the image of a lock under a temporary tag, and run checks on it without recording their verdicts."""

import secrets
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from envbuild.base.diagnostics import warn
from envbuild.check.result import CheckResult
from envbuild.check.runner import CheckOptions, Runner
from envbuild.check.selection import check_names
from envbuild.errors import BuildError, InputError
from envbuild.features.bisect.days import Finding
from envbuild.features.bisect.locks import identity
from envbuild.image.config import BISECT_REPOSITORY
from envbuild.image.lookup import Image
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.workspace import Workspace


class Judge(ExitStack):
    """Says whether a lock is good or bad. Each set of files is built once. Closing removes the images.

    The first lock must be the one that is meant to be good. If no check is named, those that it skips are
    left out from then on, since they could tell no lock from another.
    """

    def __init__(self, workspace: Workspace, environment: Environment, named: Sequence[str]) -> None:
        super().__init__()
        self.builds = 0
        self.left_out: list[str] = []
        self._workspace = workspace
        self._repository = f"{BISECT_REPOSITORY}-{secrets.token_hex(4)}"
        self._environment = replace(environment, image=f"{self._repository}:{environment.name}")
        self._named = list(named)
        self._suspect: str | None = None
        self._findings: dict[str, Finding] = {}
        self._tags: list[str] = []
        # The images can go only once the builder has stopped.
        self.callback(lambda: self._discard(list(self._tags)))
        self._builder = self.enter_context(workspace.building())

    def knows(self, locked: Locked) -> bool:
        return identity(locked) in self._findings

    def judge(self, locked: Locked) -> Finding:
        """Return the lock's finding. Trouble with the host is raised, since it says nothing of the lock."""
        if (key := identity(locked)) not in self._findings:
            try:
                finding = self._check(locked, self._build(locked))
            except (BuildError, InputError) as error:
                finding = Finding("skipped", f"it cannot be built: {error}")
            self._findings[key] = replace(finding, identity=key)
        return self._findings[key]

    def _build(self, locked: Locked) -> Image:
        recipe = self._workspace.with_lock({self._environment.key: locked}).recipe(self._environment)
        self.builds += 1
        earlier = list(self._tags)
        self._tags.append(tag := f"{self._repository}:{self.builds}")
        self._builder.prefetch(recipe)
        image = self._builder.build(recipe, tag)
        # Until now they kept the lower layers in the engine.
        self._discard(earlier)
        return image

    def _discard(self, tags: Sequence[str]) -> None:
        for tag in tags:
            self._builder.discard(tag)
            self._tags.remove(tag)

    def _check(self, locked: Locked, image: Image) -> Finding:
        """Run the checks that count until one fails."""
        known = check_names(self._environment, locked)
        names = self._named or [name for name in known if name not in self.left_out]
        skipped = {}
        with closing(self._results(locked, image, names)) as results:
            for result in results:
                name, verdict = result.name, result.verdict
                if verdict.status == "failed":
                    self._suspect = name
                    return Finding("bad", f"check {name} failed: {verdict.reason}", name)
                if verdict.status == "skipped":
                    skipped[name] = f"check {name} was skipped: {verdict.reason}"
        if absent := set(names).difference(known):
            return Finding("skipped", f"it has no check {min(absent)}")
        if skipped and (self._named or self._findings):
            return Finding("skipped", next(iter(skipped.values())))
        for name, reason in skipped.items():
            warn("check-left-out", f"on the good day, {reason}. The search goes on without it.")
            self.left_out.append(name)
        return Finding("good")

    def _results(
        self, locked: Locked, image: Image, names: Sequence[str]
    ) -> Generator[CheckResult, None, None]:
        """Yield the results of the named checks, beginning with the one that failed last."""
        engine, store, fetcher = self._workspace.engine, self._workspace.store, self._workspace.fetcher
        first = tuple(name for name in names if name == self._suspect)
        rest = tuple(name for name in names if name != self._suspect)
        for batch in filter(None, (first, rest)):
            runner = Runner(
                engine, store, fetcher, self._environment, locked, image, CheckOptions(only=batch)
            )
            with closing(runner.run()) as results:
                yield from (result for result in results if result.name in batch)
