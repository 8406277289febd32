"""Read and write the manifests, tags and blobs of a repository."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

import requests
from pydantic import BaseModel, ValidationError

from envbuild.base.hashing import sha256_of_stream
from envbuild.base.platforms import Platform
from envbuild.engine.reference import DOCKER_HUB
from envbuild.engine.registries import RegistrySettings, read_login
from envbuild.errors import HostError
from envbuild.net.http import Http
from envbuild.net.retry import Backoff, Transfer, Unavailable
from envbuild.registry.auth import Authorizer
from envbuild.registry.connection import Connection, loaded
from envbuild.registry.errors import Refusal, failure
from envbuild.registry.manifests import MEDIA_TYPES, Descriptor, ImageConfig, Manifest, TagList, describe
from envbuild.store.blobs import Store

T = TypeVar("T")
Document = TypeVar("Document", bound=BaseModel)
Body = bytes | Iterable[bytes] | None
"""A request's content. A stream must start anew each time that it is iterated."""

OCTETS = {"Content-Type": "application/octet-stream"}
ACCEPT = {"Accept": ", ".join(MEDIA_TYPES)}
_MOST_BLOB_BYTES = 128 << 20
"""The size of the largest blob that is read into memory."""
_MOST_PAGES = 1000


@dataclass(frozen=True)
class Fetched:
    """A manifest or an index, as a registry has it."""

    descriptor: Descriptor
    text: bytes
    manifest: Manifest


@dataclass(frozen=True)
class PublishedImage:
    """One platform's image in a registry."""

    descriptor: Descriptor
    """The pointer to its manifest."""
    manifest_text: bytes
    id: str
    config: ImageConfig
    config_text: bytes
    layers: tuple[Descriptor, ...]
    """Its blobs, each of which holds the layer at the same place in `diff_ids`."""

    @property
    def labels(self) -> dict[str, str]:
        return self.config.config.labels or {}

    @property
    def diff_ids(self) -> tuple[str, ...]:
        return self.config.rootfs.diff_ids


class Registries:
    """The registries that one command talks to. Each is connected to, and logged in to, once."""

    def __init__(self, http: Http, store: Store, settings: Callable[[], RegistrySettings]) -> None:
        self._connect = partial(Connection, http=http, store=store, settings=settings)
        self._hosts: dict[str, tuple[Connection, Authorizer]] = {}
        self._lock = threading.Lock()

    def repository(self, name: str, *, push: bool = False) -> "Repository":
        """Return the repository HOST/PATH. With `push`, even its reads ask for the right to push."""
        host = name.partition("/")[0]
        with self._lock:
            if host not in self._hosts:
                connection = self._connect(host)
                self._hosts[host] = connection, Authorizer(connection, partial(read_login, host))
        return Repository(name, *self._hosts[host], push=push)

    def close(self) -> None:
        for connection, _ in self._hosts.values():
            connection.close()


