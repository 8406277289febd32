"""One matrix with its lock, and the store, network and engine that a command uses on it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from envbuild import __version__, atomic, legacy, paths
from envbuild.errors import HostError, InputError, suggest
from envbuild.hashing import digest
from envbuild.lock import file as lock_file
from envbuild.lock.model import Locked
from envbuild.lock.resolvers import Resolvers
from envbuild.lock.update import Upgrade, update, why_stale
from envbuild.matrix.load import Location, Matrix, find_matrix, load_matrix
from envbuild.net.config import Config, load_config
from envbuild.net.http import Http
from envbuild.net.mirrors import Sources
from envbuild.plan.model import Environment, Plan
from envbuild.plan.planner import make_plan
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.render.recipe import recipe_digest, render
from envbuild.store.blobs import FILE_HASHES, Store
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.engine.client import Engine
    from envbuild.legacy.model import Recipe as LegacyRecipe


@contextmanager
def open_workspace(
    matrix: Path | None, *, locked: bool = False, offline: bool = False
) -> Iterator["Workspace"]:
    with ExitStack() as cleanup:
        yield Workspace(find_matrix(matrix), cleanup, locked=locked, offline=offline)


class Workspace:
    """Everything is made on first use, so `list` needs no engine and a locked build no resolver."""

    def __init__(self, location: Location, cleanup: ExitStack, *, locked: bool, offline: bool) -> None:
        self.location = location
        self.lock_path = lock_file.lock_path(location.path)
        self.offline = offline
        self._read_only = locked or location.shipped
        self._cleanup = cleanup
        self._recipes: dict[str, Recipe] = {}

    @cached_property
    def matrix(self) -> Matrix:
        return load_matrix(self.location.path)

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.matrix)

    @cached_property
    def lock(self) -> dict[str, Locked]:
        return lock_file.read_lock(self.lock_path)

    @cached_property
    def store(self) -> Store:
        return Store(paths.cache_folder())

    @property
    def _hashes(self) -> Path:
        return self.store.root / FILE_HASHES

    @cached_property
    def _config(self) -> Config:
        return load_config()

    def using_store(self) -> AbstractContextManager[None]:
        """Hold this while steps' results are made or read."""
        from envbuild.store.limit import in_use

        return in_use(self.store, self._config.store_limit)

    @cached_property
    def fetcher(self) -> Fetcher:
        config = self._config
        fetcher = Fetcher(
            self.store, Http(config, offline=self.offline), Sources(config, lambda: self.plan.addresses)
        )
        self._cleanup.callback(fetcher.close)
        return fetcher

    @cached_property
    def engine(self) -> "Engine":
        from envbuild.engine.connect import connect

        engine = connect(self.fetcher)
        self._cleanup.callback(engine.close)
        return engine

    def recipe(self, environment: Environment) -> Recipe:
        """Call ensure_locked first."""
        if environment.name not in self._recipes:
            self._recipes[environment.name] = render(environment, self.lock[environment.name], self._hashes)
        return self._recipes[environment.name]

    def bundled_in_0_1(self, environment: Environment) -> "LegacyRecipe | None":
        """A bundle of 0.1.0 has its own kind of recipe, in place of the one above."""
        return None

    def why_stale(self, environment: Environment) -> str | None:
        return why_stale(environment, self.lock.get(environment.name))

    def inputs_in_0_1(self, environment: Environment) -> str:
        """The hash that envbuild 0.1.0 gave the images that it built from this matrix and lock."""
        from envbuild.legacy import keys

        return keys.inputs_key(
            environment, self.lock[environment.name], self.recipe(environment), self._hashes
        )

    def recipe_change(self, environment: Environment) -> str | None:
        locked = self.lock[environment.name]
        if self._has_recipe(environment, locked):
            return None
        what = f"its recipe has changed since envbuild {locked.made_by} made the lock (this is {__version__})"
        if locked.made_by in (__version__, legacy.VERSION):
            what = "one of its components has changed since the lock was made"
        return f"{what}, so the image will not have the same bytes"

    def _has_recipe(self, environment: Environment, locked: Locked) -> bool:
        """A lock of 0.1.0 stays as it is for as long as that version would have left it so."""
        if locked.made_by != legacy.VERSION:
            return locked.recipe == recipe_digest(environment)
        from envbuild.legacy import keys

        recipe = render(environment, locked, self._hashes)
        return locked.recipe == keys.recipe_digest(environment, locked, recipe, self._hashes)

    def ensure_locked(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> bool:
        """Bring the lock up to date, or refuse if that is not allowed. Returns whether it changed."""
        stale = {one.name: why for one in environments if (why := self.why_stale(one))}
        changed = {
            one.name: why
            for one in environments
            if one.name not in stale and (why := self.recipe_change(one))
        }
        if stale or upgrade:
            self._refuse_if_forbidden(stale)
        for name, why in changed.items():
            say(f"{name}: {why}")
        gone = self.lock.keys() - self.plan.environments.keys()
        if self._read_only or not (stale or changed or gone or upgrade):
            return False
        with self.store.exclusive(digest(str(self.lock_path.resolve()))):
            # Another envbuild may have written it while we waited.
            before = lock_file.read_lock(self.lock_path)
            self.lock = self._updated(before, environments, upgrade or Upgrade())
            self._recipes.clear()
            text = lock_file.dumps(self.lock)
            if text == lock_file.dumps(before):
                return False
            atomic.write_text(self.lock_path, text)
        say(f"Wrote {self.lock_path}")
        return True

    def _refuse_if_forbidden(self, stale: dict[str, str]) -> None:
        name, why = next(iter(stale.items()), ("", ""))
        cause = (
            f"{self.lock_path} is out of date for {name}: {why}" if stale else "the lock cannot be upgraded"
        )
        if self.location.shipped:
            raise InputError(
                f"{cause}; it is part of envbuild, and is never written",
                "Start a matrix of your own with `envbuild init`.",
            )
        if self._read_only:
            raise InputError(cause, "Run `envbuild lock`, or leave out --locked.")

    def _updated(
        self, before: dict[str, Locked], environments: Sequence[Environment], upgrade: Upgrade
    ) -> dict[str, Locked]:
        files = [file for one in environments if one.name in before for file in before[one.name].files()]
        known = {canonicalize_name(file.name) for file in files}
        for name in sorted(upgrade.packages - known) if known else ():
            raise InputError(f"no package '{name}' is locked for those environments", suggest(name, known))
        upgrading = upgrade != Upgrade()
        resolvers = Resolvers(self.fetcher, refresh=upgrading, engine=lambda: self.engine)
        lock = lock_file.inherited(self.matrix.parents) | before
        unasked = lock.keys() - before.keys() - {one.name for one in environments}
        done: list[Locked] = []
        for one in environments:
            # In an upgrade, siblings that have not had theirs would pull the versions back.
            siblings = done if upgrading else [locked for name, locked in lock.items() if name != one.name]
            try:
                locked = update(one, lock.get(one.name), siblings, upgrade, resolvers)
            except HostError as error:
                if self.offline:
                    cause = f"{self.lock_path} is out of date for {one.name}, and resolving needs the network"
                    raise HostError(cause, "Run `envbuild lock` once without --offline.") from error
                raise
            if locked != lock.get(one.name) or not self._has_recipe(one, locked):
                locked = replace(locked, recipe=recipe_digest(one), made_by=__version__)
            lock[one.name] = locked
            done.append(locked)
        return {
            name: locked
            for name, locked in lock.items()
            if name in self.plan.environments and name not in unasked
        }
