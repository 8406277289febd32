"""Reach one registry, with the user's proxy and certificates, or else as the engine would."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.cookiejar import DefaultCookiePolicy
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from envbuild import __version__
from envbuild.base.hashing import digest
from envbuild.engine.reference import DOCKER_HUB
from envbuild.engine.registries import RegistrySettings, certificate_files
from envbuild.net.http import TRANSIENT_STATUSES, Http
from envbuild.net.retry import TransientError, Unavailable, asked_pause
from envbuild.net.urls import is_loopback
from envbuild.store.blobs import Store

_DOCKER_HUB_API = "registry-1.docker.io"
_TIMEOUTS = (15, 120)
_READS = ("GET", "HEAD")
_MOST_BYTES = 4 << 20
"""The size of a manifest that the specification asks all sides to support."""


@dataclass(frozen=True)
class _Route:
    scheme: str = "https"
    verifies: bool = True
    proxy: str = field(default="", repr=False)
    """The engine's proxy, if it is used in place of the user's."""


class Connection:
    """The connections to one registry, which all threads share. Its methods try only once."""

    def __init__(self, host: str, http: Http, store: Store, settings: Callable[[], RegistrySettings]) -> None:
        """`settings` is called only if the registry cannot be reached in the usual way."""
        self.host = host
        self.http = http
        self.challenge = ""
        """How the registry last asked for a login."""
        self._address = _DOCKER_HUB_API if host in DOCKER_HUB else host
        self._store = store
        self._settings = settings
        self._route: _Route | None = None
        self._lock = threading.Lock()
        self._session = session = requests.Session()
        session.headers["User-Agent"] = f"envbuild/{__version__}"
        # Harbor takes a client that keeps cookies for a browser, and then asks it for a CSRF token.
        session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        # Without this, a login in ~/.netrc would replace the Authorization header.
        session.auth = lambda request: request
        session.rebuild_auth = self._drop_login_for_others  # type: ignore[method-assign]
        # A registry that needs no proxy may keep its blobs in a cloud that does.
        session.rebuild_proxies = lambda request, _: self._proxies(self._route, request.url)  # type: ignore[method-assign]
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=32))

    def close(self) -> None:
        self._session.close()

    @property
    def origin(self) -> str:
        """The registry's scheme and host. The first call finds out how to reach it, and its `challenge`."""
        with self._lock:
            self._route = self._route or self._find_route()
        return f"{self._route.scheme}://{self._address}"

    def is_own(self, url: str) -> bool:
        """Return whether an address is the registry's own, so that it may be sent the login."""
        return not self._session.should_strip_auth(self.origin, url)  # type: ignore[no-untyped-call]

    def send(self, method: str, url: str, **options: Any) -> requests.Response:
        """Make one request, and return its response with the body unread. `origin` must be known."""
        assert self._route
        return self._send(self._route, method, url, **options)

    def _send(self, route: _Route, method: str, url: str, **options: Any) -> requests.Response:
        if self.http.offline:
            raise Unavailable("not asked, because of --offline")
        options.setdefault("timeout", _TIMEOUTS)
        verify = self._session.verify if route.verifies else False
        try:
            proxies = self._proxies(route, url)
            response = self._session.request(
                method, url, stream=True, proxies=proxies, verify=verify, **options
            )
        except requests.RequestException:
            raise
        except ValueError:
            raise Unavailable("it named an address that is not valid") from None
        if method not in _READS and any(one.status_code not in (307, 308) for one in response.history):
            # The other redirects turn a write into a read, whose success would pass for the write's.
            response.close()
            raise Unavailable("it redirects a write in a way that drops its content")
        if response.status_code in TRANSIENT_STATUSES:
            response.close()
            raise TransientError(f"HTTP {response.status_code}", asked_pause(response.headers))
        return response

    def _proxies(self, route: _Route | None, url: str) -> dict[str, str]:
        if is_loopback(urlsplit(url).netloc):
            return dict.fromkeys(("http", "https", "all"), "")
        if proxy := (route and route.proxy) or self.http.proxy_for(url):
            return dict.fromkeys(("http", "https"), proxy)
        return dict(requests.utils.get_environ_proxies(url))

    def _drop_login_for_others(self, request: requests.PreparedRequest, response: requests.Response) -> None:
        if self._session.should_strip_auth(str(response.request.url), str(request.url)):  # type: ignore[no-untyped-call]
            request.headers.pop("Authorization", None)

    def _find_route(self) -> _Route:
        self._load_certificates()
        failures = []
        for route in self._routes():
            if not route.verifies:
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            try:
                response = self._send(route, "GET", f"{route.scheme}://{self._address}/v2/")
            except requests.RequestException as error:
                failures.append(error)
                continue
            with suppress(Unavailable):
                loaded(response)
            self.challenge = self.challenge_in(response)
            return route
        if isinstance(failures[0], requests.ConnectTimeout):
            raise Unavailable("timed out")
        if "WRONG_VERSION_NUMBER" in str(failures[0]) and len(failures) == 1:
            raise Unavailable("it speaks plain HTTP, and is not listed as insecure")
        raise failures[-1 if is_loopback(self.host) else 0]

    def _routes(self) -> Iterator[_Route]:
        insecure = [_Route(verifies=False), _Route("http")]
        if is_loopback(self.host):
            yield from insecure
            return
        yield _Route()
        settings = self._settings()
        allowed = insecure if settings.is_insecure(self.host) else []
        yield from allowed
        if proxy := settings.proxy_for(self.host):
            yield from (replace(route, proxy=proxy) for route in (_Route(), *allowed))

    @staticmethod
    def challenge_in(response: requests.Response) -> str:
        """Return a response's challenge. After a redirect to another server, that server has no say."""
        servers = {one.url.split("/")[2] for one in (*response.history, response)}
        return response.headers.get("WWW-Authenticate", "") if len(servers) == 1 else ""

    def _load_certificates(self) -> None:
        """Trust envbuild's CA bundle and the engines' certificates for the host, and offer the client's."""
        usual = Path(self.http.ca_bundle or requests.utils.DEFAULT_CA_BUNDLE_PATH)
        if own := certificate_files(self.host, "*.crt"):
            files = [*(sorted(usual.glob("*.[0-9]")) if usual.is_dir() else [usual]), *own]
            joined = b"\n".join(path.read_bytes() for path in files)
            usual = self._store.derive(digest("certificates", joined), lambda file: file.writelines([joined]))
        self._session.verify = str(usual)
        for certificate in certificate_files(self.host, "*.cert"):
            if not self._session.cert and os.access(key := certificate.with_suffix(".key"), os.R_OK):
                self._session.cert = (str(certificate), str(key))


def loaded(response: requests.Response, most: int = _MOST_BYTES) -> requests.Response:
    """Read a response's body into memory, which frees its connection. Raise Unavailable if it is too big."""
    if isinstance(response.raw, io.BytesIO):
        return response
    body = io.BytesIO()
    with response:
        for chunk in response.raw.stream(1 << 16, decode_content=True):
            if body.write(chunk) and body.tell() > most:
                raise Unavailable(f"its answer has more than {most} bytes")
    body.seek(0)
    response.raw = body
    return response