class Repository:
    """A repository in a registry. Threads may share it. Every failure is a HostError that holds no secret."""

    def __init__(self, name: str, connection: Connection, authorizer: Authorizer, *, push: bool) -> None:
        self.name = name
        self.host = connection.host
        self.path = path_of(name)
        self._connection = connection
        self._authorizer = authorizer
        self._verb = "push to" if push else "pull"
        self._scope = f"repository:{self.path}:{'pull,push' if push else 'pull'}"

    def manifest(self, reference: str) -> Fetched | None:
        """Return what a tag or a digest names, or None if the registry does not have it."""
        response = self.get(f"manifests/{reference}", ACCEPT)
        if response.status_code == 404:
            return None
        manifest = self.parse(Manifest, response.content)
        media_type = manifest.media_type or response.headers.get("Content-Type", "").partition(";")[0]
        descriptor = describe(media_type, response.content)
        if ":" in reference and descriptor.digest != reference:
            raise self._damaged("a manifest")
        return Fetched(descriptor, response.content, manifest)

    def digest_of(self, tag: str) -> str | None:
        """Return the digest that a tag has, or None if it has none or the registry does not tell."""
        return self._head(f"manifests/{tag}").get("Docker-Content-Digest")

    def platforms(self, tag: str) -> list[str]:
        """Return the platforms that a tag has images for. A tag that does not exist has none."""
        if not (found := self.manifest(tag)):
            return []
        if config := found.manifest.config:
            return [str(self.parse(ImageConfig, self.read_blob(config)))]
        return list(found.manifest.by_platform)

    def image(self, reference: str, platform: Platform) -> PublishedImage | None:
        """Return the image under a tag or a digest, or None. If that is an index, `platform` chooses from it.

        A single image is returned whatever its platform.
        """
        return self.image_in(self.manifest(reference), platform)

    def image_in(self, found: Fetched | None, platform: Platform) -> PublishedImage | None:
        """Do as `image`, for a manifest or an index that has been fetched."""
        if found and not found.manifest.config:
            entry = found.manifest.by_platform.get(str(platform))
            found = self.manifest(entry.digest) if entry else None
        if not found or not (pointer := found.manifest.config):
            return None
        text = self.read_blob(pointer)
        config = self.parse(ImageConfig, text)
        return PublishedImage(
            found.descriptor, found.text, pointer.digest, config, text, found.manifest.layers
        )

    def tags(self) -> Iterator[str]:
        for page in self.pages("tags/list"):
            yield from self.parse(TagList, page.content).tags or ()

    def pages(self, path: str, query: str = "") -> Iterator[requests.Response]:
        """Yield each page of a list. There are none if the registry has no such list."""
        queries = [query]
        for one in queries:
            response = self.get(f"{path}?{one}".rstrip("?"))
            if response.status_code == 404:
                return
            yield response
            # Only the link's query is used, so that it cannot lead the login to another server.
            following = urlsplit(response.links.get("next", {}).get("url", "")).query
            if following and following not in queries and len(queries) < _MOST_PAGES:
                queries.append(following)

    def has_blob(self, digest: str) -> bool:
        return bool(self._head(f"blobs/{digest}"))

    def _head(self, path: str) -> Mapping[str, str]:
        """Return the headers of what is at a path. There are none if it is absent, or may not be read."""

        def attempt(_: Transfer) -> Mapping[str, str]:
            response = loaded(self.send("HEAD", path, ACCEPT, allowed=(401, 403, 404)))
            return response.headers if response.ok else {}

        return self.retrying(attempt)

    def read_blob(self, blob: Descriptor) -> bytes:
        """Return a small blob, after checking its digest."""
        if blob.size > _MOST_BLOB_BYTES:
            raise self.failure(Unavailable(f"it lists a document of {blob.size} bytes, which is too large"))
        content = self.get(f"blobs/{blob.digest}", most=blob.size + (1 << 16)).content
        if describe("", content).digest != blob.digest:
            raise self._damaged("a blob")
        return content

    def download(
        self, blob: Descriptor, file: BinaryIO, report: Callable[[int], None] = lambda _: None
    ) -> None:
        """Download a blob into `file`, resuming after its content. A wrong digest empties the file."""
        request = partial(self.send, "GET", f"blobs/{blob.digest}")
        try:
            self._connection.http.download_by(request, f"https://{self.host}", file, report, blob.size)
        except Unavailable as error:
            raise self.failure(error) from None
        file.seek(0)
        if f"sha256:{sha256_of_stream(file)}" != blob.digest:
            file.truncate(file.seek(0))
            raise self._damaged("a layer")

    def put_blob(self, media_type: str, content: bytes) -> Descriptor:
        """Upload a small blob, unless the repository has it."""
        blob = describe(media_type, content)
        if not self.has_blob(blob.digest):
            self.retrying(lambda _: self.finish_upload(self.start_upload(), blob.digest, content))
        return blob

    def mount(self, digest: str, source: str) -> bool:
        """Have the registry take a blob from its repository `source`, and return whether it did."""
        query = urlencode({"mount": digest, "from": path_of(source)})

        def attempt(_: Transfer) -> bool:
            try:
                scopes = (f"repository:{path_of(source)}:pull",)
                response = loaded(self.send("POST", f"blobs/uploads/?{query}", more_scopes=scopes))
                if response.status_code != 201:
                    # It has started an ordinary upload instead.
                    loaded(self.send("DELETE", self.location_in(response)))
            except Refusal:
                return False
            return response.status_code == 201

        return self.retrying(attempt)

    def put(self, reference: str, media_type: str, text: bytes) -> Mapping[str, str]:
        """Store a manifest under a tag or its digest, and return the response's headers."""
        headers = {"Content-Type": media_type}
        name = self.name if ":" in reference else f"{self.name}:{reference}"
        return self.retrying(
            lambda _: loaded(self.send("PUT", f"manifests/{reference}", headers, text)), name
        ).headers

    def tag(self, tag: str, media_type: str, text: bytes) -> None:
        """Point a tag at a manifest. A registry whose tags are fixed would refuse even to repeat that."""
        if self.digest_of(tag) != describe(media_type, text).digest:
            self.put(tag, media_type, text)

    def get(self, path: str, headers: Mapping[str, str] | None = None, **limit: int) -> requests.Response:
        """Return a successful response with its body read, or a 404."""
        return self.retrying(lambda _: loaded(self.send("GET", path, headers, allowed=(404,)), **limit))

    def retrying(self, attempt: Callable[[Transfer], T], name: str = "", backoff: Backoff | None = None) -> T:
        """Repeat `attempt` while its failures may pass, and as late as the registry asks."""
        try:
            return self._connection.http.retrier.run(f"https://{self.host}", attempt, backoff)
        except Unavailable as error:
            raise failure(self._verb, name or self.name, error) from None

    def send(
        self,
        method: str,
        path: str,
        headers: Mapping[str, str] | None = None,
        body: Body = None,
        *,
        allowed: tuple[int, ...] = (),
        more_scopes: tuple[str, ...] = (),
        **options: Any,
    ) -> requests.Response:
        """Make one request within `retrying`, and return its response unread, or raise Refusal.

        `path` is below the repository's, or is an address that the registry gave.
        """
        connection, scopes = self._connection, (self._scope, *more_scopes)
        url = urljoin(f"{connection.origin}/v2/{self.path}/", path)

        def once(authorization: str) -> requests.Response:
            sent = {**(headers or {}), "Authorization": authorization or None}
            return connection.send(method, url, headers=sent, data=body, **options)

        is_own = connection.is_own(url)
        response = once(first := self._authorizer.header(scopes) if is_own else "")
        if response.status_code == 401 and is_own and (challenge := connection.challenge_in(response)):
            # The token has expired, or the registry asks for a login only now.
            connection.challenge = challenge
            loaded(response)
            if (second := self._authorizer.header(scopes, first)) != first:
                response = once(second)
        if response.status_code < 300 or response.status_code in allowed:
            return response
        raise Refusal(response.status_code, loaded(response).content)

    def start_upload(self) -> str:
        """Open an upload within `retrying`, and return its address."""
        return self.location_in(loaded(self.send("POST", "blobs/uploads/")))

    def finish_upload(self, location: str, digest: str, rest: bytes = b"", **options: Any) -> None:
        # The address may have a query of its own, which must stay as it is.
        url = f"{location}{'&' if '?' in location else '?'}{urlencode({'digest': digest})}"
        loaded(self.send("PUT", url, OCTETS, rest, **options))

    @staticmethod
    def location_in(response: requests.Response, default: str = "") -> str:
        location = response.headers.get("Location", default)
        with suppress(ValueError):
            # Reading the port checks it.
            if location and urlsplit(url := urljoin(response.url, location)).port != 0:
                return url
        raise Unavailable("it named no valid address for the upload")

    def parse(self, kind: type[Document], text: bytes) -> Document:
        try:
            return kind.model_validate_json(text)
        except ValidationError:
            raise self.failure(Unavailable("its answer is not a registry's")) from None

    def failure(self, error: Unavailable) -> HostError:
        return failure(self._verb, self.name, error)

    def _damaged(self, what: str) -> HostError:
        return HostError(
            f"cannot {self._verb} {self.name}: {what} is missing, or does not match its digest",
            "Run it again. If that does not help, the registry's copy is damaged: have it pushed again.",
        )


def path_of(name: str) -> str:
    """Return a repository's path in its registry. Docker Hub keeps its official images under library/."""
    host, _, path = name.partition("/")
    return f"library/{path}" if host in DOCKER_HUB and "/" not in path else path
