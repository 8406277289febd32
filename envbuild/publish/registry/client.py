"""Read and write the manifests of one repository, and read its tags and layers."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TypeVar
from urllib.parse import urlsplit

import oras.defaults
import oras.provider
import requests
from pydantic import BaseModel, ValidationError

from envbuild.base.cancellation import Cancellation
from envbuild.base.platforms import Platform
from envbuild.engine.registries import Login, is_insecure, read_login
from envbuild.engine.remote import AccessDenied
from envbuild.errors import HostError
from envbuild.image.archive import digest_of
from envbuild.image.lookup import Image, described
from envbuild.net.retry import Retrier, TransientError, Unavailable
from envbuild.publish.registry.auth import DockerAuth
from envbuild.publish.registry.manifests import MEDIA_TYPES, Descriptor, ImageConfig, Manifest, TagList
from envbuild.publish.registry.session import RegistrySession, refusal
from envbuild.workspace import Workspace

Document = TypeVar("Document", bound=BaseModel)

# ORAS would repeat any failure for two minutes, even a wrong password. envbuild's Retrier tells them apart.
_request_once = inspect.unwrap(oras.provider.Registry.do_request)


@dataclass(frozen=True)
class PublishedImage:
    """One platform's image in a registry."""

    descriptor: Descriptor
    """The pointer to its manifest."""
    id: str
    config: ImageConfig
    layers: tuple[Descriptor, ...] = ()

    @property
    def labels(self) -> dict[str, str]:
        return self.config.config.labels or {}

    def as_image(self, reference: str) -> Image:
        config = self.config
        run = config.config.model_dump(by_alias=True)
        return described(reference, self.id, run, config.rootfs.diff_ids, str(config))


@contextmanager
def open_repository(workspace: Workspace, name: str) -> Iterator["Repository"]:
    """Yield the repository HOST/PATH, with the user's login and settings."""
    host = name.partition("/")[0]
    insecure = is_insecure(workspace.engine, host)
    with (
        workspace.store.scratch() as scratch,
        RegistrySession(host, workspace.connections.http, scratch, insecure=insecure) as session,
    ):
        yield Repository(name, session, read_login(host))


class Repository:
    """A repository in a registry. Every failure is a HostError that holds no secret."""

    def __init__(self, name: str, session: RegistrySession, login: Login) -> None:
        self._name = name
        self._host, _, self._path = name.partition("/")
        self._insecure = session.verify is False
        self._retrier = Retrier(Cancellation())
        self._oras = oras.provider.Registry(tls_verify=session.verify)
        # ORAS refuses cookies, since some registries take a client that keeps them for a browser.
        session.cookies = self._oras.session.cookies
        self._oras.session = session
        self._oras.auth = DockerAuth(login, session, insecure=self._insecure)

    def platforms(self, tag: str) -> list[str]:
        """Return the platforms that a tag has images for. A tag that does not exist has none."""
        if not (found := self._manifest(tag)):
            return []
        _, manifest = found
        return [str(self._config(manifest.config))] if manifest.config else list(manifest.by_platform)

    def image(self, tag: str, platform: Platform) -> PublishedImage | None:
        """Return the image under a tag, or None. If the tag holds an index, `platform` chooses from it."""
        if not (found := self._manifest(tag)):
            return None
        descriptor, manifest = found
        if manifest.config:
            return PublishedImage(
                descriptor, manifest.config.digest, self._config(manifest.config), manifest.layers
            )
        entry = manifest.by_platform.get(str(platform))
        return self.image(entry.digest, platform) if entry and entry.digest != tag else None

    def is_index(self, tag: str) -> bool:
        found = self._manifest(tag)
        return bool(found and found[1].manifests)

    def tags(self) -> Iterator[str]:
        queries = [""]
        for query in queries:
            response = self._request("GET", f"tags/list?{query}".rstrip("?"), {})
            if response.status_code == 404:
                return
            yield from self._parse(TagList, response.content).tags or ()
            # Only the link's query is used, so that it cannot lead the login to another server.
            if (following := urlsplit(response.links.get("next", {}).get("url", "")).query) not in queries:
                queries.append(following)

    def download(self, blob: Descriptor, file: IO[bytes]) -> None:
        hasher = hashlib.sha256()
        with (
            self._request("GET", f"blobs/{blob.digest}", {}, stream=True) as response,
            suppress(requests.RequestException),
        ):
            for chunk in response.iter_content(1 << 20):
                hasher.update(chunk)
                file.write(chunk)
        if f"sha256:{hasher.hexdigest()}" != blob.digest:
            raise self._failure("read", "a layer is missing or damaged")

    def ask_to_push(self) -> None:
        """Start an upload, and send nothing. Later requests then carry a token that may push.

        Some registries deny any other token access to a repository that does not exist yet.
        """
        self._request("POST", "blobs/uploads/", {})

    def put(self, tag: str, media_type: str, manifest: bytes) -> None:
        self._request("PUT", f"manifests/{tag}", {"Content-Type": media_type}, manifest)

    def _manifest(self, tag: str) -> tuple[Descriptor, Manifest] | None:
        response = self._request("GET", f"manifests/{tag}", {"Accept": ", ".join(MEDIA_TYPES)})
        if response.status_code == 404:
            return None
        media_type = response.headers.get("Content-Type", "").partition(";")[0]
        text = response.content
        descriptor = Descriptor(media_type=media_type, digest=digest_of(text), size=len(text))
        return descriptor, self._parse(Manifest, text)

    def _config(self, descriptor: Descriptor) -> ImageConfig:
        text = self._request("GET", f"blobs/{descriptor.digest}", {}).content
        if digest_of(text) != descriptor.digest:
            raise self._failure("read", "an image's config is missing or damaged")
        return self._parse(ImageConfig, text)

    def _parse(self, kind: type[Document], text: bytes) -> Document:
        try:
            return kind.model_validate_json(text)
        except ValidationError:
            raise self._failure("read", "its answer is not a registry's") from None

    @cached_property
    def _origin(self) -> str:
        hub = oras.defaults.registry
        is_hub = self._host in (hub.index_name, hub.index_hostname)
        host = hub.default_v2_registry["host"] if is_hub else self._host
        if self._insecure:
            try:
                with suppress(TransientError):
                    self._oras.session.get(f"https://{host}/v2/", allow_redirects=False)
            except requests.RequestException:
                return f"http://{host}"
        return f"https://{host}"

    def _request(
        self,
        method: str,
        path: str,
        headers: dict[str, str],
        body: bytes | None = None,
        *,
        stream: bool = False,
    ) -> requests.Response:
        """Return a successful response, or the 404 that answers a GET."""
        url = f"{self._origin}/v2/{self._path}/{path}"

        def attempt(_: object) -> requests.Response:
            response: requests.Response = _request_once(
                self._oras, url, method, body, dict(headers), stream=stream
            )
            if response.ok or (method, response.status_code) == ("GET", 404):
                return response
            raise refusal(response)

        verb = {"GET": "read", "PUT": "push the index to"}.get(method, "push to")
        try:
            return self._retrier.run(url, attempt)
        except Unavailable as error:
            if error.status in (401, 403):
                way_out = f"Run `docker login {self._host}` as someone who may pull and push there."
                raise AccessDenied(f"cannot {verb} {self._name}: {error}", way_out) from None
            raise self._failure(verb, str(error)) from None

    def _failure(self, verb: str, reason: str) -> HostError:
        return HostError(
            f"cannot {verb} {self._name}: {reason}",
            "envbuild itself connects to the registry for this. Check the address, and envbuild's proxy "
            "and certificates (docs/network.md), and run it again.",
        )
