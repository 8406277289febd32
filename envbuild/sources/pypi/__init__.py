"""Python packages from PyPI, other indexes, URLs and git repositories."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.base.parsing.fields import Line
from envbuild.base.platforms import Platform
from envbuild.net.http import Http
from envbuild.net.mirrors import Mirrors
from envbuild.sources.protocol import (
    Connections,
    Description,
    Installation,
    InstallContext,
    PackageResolver,
    PackageSource,
)
from envbuild.sources.pypi import install, locate
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import PipSpec, parse_pip, without_no_deps
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher


class PypiSource(PackageSource):
    """The source of Python packages, which a matrix lists under `pip`."""

    name = file_kind = "pypi"
    matrix_key = "pip"
    spec_type = PipSpec
    input_type = Line
    summary = (
        "Requirements, URLs, `git+` repositories and local projects, as in a requirements.txt, except that "
        "an extra which the package lacks is an error. In an environment, any entry adds the `python` "
        "component, and `run` imports `-e .` from your folder."
    )
    request_type = PypiRequest
    list_script = Path(__file__).with_name("list.sh")

    def spec_for(self, name: str, version: str) -> str:
        return f"{name}=={version}" + (".*" if version.replace(".", "").isdigit() else "")

    def name_in(self, spec: str) -> str:
        return parse_pip(spec).name

    def allows(self, spec: str, name: str, version: str, platform: Platform) -> bool:
        from envbuild.sources.pypi.requirements import declared, within

        return all(within(line.specifier, version) for line in declared([without_no_deps(spec)[0]]))

    def normalise(self, name: str) -> str:
        return canonicalize_name(name)

    def resolver(self, connections: Connections, *, refresh: bool) -> PackageResolver:
        from envbuild.sources.pypi.resolver import PypiResolver

        return PypiResolver(connections)

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        return mirrors.for_url(file.url) if file.url else locate.roots(mirrors, file.repository)

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        return address if file.url else locate.listed_file(http, address, file).url

    def install(self, files: Sequence[Artifact], context: InstallContext) -> Installation:
        return install.install(files, context)

    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        from envbuild.sources.pypi.describe import describe

        return describe(files, fetcher)


PYPI = PypiSource()
