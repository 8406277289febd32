"""A project with the session that works on it. Commands reach everything through this pair."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, final

from envbuild.base.diagnostics import Diagnostic, recording, recording_to
from envbuild.errors import HostError
from envbuild.lock.cuda import report_share
from envbuild.lock.diff import Change
from envbuild.lock.environment import Upgrade, why_stale
from envbuild.lock.model import Locked
from envbuild.lock.queries import check_addresses, with_confirmed_addresses
from envbuild.lock.resolvers import Resolvers
from envbuild.lock.update import LockUpdate, LockUpdater, exclusive
from envbuild.matrix.load import Location, Matrix, find_matrix
from envbuild.migrate.locks import migrated
from envbuild.net.settings import Settings
from envbuild.plan.model import Environment, Plan
from envbuild.render.model import Recipe
from envbuild.render.recipe import recipe_digests
from envbuild.sources.protocol import Connections
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.workspace.project import BundleSource, MatrixSource, Project, PublishedSource
from envbuild.workspace.session import Session
from envbuild.workspace.trust.access import Access

if TYPE_CHECKING:
    from envbuild.build.base_images import BaseImages
    from envbuild.build.builder import Builder
    from envbuild.build.history import ImageHistory
    from envbuild.engine.client import Engine
    from envbuild.image.config import BuildMethod
    from envbuild.lock.graph import Graph
    from envbuild.lock.outdated import Outdated
    from envbuild.registry.client import Registries, Repository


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
    with recording() as warnings:
        source = MatrixSource(find_matrix(matrix))
    source.warnings.extend(warnings)
    with Session(offline=offline) as session:
        yield Workspace(session, Project(source), locked=locked)


@contextmanager
def open_file(path: Path, *, offline: bool) -> Iterator["Workspace"]:
    """Yield the workspace of a user's matrix file, which need not exist. Its lock is never written."""
    with Session(offline=offline) as session:
        yield Workspace(session, Project(MatrixSource(Location(path, shipped=False))), locked=True)


