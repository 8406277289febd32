"""One door to the resolvers. Each is loaded on first use, since most runs need none."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from envbuild.lock.model import BaseImage, Groups, Question
from envbuild.matrix.input import Input
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.engine.client import Engine
    from envbuild.sources.conda.resolver import CondaResolver
    from envbuild.sources.debian.index import DebianIndex
    from envbuild.sources.pypi.resolver import PypiResolver


def _connect() -> "Engine":
    from envbuild.engine.connect import connect

    return connect()


class Resolvers:
    def __init__(
        self, fetcher: Fetcher, *, refresh: bool = False, engine: Callable[[], "Engine"] = _connect
    ) -> None:
        """Only a base image needs the engine."""
        self._engine = cache(engine)
        self._fetcher = fetcher
        self._refresh = refresh

    @cached_property
    def _debian(self) -> "DebianIndex":
        from envbuild.sources.debian.index import DebianIndex

        return DebianIndex(self._fetcher)

    @cached_property
    def _conda(self) -> "CondaResolver":
        from envbuild.sources.conda.resolver import CondaResolver

        return CondaResolver(self._fetcher, refresh=self._refresh)

    @cached_property
    def _pypi(self) -> "PypiResolver":
        from envbuild.sources.pypi.resolver import PypiResolver

        return PypiResolver(self._fetcher)

    def solve(
        self, section: str, question: Question, preferred: Sequence[Artifact], base: BaseImage | None = None
    ) -> Groups:
        """Of two preferred files for one package, the first counts."""
        if section == "conda":
            return self._conda.solve(question, preferred)
        if section == "pypi":
            return self._pypi.solve(question, preferred)
        from envbuild.lock import base_image
        from envbuild.sources.debian import resolver as apt

        if base is None:
            return apt.solve_from_scratch(self._fetcher, self._debian, question, preferred)
        status = base_image.dpkg_status(self._engine(), base)
        return apt.solve_on_image(self._fetcher, self._debian, question, preferred, base, status)

    def base_image(self, reference: str, *, refresh: bool) -> BaseImage:
        from envbuild.lock import base_image

        return base_image.pin(self._engine(), reference, refresh=refresh)

    def single(self, name: str, wanted: Input, release: str) -> Artifact:
        if wanted.conda:
            return self._conda.single(wanted.conda)
        if wanted.pip:
            return self._pypi.single(wanted.pip, wanted.tag)
        if wanted.apt:
            from envbuild.sources.debian.solver import Solver

            return Solver(self._debian.lists(release)).single(wanted.apt)
        url = str(wanted.url)
        sha256, size = (wanted.sha256, wanted.size) if wanted.sha256 else self._fetcher.pin(url, name)
        return Artifact(kind="url", name=name, source="url", path=url, sha256=sha256, size=size)
