"""Bring a lock file up to date with its matrix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packaging.utils import canonicalize_name

from envbuild import __version__
from envbuild.base import atomic
from envbuild.base.hashing import digest
from envbuild.base.progress import say
from envbuild.errors import BuildError, EnvbuildError, HostError, InputError, as_envbuild_error, suggest
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, lock_environment, why_stale
from envbuild.lock.model import Locked
from envbuild.lock.namesakes import may_hold_namesakes, with_namesakes
from envbuild.lock.remains import Remains
from envbuild.lock.resolvers import Resolvers
from envbuild.plan.model import Environment, Plan
from envbuild.store.blobs import Store


class RecipeDigests(Protocol):
    """Computes the recipe digest that the lock records.

    This is a protocol because recipes are rendered after locking, by code that this package does not import.
    """

    def digests(self, environment: Environment) -> tuple[str, str]:
        """Return an entry's `recipe` and its `own_components`."""

    def why_stale(self, environment: Environment, locked: Locked) -> str | None: ...

    def why_changed(self, environment: Environment, locked: Locked) -> str | None: ...


@dataclass(frozen=True)
class LockUpdate:
    """The result of bringing a lock up to date."""

    lock: dict[str, Locked]
    """Every entry. That of an environment which failed is as it was: out of date, or missing."""
    written: bool
    failures: dict[str, EnvbuildError]
    """Why an environment could not be locked, by its key."""

    def raise_failures(self) -> None:
        """Raise one error that tells of every failure, with the exit status of the first."""
        names_by_message: dict[str, list[str]] = {}
        for name, error in self.failures.items():
            names_by_message.setdefault(str(error), []).append(name)
        if len(names_by_message) > 1:
            first = next(iter(self.failures.values()))
            kind = next((one for one in (InputError, HostError) if isinstance(first, one)), BuildError)
            details = (f"\n\n{', '.join(names)}: {message}" for message, names in names_by_message.items())
            raise kind(f"{len(self.failures)} environments cannot be locked{''.join(details)}")
        for error in self.failures.values():
            raise error


def exclusive(store: Store, path: Path) -> AbstractContextManager[None]:
    """Return the context manager that a process holds from reading a lock file until it has rewritten it."""
    return store.exclusive(digest(str(path.resolve())))


