"""The HTTP client, and the choice between the addresses of a file."""

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

import certifi
import requests
import urllib3

from envbuild import __version__
from envbuild.cancellation import Cancellation
from envbuild.errors import HostError, InputError
from envbuild.net.health import Postponed, Turn, current_turn
from envbuild.net.retry import Retrier, TransientError, Unavailable
from envbuild.net.settings import Settings
from envbuild.net.urls import redact, strip_credentials
from envbuild.net.watchdog import Transfer

__all__ = ["DownloadFailed", "Http", "Login", "Unavailable", "first_of"]

T = TypeVar("T")

_CHUNK = 1 << 20
_TIMEOUTS = (15, 120)
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


@dataclass(frozen=True)
class Login:
    """A source's own way to log in, which is used in place of ~/.netrc if the user has set it up."""

    authorization: str | None = field(repr=False)
    """The value of that header. A redirect to another host drops it."""
    hint: str
    """What to tell a user whom the server refuses."""


class _LoggedInSession(requests.Session):
    """Sends a login. requests would replace it with one from ~/.netrc, at first and after each redirect."""

    def __init__(self, login: Login) -> None:
        super().__init__()
        self.headers["Authorization"] = str(login.authorization)
        self.auth = lambda request: request

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        if self.should_strip_auth(str(response.request.url), str(prepared_request.url)):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)


class DownloadFailed(HostError):
    """Every address failed. `absent` is true if they all reported that the file does not exist."""

    def __init__(self, what: str, failures: Mapping[str, Unavailable], way_out: str) -> None:
        tried = "".join(
            f"\n  {strip_credentials(address)}: {redact(str(error))}" for address, error in failures.items()
        )
        super().__init__(f"cannot get {what}{tried or ': no address is known for its source'}", way_out)
        self.failures = failures
        self.absent = bool(failures) and all(error.status in (404, 410) for error in failures.values())


def first_of(addresses: Iterable[str], attempt: Callable[[str], T], what: str, way_out: str = "") -> T:
    """Call `attempt` with each address in turn, and return the first result.

    An address that is slow or has been down is postponed, so `attempt` may be called with it again. If every
    address raises Unavailable, raise a DownloadFailed that names `what` and lists the reasons.
    """
    speeds = dict.fromkeys(addresses, math.inf)
    failures: dict[str, Unavailable] = {}
    while left := [address for address in speeds if address not in failures]:
        address = max(left, key=speeds.__getitem__)
        rival = max((speeds[other] for other in left if other != address), default=0)
        token = current_turn.set(Turn(address, rival))
        try:
            return attempt(address)
        except Postponed as postponed:
            speeds[address] = postponed.speed
        except Unavailable as error:
            failures[address] = error
        finally:
            current_turn.reset(token)
    way_out = way_out or "Check the network, or set a proxy or a mirror (docs/network.md)."
    raise DownloadFailed(what, {address: failures[address] for address in speeds}, way_out)


class Http:
    """A thread-safe HTTP client that retries transient failures and raises Unavailable for the rest."""

    def __init__(self, config: Settings, cancellation: Cancellation, *, offline: bool = False) -> None:
        self.offline = offline
        self.proxy = config.proxy
        self.ca_bundle = _ca_bundle(config)
        self._retrier = Retrier(cancellation)
        # Threads share the connections, so that none stay open to a server beyond those that it is allowed.
        self._connections = requests.adapters.HTTPAdapter(pool_connections=32, pool_maxsize=64)

    def read(self, url: str, accept: str = "*/*") -> requests.Response:
        """Fetch a small document into memory."""

        def attempt(transfer: Transfer) -> requests.Response:
            body = io.BytesIO()
            with self._request(url, {"Accept": accept}) as response:
                while chunk := response.raw.read1(_CHUNK, decode_content=True):
                    with transfer.receiving(len(chunk)):
                        body.write(chunk)
            body.seek(0)
            response.raw = body
            return response

        return self._retrier.run(url, attempt)

    def download(
        self,
        url: str,
        file: BinaryIO,
        report: Callable[[int], None],
        limit: int | None = None,
        login: Login | None = None,
    ) -> None:
        """Download `url` into `file`, resuming after its current content if the server supports that.

        `report` is called with the number of bytes so far. The download fails if it exceeds `limit` bytes.
        """

        def attempt(transfer: Transfer) -> None:
            with transfer.receiving(0):
                size = file.seek(0, os.SEEK_END)
            headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={size}-"} if size else {})
            try:
                response = self._request(url, headers, login)
            except Unavailable as error:
                if error.status != 416:
                    raise
                with transfer.receiving(0):
                    file.truncate(0)
                raise TransientError(str(error), 0) from error
            with response:
                if not response.headers.get("Content-Range", "").startswith(f"bytes {size}-"):
                    with transfer.receiving(0):
                        size = file.truncate(file.seek(0))
                # Do not decode: some servers label a .tar.gz as gzip-encoded, and the hash is of the .tar.gz.
                while chunk := response.raw.read1(_CHUNK, decode_content=False):
                    with transfer.receiving(len(chunk)):
                        size += file.write(chunk)
                        report(size)
                        if limit is not None and size > limit:
                            file.truncate(0)
                            raise Unavailable(f"it sent more than the {limit} bytes expected")

        self._retrier.run(url, attempt)

    def proxy_for(self, url: str) -> str | None:
        """Return the proxy of the settings file, unless there is none or NO_PROXY exempts the URL."""
        return None if not self.proxy or requests.utils.should_bypass_proxies(url, None) else self.proxy

    def _request(self, url: str, headers: dict[str, str], login: Login | None = None) -> requests.Response:
        if self.offline:
            raise Unavailable("not asked, because of --offline")
        session = _LoggedInSession(login) if login and login.authorization else requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, self._connections)
        proxy = self.proxy_for(url)
        response = session.get(
            url,
            headers={"User-Agent": f"envbuild/{__version__}", **headers},
            stream=True,
            timeout=_TIMEOUTS,
            proxies={"http": proxy, "https": proxy} if proxy else None,
            verify=self.ca_bundle or True,
        )
        if response.ok:
            return response
        response.close()
        reason = f"HTTP {response.status_code}"
        if response.status_code in _TRANSIENT_STATUSES:
            raise TransientError(reason, _retry_after(response.headers.get("Retry-After")))
        if response.status_code in (401, 403):
            reason += f" ({login.hint if login else 'if it needs a login, put one in ~/.netrc'})"
        raise Unavailable(reason, response.status_code)


def default_ca_bundle() -> str:
    """Return the file of the system's CAs, or else that of the public ones."""
    return next(filter(os.path.exists, _SYSTEM_BUNDLES), certifi.where())


def _ca_bundle(config: Settings) -> str | None:
    candidates = (
        config.ca_bundle,
        *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")),
    )
    if chosen := next(filter(None, candidates), None):
        if not Path(chosen).expanduser().exists():
            raise InputError(
                f"there is no CA bundle {chosen}", "Correct ca_bundle, or the variable naming it."
            )
        return str(Path(chosen).expanduser())
    return next(filter(os.path.exists, _SYSTEM_BUNDLES), None)


def _retry_after(header: str | None) -> float | None:
    try:
        return urllib3.Retry().parse_retry_after(header) if header else None
    except urllib3.exceptions.InvalidHeader:
        return None
