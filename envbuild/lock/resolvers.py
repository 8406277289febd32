"""The resolvers that one command uses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Protocol, cast

from envbuild.base.platforms import Platform
from envbuild.lock.model import BaseImage
from envbuild.sources.model import NO_TRIAL, DataRequest, FileRequest, Groups, Newest, Request, Trial
from envbuild.sources.protocol import BaseShell, Connections, PackageResolver, PackageSource
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.registry import DATA_SOURCES, SOURCES
from envbuild.store.artifact import Artifact

if TYPE_CHECKING:
    from envbuild.sources.pypi.resolver import PypiResolver


class Bases(Protocol):
    """The means to look inside base images."""

    def pin(self, reference: str, platform: Platform, *, refresh: bool) -> BaseImage: ...

    def run_script(self, base: BaseImage, platform: Platform, script: str) -> bytes: ...


class Resolvers:
    """Passes each request to its source's resolver.

    A resolver is created on first use, since most commands need none. `bases` is called only if there is a
    base image. Without `explains`, a conflict is raised as it is, with no search for its cause and remedies.
    """

    inspects = True
    """Whether packages may be downloaded, to warn of what is inside them."""

    def __init__(
        self,
        connections: Connections,
        bases: Callable[[], Bases],
        *,
        refresh: bool = False,
        explains: bool = True,
    ) -> None:
        self.explains = explains
        self._bases = bases
        self.connections = connections
        sources = {source.name: source for source in SOURCES}
        self._resolver_of = cache(lambda name: sources[name].resolver(connections, refresh=refresh))

    def packages(
        self,
        source: PackageSource,
        request: Request,
        preferred: Sequence[Artifact],
        base: BaseImage | None,
        trial: Trial = NO_TRIAL,
    ) -> Groups:
        resolver = cast(PackageResolver, self._resolver_of(source.name))
        shell = BaseShell(base.reference, partial(self._run_in, base, request.platform)) if base else None
        return resolver.resolve(request, preferred, shell, trial)

    def newest(
        self, source: PackageSource, request: Request, files: Sequence[Artifact]
    ) -> Mapping[str, Newest]:
        return cast(PackageResolver, self._resolver_of(source.name)).newest(request, files)

    def namesakes(self, request: PypiRequest, files: Iterable[Artifact]) -> frozenset[str]:
        """Return the names of the Python packages that are from another index than they should be."""
        return cast("PypiResolver", self._resolver_of(PYPI.name)).namesakes(request, files)

    def setup_script(self, file: Artifact) -> str:
        """Return the text of a Python source archive's setup.py, or nothing if it has none."""
        from envbuild.sources.pypi.metadata import setup_script

        return setup_script(self.connections.fetcher.path(file), file.filename, file.subdirectory or "")

    def file(self, request: FileRequest, name: str) -> Artifact:
        return self._resolver_of(request.source).resolve_file(request, name)

    def data(self, request: DataRequest, name: str, earlier: Sequence[Artifact]) -> tuple[Artifact, ...]:
        return DATA_SOURCES[request.source].resolve_data(request, name, earlier, self.connections)

    def base_image(self, reference: str, platform: Platform, *, refresh: bool) -> BaseImage:
        return self._bases().pin(reference, platform, refresh=refresh)

    def _run_in(self, base: BaseImage, platform: Platform, script: str) -> bytes:
        return self._bases().run_script(base, platform, script)