@final
class Workspace:
    """A project (a matrix, its plan and its lock) and a session (the store, the network and the engine).

    Get one from `open_workspace`, and use it only inside that `with` block. Each part is created on first
    use, so listing environments needs no engine, and building from an up-to-date lock needs no resolver.

    Writing the lock replaces `project`. To try a change without writing it, use `with_text` or `with_lock`.
    The connections, the engine and the means to change the lock are handed out only after `require_trust`.
    """

    def __init__(self, session: Session, project: Project, *, locked: bool) -> None:
        self.session = session
        self.project = project
        self.location = project.location
        self.lock_path = project.lock_path
        self.offline = session.offline
        self._frozen = locked
        self._lock_warnings: list[Diagnostic] = []

    def with_text(self, text: str) -> "Workspace":
        """Return a workspace in this session whose matrix has this text. It is trusted on its own merits."""
        source = MatrixSource(self.location, text)
        _ = source.matrix  # Raises InputError if the text is not a matrix.
        return Workspace(self.session, Project(source), locked=self._frozen)

    def with_lock(self, lock: dict[str, Locked]) -> "Workspace":
        """Return a workspace in this session with a lock that its resolvers gave. It never writes a lock."""
        self.require_trust()  # The survey must see the file's lock, since it is made only once.
        return Workspace(self.session, Project(self.project.source, lock), locked=True)

    @property
    def matrix(self) -> Matrix:
        assert isinstance(self.project.source, MatrixSource), "a bundle or a published image has no matrix"
        return self.project.source.matrix

    @property
    def published(self) -> PublishedSource | None:
        """What is known of the image that the user named in place of an environment, if they did."""
        return self.project.source if isinstance(self.project.source, PublishedSource) else None

    @property
    def plan(self) -> Plan:
        """The matrix expanded into its environments."""
        return self.project.plan

    @property
    def lock(self) -> dict[str, Locked]:
        """The lock's entries, by `Environment.key`. They may be out of date until `ensure_locked`."""
        return self.project.lock

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """The warnings and notices that reading the matrix and locking it have given so far."""
        return tuple(dict.fromkeys([*self.project.source.warnings, *self._lock_warnings]))

    def recipe(self, environment: Environment) -> Recipe:
        """Return the recipe that builds the environment's image. Call `ensure_locked` first."""
        return self.project.recipe(environment, self.store)

    def graph(self, environment: Environment) -> "Graph":
        """Lock the environment if needed, and return which of its packages need which."""
        from envbuild.lock.graph import dependency_graph

        self.ensure_locked([environment])
        return dependency_graph(environment, self.lock[environment.key], self.connections)

    def outdated(self, environments: Sequence[Environment]) -> "dict[str, list[Outdated]]":
        """Return the locked packages that have newer releases, by each environment's key."""
        from envbuild.lock.outdated import find_outdated

        return find_outdated(environments, self.lock, self.lock_updater, self.connections, lambda: self.bases)

    def why_stale(self, environment: Environment) -> str | None:
        """Return why the lock is out of date for the environment, or None if it is up to date."""
        if not isinstance(self.project.source, MatrixSource):
            return None
        return why_stale(environment, self.lock.get(environment.key))

    def accesses(self, *, with_registry: bool = True) -> list[Access]:
        """Return what the matrix asks of this machine."""
        return self.session.accesses(self.project, with_registry=with_registry)

    def require_trust(self, *, with_registry: bool = False) -> None:
        """Raise InputError unless the user allows what the matrix asks for. On a terminal, ask first.

        `with_registry` says that the matrix's own `registry` is about to be used.
        """
        self.session.require_trust(self.project, with_registry=with_registry)

    @property
    def store(self) -> Store:
        return self.session.store

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def connections(self) -> Connections:
        return self.session.connections(self.project)

    @property
    def fetcher(self) -> Fetcher:
        return self.connections.fetcher

    @property
    def engine(self) -> "Engine":
        """The container engine, which is connected on first use."""
        return self.session.engine(self.project)

    @property
    def engine_if_any(self) -> "Engine | None":
        return self.session.engine_if_any(self.project)

    @property
    def registries(self) -> "Registries":
        return self.session.registries(self.project)

    def repository(self, name: str, *, push: bool = False) -> "Repository":
        """Return the repository HOST/PATH of an image registry, with the user's login and settings."""
        return self.registries.repository(name, push=push)

    @property
    def bases(self) -> "BaseImages":
        """The means to pin and pull base images, which take an engine."""
        from envbuild.build.base_images import BaseImages

        return BaseImages(self.engine, self.store, lambda: self.registries)

    @cached_property
    def history(self) -> "ImageHistory":
        """The record of which images this matrix has had under each tag."""
        from envbuild.build.history import ImageHistory

        return ImageHistory(self.store, self.location.path)

    def using_store(self) -> AbstractContextManager[None]:
        """Return a context manager to hold while build steps' results are written or read.

        It stops other envbuild processes from evicting those results, and trims the store to its limit on
        exit.
        """
        from envbuild.store.limit import in_use

        return in_use(self.store, self.settings.store_limit)

    @contextmanager
    def building(
        self, *, no_cache: bool = False, jobs: int = 1, method: "BuildMethod" = "direct"
    ) -> Iterator["Builder"]:
        """Yield a builder, while `using_store`. Whatever it still runs is stopped afterwards."""
        from envbuild.build.builder import Builder

        with self.using_store():
            builder = Builder(
                self.engine, self.store, self.fetcher, self.bases, no_cache=no_cache, jobs=jobs, method=method
            )
            with closing(builder):
                yield builder

    def holding_lock(self) -> AbstractContextManager[None]:
        """Return a context manager that makes other envbuild processes wait before they write the lock."""
        return exclusive(self.store, self.lock_path)

    def resolvers(self, refresh: bool = False) -> Resolvers:
        """Return new resolvers. With `refresh`, they download the indexes again."""
        return Resolvers(self.connections, lambda: self.bases, refresh=refresh)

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
            migrated,
            recipe_digests,
            self.store,
            self.resolvers,
            shipped=self.location.shipped,
            frozen=self._frozen,
            offline=self.offline,
        )

    def ensure_locked(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> bool:
        """Bring the lock up to date for these environments, and return whether the file changed.

        Raises an error if the lock needs resolving but that is not allowed, as with `locked`.
        """
        update = self.lock_each(environments, upgrade)
        update.raise_failures()
        return update.written

    def lockable(self, environments: Sequence[Environment]) -> list[Environment]:
        """Do as `ensure_locked`, and return the environments without those that fail and are allowed to.

        If that would leave none, the failures are raised all the same.
        """
        update = self.lock_each(environments)
        locked = [one for one in environments if one.key not in update.failures]
        (update.without_allowed(environments) if locked else update).raise_failures()
        return locked

    def lock_each(self, environments: Sequence[Environment], upgrade: Upgrade | None = None) -> LockUpdate:
        """Do as `ensure_locked`, but return the failures of single environments instead of raising them."""
        source = self.project.source
        if isinstance(source, BundleSource):
            # A bundle's lock never changes, but the engine needs the base images that it pins.
            self._load_base_images(source, environments)
        if not isinstance(source, MatrixSource):
            return LockUpdate(self.lock, False, {})
        with recording_to(self._lock_warnings):
            return self._update(self.lock_updater, environments, upgrade)

    def update_lock(
        self, names: Sequence[str], upgrade: Upgrade | None = None, changes_to: TextIO | None = None
    ) -> bool:
        """Repair the lock and bring it up to date for every platform, and return whether the file changed.

        Unlike `ensure_locked`, this also adds what the shipped components have gained since it was made.
        """
        environments = self.plan.every_platform(names)
        updater = replace(self._renewing_updater, changes_to=changes_to)
        with recording_to(self._lock_warnings):
            is_repaired = updater.repair()
            if is_repaired:
                self.project = Project(self.project.source)
            update = self._update(updater, environments, upgrade).without_allowed(environments)
        update.raise_failures()
        return update.written or is_repaired

    def try_lock(self, names: Sequence[str], upgrade: Upgrade | None) -> tuple[list[Change], LockUpdate]:
        """Return what `update_lock` would change, with the lock that it would write."""
        environments = self.plan.every_platform(names)
        with recording_to(self._lock_warnings):
            changes, update = self._renewing_updater.dry_run(environments, upgrade)
            return changes, update.without_allowed(environments)

    @property
    def _renewing_updater(self) -> LockUpdater:
        return replace(self.lock_updater, renews=not self._frozen and not self.offline)

    def check_lock(self, names: Sequence[str]) -> None:
        """Raise BuildError if the lock is out of date for the named environments, or for any if none is."""
        self._lock_updater.check(self.lock, names)
        fresh = [one for one in self.plan.every_platform(names) if not self.why_stale(one)]
        check_addresses(fresh, self.lock, lambda: self.fetcher)

    def _update(
        self, updater: LockUpdater, environments: Sequence[Environment], upgrade: Upgrade | None
    ) -> LockUpdate:
        update = updater.update_each(self.lock, environments, upgrade)
        for one in environments:
            if (locked := update.lock.get(one.key)) and locked != self.lock.get(one.key):
                report_share(one, locked)
        if update.lock != self.lock:
            self.project = Project(self.project.source, update.lock)
        return with_confirmed_addresses(update, environments, lambda: self.fetcher)

    def _load_base_images(self, bundle: BundleSource, environments: Sequence[Environment]) -> None:
        for path in {bundle.base_images[one.key] for one in environments if one.key in bundle.base_images}:
            with path.open("rb") as archive:
                if error := self.engine.load(iter(partial(archive.read, 1 << 20), b"")):
                    raise HostError(f"the engine did not take the base image: {error}", "See its own log.")
