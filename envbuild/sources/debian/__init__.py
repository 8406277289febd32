"""Debian's packages, and those of other apt repositories."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from envbuild.base.platforms import Platform
from envbuild.net.mirrors import Mirrors
from envbuild.sources.debian import install, locate
from envbuild.sources.debian.request import DebianRequest
from envbuild.sources.debian.spec import AptInput, AptSpec
from envbuild.sources.model import Need
from envbuild.sources.protocol import (
    Connections,
    Description,
    Installation,
    InstallContext,
    PackageResolver,
    PackageSource,
)
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher


class DebianSource(PackageSource):
    """The source of .deb packages, which a matrix lists under `apt`."""

    name = "debian"
    matrix_key = "apt"
    file_kind = "deb"
    spec_type = AptSpec
    input_type = AptInput
    summary = "Debian packages: `name` or `name=version`, where `*` is a wildcard."
    request_type = DebianRequest
    list_script = Path(__file__).with_name("list.sh")

    def spec_for(self, name: str, version: str) -> str:
        return f"{name}={version}*"

    def need(self, spec: str, installed: Mapping[str, Artifact], platform: Platform) -> Need:
        from envbuild.sources.debian.solver import satisfying

        return Need(satisfying(spec, installed, platform))

    def allows(self, spec: str, name: str, version: str, platform: Platform) -> bool:
        from envbuild.sources.debian.solver import allows

        return allows(spec, name, version, platform)

    def resolver(self, connections: Connections, *, refresh: bool) -> PackageResolver:
        from envbuild.sources.debian.index import DebianIndex
        from envbuild.sources.debian.resolver import DebianResolver

        http, mirrors = connections.http, connections.mirrors
        return DebianResolver(DebianIndex(connections.store, http, mirrors), http, mirrors)

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        return locate.roots(mirrors, file.repository, file.snapshot)

    def install(self, files: Sequence[Artifact], context: InstallContext) -> Installation:
        return install.install(files, context)

    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        from envbuild.sources.debian.describe import describe

        return describe(files, fetcher, system)


DEBIAN = DebianSource()
