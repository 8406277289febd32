"""Packages from conda channels."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from envbuild.base.platforms import Platform
from envbuild.net.http import Http, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.sources.conda import install, locate
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import CondaSpec, conda_build, package_name, targets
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
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


class CondaSource(PackageSource):
    """The source of conda packages, which a matrix lists under `conda`."""

    name = matrix_key = file_kind = "conda"
    spec_type = input_type = CondaSpec
    summary = "conda packages: `hdf5`, `hdf5=1.12`, `hdf5>=1.10,<2`, `name=version=build` or `channel::name`."
    request_type = CondaRequest
    list_script = Path(__file__).with_name("list.sh")

    def name_in(self, spec: str) -> str:
        return package_name(spec)

    def need(self, spec: str, installed: Mapping[str, Artifact], platform: Platform) -> Need:
        name, *with_extras = targets([spec])
        return Need(name, tuple(one[len(name) + 1 : -1] for one in with_extras))

    def allows(self, spec: str, name: str, version: str, platform: Platform) -> bool:
        from envbuild.sources.conda.newest import allows

        return allows(spec, version)

    def resolver(self, connections: Connections, *, refresh: bool) -> PackageResolver:
        from envbuild.sources.conda.channels import ChannelIndexes
        from envbuild.sources.conda.resolver import CondaResolver

        channels = ChannelIndexes(connections.store, connections.http, connections.mirrors, refresh=refresh)
        return CondaResolver(channels, connections.fetcher)

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        return locate.roots(mirrors, file.repository)

    def forwarded(self, folder: str, store: Store, http: Http, mirrors: Mirrors) -> str | None:
        from envbuild.sources.conda.channels import ChannelIndexes

        indexes = ChannelIndexes(store, http, mirrors, refresh=False)
        return first_of([folder], indexes.base_url, "the channel's index")

    def install(self, files: Sequence[Artifact], context: InstallContext) -> Installation:
        return install.install(files, context)

    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        from packageurl import PackageURL

        for file in files:
            details = {
                "build": conda_build(file),
                "channel": file.repository,
                "subdir": file.path.partition("/")[0],
                "type": "conda" if file.filename.endswith(".conda") else "tar.bz2",
            }
            # Scanners know the Python distributions in a conda package by their PyPI names.
            distributions = (text.partition("==") for text in file.provides)
            yield Description(
                PackageURL("conda", None, file.name, file.version, details),
                [file.license] if file.license else [],
                [PackageURL("pypi", None, name, version) for name, _, version in distributions],
            )


CONDA = CondaSource()