@contextmanager
def _noting_failure(failures: dict[str, EnvbuildError], environment: Environment) -> Iterator[None]:
    try:
        yield
    except (EnvbuildError, OSError) as error:
        failures[environment.key] = as_envbuild_error(error)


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
    seeks_namesakes: bool = False
    """Whether to ask the indexes about an earlier release's entries even if they are up to date."""

    def update_each(
        self, lock: Mapping[str, Locked], environments: Sequence[Environment], upgrade: Upgrade | None = None
    ) -> LockUpdate:
        """Lock the environments, and write the file. One that cannot be locked does not stop the others.

        Whenever the file is written, the environments' other platforms are locked too, as far as they can be.
        Only an error that concerns them all is raised, such as a lock that cannot be read or written.
        """
        if upgrade:
            self._refuse_if_read_only("the lock cannot be upgraded")
        failures: dict[str, EnvbuildError] = {}
        is_out_of_date = bool(upgrade or lock.keys() - self.plan.by_key.keys())
        for one in environments:
            with _noting_failure(failures, one):
                if why := why_stale(one, lock.get(one.key)):
                    self._refuse_if_read_only(f"{self.path} is out of date for {one.key}: {why}")
                elif why := self.recipes.why_changed(one, lock[one.key]):
                    if stale := self.recipes.why_stale(one, lock[one.key]):
                        self._refuse_if_read_only(f"{self.path} is out of date for {one.key}: {stale}")
                    say(f"{one.key}: {why}")
                is_out_of_date |= bool(why) or (self.seeks_namesakes and may_hold_namesakes(lock[one.key]))
        if self.shipped or self.frozen or not is_out_of_date:
            return LockUpdate(dict(lock), False, failures)
        with exclusive(self.store, self.path):
            # Another envbuild may have written it while we waited.
            before = lock_file.read_lock(self.path)
            asked = {one.key for one in environments}
            names = {one.name for one in environments}
            rest = [one for one in self.plan.by_key.values() if one.name in names and one.key not in asked]
            after, failures = self._resolve(before, [*environments, *rest], upgrade or Upgrade())
            for key in sorted(failures.keys() - asked):
                cause = failures.pop(key).cause.splitlines()[0]
                say(f"warning: {key} could not be locked, and `envbuild lock` says why: {cause}")
            table = lock_file.read_table(self.path)
            text = lock_file.dumps(after, table)
            if text == lock_file.dumps(before, table):
                return LockUpdate(after, False, failures)
            atomic.write_text(self.path, text)
        say(f"Wrote {self.path}" + (f", but could not lock {', '.join(failures)}" if failures else ""))
        return LockUpdate(after, True, failures)

    def resolved(self, lock: dict[str, Locked], environments: Sequence[Environment]) -> dict[str, Locked]:
        """Return the lock with these environments up to date, without writing it. Any failure is raised."""
        after, failures = self._resolve(lock, environments, Upgrade())
        LockUpdate(after, False, failures).raise_failures()
        return after

    def mend(self) -> bool:
        """Rewrite the lock if it is damaged and may be written, and return whether it was.

        If a damaged entry cannot be locked again, the error is raised and the file stays as it is.
        """
        if self.shipped or self.frozen or not self._damage():
            return False
        from envbuild.lock.mend import mended

        resolvers = self.make_resolvers(False)

        def relock(
            one: Environment,
            old: Locked | None,
            siblings: Sequence[Locked],
            remains: Mapping[str, Sequence[Remains]],
        ) -> Locked:
            locked = lock_environment(one, old, siblings, Upgrade(), resolvers, remains)
            return self._with_recipe(one, locked) if self.recipes.why_changed(one, locked) else locked

        with exclusive(self.store, self.path):
            if not (damage := self._damage()):
                return False
            say(damage)
            atomic.write_text(self.path, mended(self.path, self.plan.by_key, relock))
        say(f"Mended {self.path}")
        return True

    def check(self, lock: Mapping[str, Locked], names: Sequence[str]) -> None:
        """Raise BuildError if one of the named entries is out of date, or any entry if none is named."""
        found = {
            one.key: why_stale(one, lock.get(one.key)) or self.recipes.why_stale(one, lock[one.key])
            for one in self.plan.every_platform(names)
        }
        if not names:
            found |= dict.fromkeys(lock.keys() - found.keys(), "it is no longer in the matrix")
        if stale := "".join(f"\n  {name}: {why}" for name, why in found.items() if why):
            raise BuildError(f"{self.path} is out of date:{stale}", "Run `envbuild lock`.")

    def _damage(self) -> str | None:
        try:
            lock_file.read_lock(self.path, self.plan.by_key)
        except lock_file.DamagedLockError as error:
            return error.cause
        return None

    def _refuse_if_read_only(self, cause: str) -> None:
        if self.shipped:
            raise InputError(
                f"{cause}; it is part of envbuild, and is never written",
                "Start a matrix of your own with `envbuild init`.",
            )
        if self.frozen:
            raise InputError(cause, "Run `envbuild lock`, or leave out --locked.")

    def _resolve(
        self, before: dict[str, Locked], environments: Sequence[Environment], upgrade: Upgrade
    ) -> tuple[dict[str, Locked], dict[str, EnvbuildError]]:
        files = [file for one in environments if one.key in before for file in before[one.key].files()]
        known = {canonicalize_name(file.name) for file in files}
        for name in sorted(upgrade.packages - known) if known else ():
            raise InputError(f"no package '{name}' is locked for those environments", suggest(name, known))
        upgrading = upgrade != Upgrade()
        resolvers = self.make_resolvers(upgrading)
        lock = lock_file.inherited(self.parents) | before
        done: dict[str, Locked] = {}
        failures: dict[str, EnvbuildError] = {}
        for one in environments:
            # In an upgrade, siblings that are not upgraded yet would bring the old versions back.
            usable = {key: entry for key, entry in (done if upgrading else lock).items() if key != one.key}
            variants = self.plan.every_platform([one.name]) if one.other_platforms else ()
            # An entry that is out of date would hold back the versions that the change was meant to move.
            counterparts = [
                entry
                for other in variants
                if (entry := usable.get(other.key)) and not why_stale(other, entry)
            ]
            with _noting_failure(failures, one):
                locked = self._lock_one(
                    one, lock.get(one.key), [*usable.values()], counterparts, upgrade, resolvers
                )
                lock[one.key] = done[one.key] = locked
        # An environment that failed may have been renamed, and will then want the versions of its old entry.
        kept = {name: one for name, one in before.items() if failures or name in self.plan.by_key}
        return kept | done, failures

    def _lock_one(
        self,
        environment: Environment,
        old: Locked | None,
        siblings: Sequence[Locked],
        counterparts: Sequence[Locked],
        upgrade: Upgrade,
        resolvers: Resolvers,
    ) -> Locked:
        if not self.offline:
            upgrade = with_namesakes(upgrade, environment, old, resolvers)
        try:
            locked = lock_environment(
                environment, old, siblings, upgrade, resolvers, counterparts=counterparts
            )
        except HostError as error:
            if self.offline:
                cause = f"{self.path} is out of date for {environment.key}, and resolving needs the network"
                raise HostError(cause, "Run `envbuild lock` once without --offline.") from error
            raise
        if locked != old:
            return self._with_recipe(environment, replace(locked, has_checksums=True))
        return (
            self._with_recipe(environment, locked)
            if self.recipes.why_changed(environment, locked)
            else locked
        )

    def _with_recipe(self, environment: Environment, locked: Locked) -> Locked:
        recipe, own_components = self.recipes.digests(environment)
        return replace(locked, recipe=recipe, own_components=own_components, made_by=__version__)
