"""The HTTP client. Proxies, certificates, credentials, retries and resuming are all handled here."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, TypeVar

import requests
import urllib3

from envbuild import __version__
from envbuild.cancellation import Cancellation
from envbuild.errors import HostError, InputError
from envbuild.net.settings import Settings
from envbuild.net.urls import redact, strip_credentials

T = TypeVar("T")

ATTEMPTS = 4
_INITIAL_BACKOFF = 0.5
_LONGEST_PAUSE = 120.0
_TIMEOUTS = (15, 120)
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


class Unavailable(Exception):
    """A request to one address failed. Another address may still work."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status


class _TransientError(Unavailable):
    """A failure that is worth retrying, after `pause` seconds if that is given."""

    def __init__(self, reason: str, pause: float | None = None) -> None:
        super().__init__(reason)
        self.pause = pause


class DownloadFailed(HostError):
    """Every address failed. `absent` is true if they all reported that the file does not exist."""

    def __init__(self, what: str, failures: Mapping[str, Unavailable], way_out: str) -> None:
        tried = "".join(
            f"\n  {strip_credentials(address)}: {redact(str(error))}" for address, error in failures.items()
        )
        super().__init__(f"cannot get {what}{tried or ': no address is known for its source'}", way_out)
        self.absent = bool(failures) and all(error.status in (404, 410) for error in failures.values())


def first_of(addresses: Iterable[str], attempt: Callable[[str], T], what: str, way_out: str = "") -> T:
    """Call `attempt` with each address in turn, and return the first result.

    If every call raises Unavailable, raise a DownloadFailed that names `what` and lists the reasons.
    """
    failures = {}
    for address in addresses:
        try:
            return attempt(address)
        except Unavailable as error:
            failures[address] = error
    raise DownloadFailed(what, failures, way_out or "Check the network, or set a mirror (docs/network.md).")


class Http:
    """A thread-safe HTTP client that retries transient failures and raises Unavailable for the rest."""

    def __init__(self, config: Settings, cancellation: Cancellation, *, offline: bool = False) -> None:
        self.offline = offline
        self.proxy = config.proxy
        self.ca_bundle = _ca_bundle(config)
        self._cancellation = cancellation
        self._threads = threading.local()

    def read(self, url: str, accept: str = "*/*") -> requests.Response:
        """Fetch a small document into memory."""

        def attempt() -> requests.Response:
            return self._request(url, {"Accept": accept}, stream=False)

        return self._retrying(attempt)

    def download(
        self, url: str, file: BinaryIO, report: Callable[[int], None], limit: int | None = None
    ) -> None:
        """Download `url` into `file`, resuming after its current content if the server supports that.

        `report` is called with the number of bytes so far. The download fails if it exceeds `limit` bytes.
        """

        def attempt() -> None:
            size = file.seek(0, os.SEEK_END)
            headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={size}-"} if size else {})
            try:
                response = self._request(url, headers, stream=True)
            except Unavailable as error:
                if error.status != 416:
                    raise
                file.truncate(0)
                raise _TransientError(str(error), 0) from error
            with response:
                if not response.headers.get("Content-Range", "").startswith(f"bytes {size}-"):
                    size = file.truncate(file.seek(0))
                # Do not decode: some servers label a .tar.gz as gzip-encoded, and the hash is of the .tar.gz.
                while chunk := response.raw.read1(1 << 20, decode_content=False):
                    self._cancellation.check()
                    size += file.write(chunk)
                    report(size)
                    if limit is not None and size > limit:
                        file.truncate(0)
                        raise Unavailable(f"it sent more than the {limit} bytes expected")

        self._retrying(attempt)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        tries = 0
        while True:
            tries += 1
            try:
                return attempt()
            except _TransientError as error:
                reason, pause = str(error), error.pause
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                reason, permanent = _classify_network_error(error)
                if permanent:
                    raise Unavailable(reason) from None
                pause = None
            if tries == ATTEMPTS or (pause or 0) > _LONGEST_PAUSE:
                raise Unavailable(reason)
            self._cancellation.sleep(_INITIAL_BACKOFF * 2 ** (tries - 1) if pause is None else pause)

    def _request(self, url: str, headers: dict[str, str], *, stream: bool) -> requests.Response:
        if self.offline:
            raise Unavailable("not asked, because of --offline")
        if not hasattr(self._threads, "session"):
            self._threads.session = requests.Session()
        session: requests.Session = self._threads.session
        proxies = None
        if self.proxy and not requests.utils.should_bypass_proxies(url, no_proxy=None):
            proxies = {"http": self.proxy, "https": self.proxy}
        response = session.get(
            url,
            headers={"User-Agent": f"envbuild/{__version__}", **headers},
            stream=stream,
            timeout=_TIMEOUTS,
            proxies=proxies,
            verify=self.ca_bundle or True,
        )
        if response.ok:
            return response
        response.close()
        reason = f"HTTP {response.status_code}"
        if response.status_code in _TRANSIENT_STATUSES:
            raise _TransientError(reason, _retry_after(response.headers.get("Retry-After")))
        if response.status_code in (401, 403):
            reason += " (if it needs a login, put one in ~/.netrc)"
        raise Unavailable(reason, response.status_code)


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


def _classify_network_error(error: Exception) -> tuple[str, bool]:
    """Return a short reason that contains no address, and whether the failure is permanent."""
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE" in str(error):
        return "its certificate is not trusted (set ca_bundle in the settings file)", True
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot be reached, or refused", False
    if isinstance(error, ValueError):
        return "not an http(s) address", True
    if "NameResolutionError" in str(error):
        return "its name does not resolve", True
    if "refused" in str(error):
        return "connection refused", True
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return "timed out", False
    return "the connection broke", False
