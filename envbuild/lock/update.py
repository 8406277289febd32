"""Bring a lock file up to date with its matrix."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packaging.utils import canonicalize_name

from envbuild import __version__, atomic
from envbuild.errors import BuildError, HostError, InputError, suggest
from envbuild.hashing import digest
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, lock_environment, why_stale
from envbuild.lock.model import Locked
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment, Plan
from envbuild.progress import say
from envbuild.store.blobs import Store


class RecipeDigests(Protocol):
    """Computes the recipe digest that the lock records.

    This is a protocol because recipes are rendered after locking, by code that this package does not import.
    """

    def digest(self, environment: Environment) -> str: ...

    def why_changed(self, environment: Environment, locked: Locked) -> str | None: ...


@dataclass(frozen=True)
class LockUpdater:
    """Checks a lock file against its plan, and rewrites the entries that are out of date."""

    path: Path
    plan: Plan
    parents: Sequence[Path]
    """The matrices that this one extends. Starting from their locks keeps their layers."""
    recipes: RecipeDigests
    store: Store
    make_resolvers: Callable[[bool], Resolvers]
    """Creates the resolvers. Its argument says whether they must download indexes again."""
    shipped: bool
    """Whether the lock is part of envbuild, and so is never written."""
    frozen: bool
    """Whether the user has forbidden changes with --locked."""
    offline: bool

    def update(
        self, lock: Mapping[str, Locked], environments: Sequence[Environment], upgrade: Upgrade | None
    ) -> tuple[dict[str, Locked], bool] | None:
        """Return the new lock and whether it was written, or None if `lock` can stay as it is."""
        stale = {one.name: why for one in environments if (why := why_stale(one, lock.get(one.name)))}
        changed = {
            one.name: why
            for one in environments
            if one.name not in stale and (why := self.recipes.why_changed(one, lock[one.name]))
        }
        if stale or upgrade:
            self._refuse_if_read_only(stale)
        for name, why in changed.items():
            say(f"{name}: {why}")
        removed = lock.keys() - self.plan.environments.keys()
        if self.shipped or self.frozen or not (stale or changed or removed or upgrade):
            return None
        with self.store.exclusive(digest(str(self.path.resolve()))):
            # Another envbuild may have written it while we waited.
            before = lock_file.read_lock(self.path)
            after = self._resolve(before, environments, upgrade or Upgrade())
            text = lock_file.dumps(after)
            if text == lock_file.dumps(before):
                return after, False
            atomic.write_text(self.path, text)
        say(f"Wrote {self.path}")
        return after, True

    def check(self, lock: Mapping[str, Locked], names: Sequence[str]) -> None:
        """Raise BuildError if `update` would change the named entries, or any entry if none is named."""
        found = {
            one.name: why_stale(one, lock.get(one.name)) or self.recipes.why_changed(one, lock[one.name])
            for one in self.plan.select(names)
        }
        if not names:
            found |= dict.fromkeys(lock.keys() - found.keys(), "it is no longer in the matrix")
        if stale := "".join(f"\n  {name}: {why}" for name, why in found.items() if why):
            raise BuildError(f"{self.path} is out of date:{stale}", "Run `envbuild lock`.")

    def _refuse_if_read_only(self, stale: dict[str, str]) -> None:
        name, why = next(iter(stale.items()), ("", ""))
        cause = f"{self.path} is out of date for {name}: {why}" if stale else "the lock cannot be upgraded"
        if self.shipped:
            raise InputError(
                f"{cause}; it is part of envbuild, and is never written",
                "Start a matrix of your own with `envbuild init`.",
            )
        if self.frozen:
            raise InputError(cause, "Run `envbuild lock`, or leave out --locked.")

    def _resolve(
        self, before: dict[str, Locked], environments: Sequence[Environment], upgrade: Upgrade
    ) -> dict[str, Locked]:
        files = [file for one in environments if one.name in before for file in before[one.name].files()]
        known = {canonicalize_name(file.name) for file in files}
        for name in sorted(upgrade.packages - known) if known else ():
            raise InputError(f"no package '{name}' is locked for those environments", suggest(name, known))
        upgrading = upgrade != Upgrade()
        resolvers = self.make_resolvers(upgrading)
        lock = lock_file.inherited(self.parents) | before
        unselected = lock.keys() - before.keys() - {one.name for one in environments}
        done: list[Locked] = []
        for one in environments:
            # In an upgrade, siblings that are not upgraded yet would bring the old versions back.
            siblings = done if upgrading else [locked for name, locked in lock.items() if name != one.name]
            try:
                locked = lock_environment(one, lock.get(one.name), siblings, upgrade, resolvers)
            except HostError as error:
                if self.offline:
                    cause = f"{self.path} is out of date for {one.name}, and resolving needs the network"
                    raise HostError(cause, "Run `envbuild lock` once without --offline.") from error
                raise
            if locked != lock.get(one.name) or self.recipes.why_changed(one, locked):
                locked = replace(locked, recipe=self.recipes.digest(one), made_by=__version__)
            lock[one.name] = locked
            done.append(locked)
        return {
            name: locked
            for name, locked in lock.items()
            if name in self.plan.environments and name not in unselected
        }
