"""The store, the network connections and the engine that one command uses."""

from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from envbuild.base import paths
from envbuild.errors import HostError, InputError
from envbuild.lock.model import Locked
from envbuild.net.settings import Settings, load_settings
from envbuild.sources.connections import open_connections
from envbuild.sources.protocol import Connections
from envbuild.store.blobs import Store
from envbuild.workspace.project import BundleSource, Project, PublishedSource
from envbuild.workspace.trust import gate, survey
from envbuild.workspace.trust.access import Access

if TYPE_CHECKING:
    from envbuild.engine.client import Engine
    from envbuild.engine.registries import RegistrySettings
    from envbuild.registry.client import Registries


class Session(ExitStack):
    """Opens each part on first use, and closes them all at the end of its `with` block.

    The connections and the engine are handed out only for a project that the user trusts. Several projects
    can take turns in one session. The connections use the addresses of the one that was trusted last.
    """

    def __init__(self, *, offline: bool) -> None:
        super().__init__()
        self.offline = offline
        self._trusted: Project | None = None
        self._engine: Engine | None = None

    @cached_property
    def store(self) -> Store:
        store = Store(paths.cache_folder())
        store.sweep()
        return store

    @cached_property
    def settings(self) -> Settings:
        return load_settings()

    def connections(self, project: Project) -> Connections:
        self.require_trust(project)
        return self._connections

    def engine(self, project: Project) -> "Engine":
        self.require_trust(project)
        return self._connect(may_install=True)

    def engine_if_any(self, project: Project) -> "Engine | None":
        """Return the engine if there is one, for work that can do without. None is installed for it."""
        self.require_trust(project)
        return self._engine or self._present_engine

    def registries(self, project: Project) -> "Registries":
        self.require_trust(project)
        return self._registries

    def require_trust(self, project: Project, *, with_registry: bool = False) -> None:
        """Raise InputError unless the user allows what the project asks for. On a terminal, ask first."""
        # A newer lock of the same plan needs no second survey, since `_permit` saw what the resolvers added.
        is_known = self._trusted is not None and self._trusted.source is project.source
        if (with_registry or not is_known) and not gate.trusts_everything():
            asked = self.accesses(project, with_registry=with_registry)
            gate.require(project.subject, asked, project.source.trust_command)
        self._trusted = project

    def accesses(self, project: Project, *, with_registry: bool) -> list[Access]:
        """Return what the project asks of this machine."""
        source, path = project.source, project.location.path
        if project.location.shipped:
            return []
        if isinstance(source, BundleSource):
            return list(dict.fromkeys(self._survey(project).of_bundle()))
        if isinstance(source, PublishedSource):
            return list(dict.fromkeys(self._survey(project).of_published(source.downloads)))
        if source.text is None and not path.exists():
            return []
        try:
            _ = project.plan
        except InputError:
            return list(dict.fromkeys(survey.own_files(path, source.files_read)))
        lock: dict[str, Locked] = {}
        with suppress(InputError):  # Only `lock` can use a damaged one, and `_permit` guards what it repairs.
            lock = project.lock
        asked = list(self._survey(project).of_matrix(source.files_read, lock))
        if with_registry:
            asked += survey.of_registry(source.matrix.spec.registry)
        return list(dict.fromkeys(asked))

    def _survey(self, project: Project) -> survey.Survey:
        return survey.Survey(project.location.path, project.plan, self.settings)

    @property
    def _project(self) -> Project:
        assert self._trusted
        return self._trusted

    def _permit(self, address: str) -> None:
        project = self._project
        if not project.location.shipped:
            gate.require_late(project.subject, self._survey(project).of_address(address))

    @cached_property
    def _connections(self) -> Connections:
        return self.enter_context(
            open_connections(
                self.settings,
                self.store,
                lambda: self._project.plan.addresses,
                offline=self.offline,
                permit=self._permit,
            )
        )

    @cached_property
    def _registries(self) -> "Registries":
        from envbuild.registry.client import Registries

        registries = Registries(self._connections.http, self.store, self._registry_settings)
        return self.enter_context(closing(registries))

    def _registry_settings(self) -> "RegistrySettings":
        from envbuild.engine.registries import RegistrySettings

        info = {}
        with suppress(HostError):
            if engine := self._engine or self._present_engine:
                info = engine.info
        return RegistrySettings(self.settings.insecure_registries, info)

    @cached_property
    def _present_engine(self) -> "Engine | None":
        from envbuild.engine.connect import NoEngine

        with suppress(NoEngine):
            return self._connect(may_install=False)
        return None

    def _connect(self, *, may_install: bool) -> "Engine":
        from envbuild.engine.connect import connect
        from envbuild.lock.programs import lock_program

        if not self._engine:
            connections = self._connections
            lock = partial(lock_program, connections)
            engine = connect(self.store, connections.fetcher, lock, may_install=may_install)
            self._engine = self.enter_context(closing(engine))
        return self._engine
