"""Single files that are given by their URL."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated
from urllib.parse import unquote, urlsplit

from envbuild.base.parsing.fields import invalid, text_rule
from envbuild.net.http import Http
from envbuild.net.mirrors import Mirrors
from envbuild.net.urls import has_login, strip_credentials
from envbuild.sources.model import DataRequest, FileRequest
from envbuild.sources.protocol import Connections, DataSource, Description, Resolver, Source
from envbuild.store.artifact import Artifact, is_relative_path
from envbuild.store.fetcher import Fetcher


def _public_url(value: str) -> str:
    # The value is never echoed: it may hold a password.
    if not re.fullmatch(r"https?://[^\s/@]+/\S*", value) or has_login(value):
        raise invalid(
            "this is not an http(s) address free of credentials",
            "Write https://host/path, and keep logins in ~/.netrc.",
        )
    if (name := unquote(urlsplit(value).path).rpartition("/")[2]) and not is_relative_path(name):
        raise invalid("this address does not end in a file's name", "Check it.")
    return value


PublicUrl = Annotated[str, text_rule(lambda value: _public_url(value.strip()))]


class UrlResolver:
    """Pins a URL to the hash of its content."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher = fetcher

    def resolve_file(self, request: FileRequest, name: str) -> Artifact:
        """Return the file at the URL. If the matrix gives no hash, the first download is trusted."""
        url = str(request.spec)
        sha256, size = (request.sha256, request.size) if request.sha256 else self._fetcher.pin(url, name)
        return Artifact(
            kind=URL.file_kind, name=name, repository=URL.name, path=url, sha256=sha256, size=size
        )


class UrlSource(Source, DataSource):
    """The source of single files that the matrix gives by URL."""

    name = matrix_key = file_kind = "url"
    input_type = PublicUrl

    def resolver(self, connections: Connections, *, refresh: bool) -> Resolver:
        return UrlResolver(connections.fetcher)

    def resolve_data(
        self, request: DataRequest, name: str, earlier: Sequence[Artifact], connections: Connections
    ) -> tuple[Artifact, ...]:
        for file in earlier:
            if file.direct_url == request.spec and request.sha256 in (None, file.sha256):
                return (file.model_copy(update={"name": name}),)
        single = FileRequest(self.name, request.spec, request.sha256)
        return (UrlResolver(connections.fetcher).resolve_file(single, name),)

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        return mirrors.for_url(file.path)

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        return address

    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        from packageurl import PackageURL

        for file in files:
            details = {"checksum": f"sha256:{file.sha256}", "download_url": strip_credentials(file.path)}
            yield Description(PackageURL("generic", None, file.name, file.version or None, details))


URL = UrlSource()
