"""A matrix with its lock, and the store, network connections and engine that commands use."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from envbuild.base import paths
from envbuild.base.parsing.text import noting_reads
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, why_stale
from envbuild.lock.model import Locked
from envbuild.lock.queries import check_addresses, with_confirmed_addresses
from envbuild.lock.resolvers import Resolvers
from envbuild.lock.update import LockUpdate, LockUpdater, exclusive
from envbuild.matrix.load import LOCAL_MATRIX, Location, Matrix, find_matrix, load_matrix
from envbuild.migrate.locked_recipes import LockedRecipes
from envbuild.migrate.old_components import KeptPlan, plan_for_lock
from envbuild.net.settings import Settings, load_settings
from envbuild.plan.model import Environment, Plan
from envbuild.plan.planner import make_plan
from envbuild.render.model import Recipe
from envbuild.render.recipe import render
from envbuild.sources.connections import open_connections
from envbuild.sources.protocol import Connections
from envbuild.store.blobs import FILE_HASHES, Store
from envbuild.store.fetcher import Fetcher
from envbuild.workspace.trust import gate, survey
from envbuild.workspace.trust.access import Access

if TYPE_CHECKING:
    from envbuild.build.history import ImageHistory
    from envbuild.engine.client import Engine
    from envbuild.migrate.model import LegacyRecipe


@contextmanager
def open_workspace(
    matrix: Path | None, *, locked: bool = False, offline: bool = False
) -> Iterator["Workspace"]:
    """Yield the workspace of a matrix, and close its connections and its engine afterwards.

    `matrix` is a file, or the name of a shipped matrix. If it is None, the nearest envbuild.yaml is used,
    and otherwise the default shipped matrix. Raises InputError if there is no such matrix.

    With `locked`, the lock file is never changed, and a lock that is out of date is an error. With `offline`,
    no network connection is made, so every file must be in the store already. For example:

        with open_workspace(Path("envbuild.yaml"), locked=True) as workspace:
            outcomes = pipeline.build(workspace, workspace.plan.select(["cpu"]), CheckOptions())
    """
    with ExitStack() as cleanup:
        yield Workspace(find_matrix(matrix), cleanup, locked=locked, offline=offline)


class Workspace:
    """A matrix, its plan and its lock, with the store, connections and engine needed to work on them.

    Get one from `open_workspace`, and use it only inside that `with` block. Each part is created on first
    use, so listing environments needs no engine, and building from an up-to-date lock needs no resolver.

    The connections, the engine and the means to change the lock are handed out only after `require_trust`.
    """

    def __init__(self, location: Location, cleanup: ExitStack, *, locked: bool, offline: bool) -> None:
        self.location = location
        self.lock_path = lock_file.lock_path(location.path)
        self.offline = offline
        self._frozen = locked
        self._cleanup = cleanup
        self._recipes: dict[str, Recipe] = {}
        self._read: list[Path] = []
        self._assumed: str | None = None
        self._is_trusted = False

    @cached_property
    def matrix(self) -> Matrix:
        with self._reading():
            return load_matrix(self.location.path, self._assumed)

    @cached_property
    def _kept(self) -> KeptPlan:
        if self.location.shipped:
            return KeptPlan(plan := make_plan(self.matrix), plan)
        with self._reading():
            return plan_for_lock(self.matrix)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Note the files that are read. An error may quote them, so it waits until they are allowed."""
        try:
            with noting_reads(self._read):
                yield
        except InputError:
            path = self.location.path
            gate.require(path, survey.own_files(path, self._read), self._trust_command, may_ask=False)
            raise

    @cached_property
    def plan(self) -> Plan:
        """The matrix expanded into its environments.

        One whose lock predates an addition to a shipped component goes without it, until `update_lock`.
        """
        return self._kept.plan

    @cached_property
    def lock(self) -> dict[str, Locked]:
        """The lock file's entries, by `Environment.key`. They may be out of date until `ensure_locked`."""
        return lock_file.read_lock(self.lock_path, self.plan.by_key)

    def reload(self) -> None:
        """Forget the matrix and the lock, so that they are read again. The connections stay open."""
        self._forget("matrix", "_kept", "plan", "lock", "_survey")
        self._read, self._assumed, self._is_trusted = [], None, False

    def assume_matrix(self, text: str) -> None:
        """Go on as if the matrix file held this text."""
        self.reload()
        self._assumed = text
        _ = self.matrix

    def accesses(self, *, with_registry: bool = True) -> list[Access]:
        """Return what the matrix asks of this machine."""
        path = self.location.path
        if self.location.shipped:
            return []
        if self._assumed is None and not path.exists():
            return []
        try:
            _ = self.plan
        except InputError:
            return list(dict.fromkeys(survey.own_files(path, self._read)))
        if self._is_bundle:
            return list(dict.fromkeys(self._survey.of_containers()))
        lock: dict[str, Locked] = {}
        with suppress(InputError):  # Only `lock` can use a damaged one, and `_permit` guards what it mends.
            lock = self.lock
        registry = survey.of_registry(self.matrix.spec.registry if with_registry else None)
        return list(dict.fromkeys([*self._survey.of_matrix(self._read, lock), *registry]))

    def require_trust(self, *, with_registry: bool = False) -> None:
        """Raise InputError unless the user allows what the matrix asks for. On a terminal, ask first.

        `with_registry` says that the matrix's own `registry` is about to be used.
        """
        if (with_registry or not self._is_trusted) and not gate.trusts_everything():
            gate.require(self.location.path, self.accesses(with_registry=with_registry), self._trust_command)
        self._is_trusted = True

    def _permit(self, address: str) -> None:
        if not self.location.shipped:
            gate.require_late(self.location.path, self._survey.of_address(address))

    @cached_property
    def _survey(self) -> survey.Survey:
        return survey.Survey(self.location.path, self.plan, self.settings)

    @property
    def _is_bundle(self) -> bool:
        return "plan" in vars(self) and not any(one.origin for one in self.plan.environments.values())

    @property
    def _trust_command(self) -> str | None:
        path = self.location.path
        if self._assumed is not None and path.exists():
            return None  # That command would read the file, which does not have this text.
        option = "--bundle" if self._is_bundle else "-m"
        return (
            "envbuild trust" if path == LOCAL_MATRIX else f"envbuild trust {option} {shlex.quote(str(path))}"
        )

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)
        self._recipes.clear()

    @cached_property
    def store(self) -> Store:
        store = Store(paths.cache_folder())
        store.sweep()
        return store

    @property
    def _hashes(self) -> Path:
        return self.store.root / FILE_HASHES

    @cached_property
    def settings(self) -> Settings:
        return load_settings()

    def using_store(self) -> AbstractContextManager[None]:
        """Return a context manager to hold while build steps' results are written or read.

        It stops other envbuild processes from evicting those results, and trims the store to its limit on
        exit.
        """
        from envbuild.store.limit import in_use

        return in_use(self.store, self.settings.store_limit)

    @property
    def connections(self) -> Connections:
        self.require_trust()
        return self._connections

    @cached_property
    def _connections(self) -> Connections:
        opened = open_connections(
            self.settings, self.store, lambda: self.plan.addresses, offline=self.offline, permit=self._permit
        )
        return self._cleanup.enter_context(opened)

    @property
    def fetcher(self) -> Fetcher:
        return self.connections.fetcher

    @property
    def engine(self) -> "Engine":
        """The container engine, which is connected on first use."""
        self.require_trust()
        return self._engine

    @cached_property
    def _engine(self) -> "Engine":
        from envbuild.engine.connect import connect
        from envbuild.lock.programs import lock_program

        return self._cleanup.enter_context(
            closing(connect(self.store, self.fetcher, partial(lock_program, self.connections)))
        )

    @cached_property
    def history(self) -> "ImageHistory":
        """The record of which images this matrix has had under each tag."""
        from envbuild.build.history import ImageHistory

        return ImageHistory(self.store, self.location.path)

    def holding_lock(self) -> AbstractContextManager[None]:
        """Return a context manager that makes other envbuild processes wait before they write the lock."""
        return exclusive(self.store, self.lock_path)

    @property
    def lock_updater(self) -> LockUpdater:
        self.require_trust()
        return self._lock_updater

    @property
    def _lock_updater(self) -> LockUpdater:
        return LockUpdater(
            self.lock_path,
            self.plan,
            self.matrix.parents,
            LockedRecipes(self._hashes),
            self.store,
            lambda refresh: Resolvers(self.connections, lambda: self.engine, refresh=refresh),
            shipped=self.location.shipped,
            frozen=self._frozen,
            offline=self.offline,
        )

    def recipe(self, environment: Environment) -> Recipe:
        """Return the recipe that builds the environment's image. Call `ensure_locked` first."""
        if environment.key not in self._recipes:
            self._recipes[environment.key] = render(environment, self.lock[environment.key], self._hashes)
        return self._recipes[environment.key]

    def bundled_in_0_1(self, environment: Environment) -> "LegacyRecipe | None":
        """Return the recipe to use instead of `recipe` if this is a bundle from envbuild 0.1.0, else None."""
        return None

    def why_stale(self, environment: Environment) -> str | None:
        """Return why the lock is out of date for the environment, or None if it is up to date."""
        return why_stale(environment, self.lock.get(environment.key))

    def recipe_change(self, environment: Environment) -> str | None:
        """Return how the recipe has changed since the lock was made, or None if it has not."""
        return LockedRecipes(self._hashes).why_changed(environment, self.lock[environment.key])

    def ensure_locked(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> bool:
        """Bring the lock up to date for these environments, and return whether the file changed.

        Raises an error if the lock needs resolving but that is not allowed, as with `locked`.
        """
        update = self.lock_each(environments, upgrade)
        update.raise_failures()
        return update.written

    def lock_each(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> LockUpdate:
        """Do as `ensure_locked`, but return the failures of single environments instead of raising them."""
        self._kept.warn(environments)
        return self._update(self.lock_updater, environments, upgrade)

    def update_lock(self, names: Sequence[str], upgrade: Upgrade | None = None) -> bool:
        """Mend the lock and bring it up to date for every platform, and return whether the file changed.

        Unlike `ensure_locked`, this also adds what the shipped components have gained since it was made.
        """
        plan = self.plan if self._frozen or self.offline else self._kept.renewed
        environments, updater = (
            plan.every_platform(names),
            replace(self.lock_updater, plan=plan, seeks_namesakes=True),
        )
        mended = updater.mend()
        if mended:
            self._forget("lock")
        update = self._update(updater, environments, upgrade)
        self._forget("_kept", "plan")
        update.raise_failures()
        return update.written or mended

    def check_lock(self, names: Sequence[str]) -> None:
        """Raise BuildError if the lock is out of date for the named environments, or for any if none is."""
        self._kept.warn(self.plan.every_platform(names))
        self._lock_updater.check(self.lock, names)
        check_addresses(self.plan.every_platform(names), self.lock, lambda: self.fetcher)

    def _update(
        self, updater: LockUpdater, environments: Sequence[Environment], upgrade: Upgrade | None
    ) -> LockUpdate:
        update = updater.update_each(self.lock, environments, upgrade)
        if update.lock != self.lock:
            self.lock = update.lock
            self._recipes.clear()
        return with_confirmed_addresses(update, environments, lambda: self.fetcher)
