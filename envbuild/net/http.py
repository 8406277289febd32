"""The HTTP client, and the choice between the addresses of a file."""

import io
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

import certifi
import requests

from envbuild import __version__
from envbuild.base.cancellation import Cancellation
from envbuild.base.logs import printable, shorten
from envbuild.errors import HostError, InputError
from envbuild.net.health import Postponed, Turn, current_turn
from envbuild.net.retry import Retrier, Transfer, TransientError, Unavailable, asked_pause
from envbuild.net.settings import Settings
from envbuild.net.urls import redact, strip_credentials

T = TypeVar("T")

_CHUNK = 1 << 20
_TIMEOUTS = (15, 120)
# The Hugging Face Hub's CDN refuses to send more than this in one response.
_LONGEST_RESPONSE = 50 * 10**9
_RANGE_BYTES = 10**9
TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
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


class OtherFile(Unavailable):
    """An address gave another file than the expected one."""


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
        self.retrier = Retrier(cancellation)
        # Threads share the connections, so that none stay open to a server beyond those that it is allowed.
        self._connections = requests.adapters.HTTPAdapter(pool_connections=32, pool_maxsize=64)

    def read(self, url: str, accept: str = "*/*", login: Login | None = None) -> requests.Response:
        """Fetch a small document into memory."""

        def attempt(transfer: Transfer) -> requests.Response:
            body = io.BytesIO()
            with self._request(url, {"Accept": accept}, login) as response:
                _part_sent(response, None)
                while chunk := response.raw.read1(_CHUNK, decode_content=True):
                    with transfer.receiving(len(chunk)):
                        body.write(chunk)
            body.seek(0)
            response.raw = body
            return response

        return self.retrier.run(url, attempt)

    def read_part(self, url: str, start: int, length: int) -> tuple[bytes, int]:
        """Return up to `length` bytes of a file, and its size. A negative `start` counts from its end.

        Raise Unavailable if the server would send more than that.
        """
        wish = {"Range": f"bytes={start}" if start < 0 else f"bytes={start}-{start + length - 1}"}

        def attempt(transfer: Transfer) -> tuple[bytes, int]:
            body = bytearray()
            with self._request(url, {"Accept-Encoding": "identity", **wish}) as response:
                while len(body) <= length and (chunk := response.raw.read1(_CHUNK, decode_content=False)):
                    with transfer.receiving(len(chunk)):
                        body += chunk
            said = response.headers.get("Content-Range", "")
            found = re.fullmatch(r"bytes (\d{1,20})-\d+/(\d{1,20})", said)
            first, size = (int(found[1]), int(found[2])) if found else (0, len(body))
            expected = max(0, size + start) if start < 0 else start
            if first != expected or len(body) != min(length, size - first):
                raise Unavailable("it does not send parts of files")
            return bytes(body), size

        return self.retrier.run(url, attempt)

    def download(
        self,
        url: str,
        file: BinaryIO,
        report: Callable[[int], None],
        limit: int | None = None,
        login: Login | None = None,
    ) -> Mapping[str, str]:
        """Download `url` into `file`, resuming after its current content, and return the response's headers.

        `report` is called with the number of bytes so far. `limit` is the file's size, if that is known. The
        body is not decoded: some servers label a .tar.gz as gzip-encoded, and the hash is of the .tar.gz.
        """
        return self.download_by(partial(self._request, url, login=login), url, file, report, limit)

    def download_by(
        self,
        request: Callable[[dict[str, str]], requests.Response],
        url: str,
        file: BinaryIO,
        report: Callable[[int], None],
        limit: int | None,
    ) -> Mapping[str, str]:
        """Do as `download`, through a function that makes one request with the headers that it is given."""
        headers: Mapping[str, str] = {}

        def attempt(transfer: Transfer) -> bool:
            """Make one request, and return whether the file is complete."""
            nonlocal headers

            def start_over() -> int:
                with transfer.receiving(0):
                    return file.truncate(file.seek(0))

            with transfer.receiving(0):
                size = file.seek(0, os.SEEK_END)
            if size and size == limit:
                return True
            last = size + _RANGE_BYTES - 1 if limit and limit > _LONGEST_RESPONSE else ""
            wish = {"Range": f"bytes={size}-{last}"} if size or last else {}
            try:
                response = request({"Accept-Encoding": "identity", **wish})
            except Unavailable as error:
                if error.status != 416:
                    raise
                start_over()
                raise TransientError(str(error), 0) from error
            with response:
                start, total = _part_sent(response, size if wish else None)
                earlier, headers = headers, response.headers
                if not start:
                    size = start_over()
                elif limit is None and earlier and _version(earlier) != _version(headers):
                    # There may be no hash to show that two versions were joined.
                    start_over()
                    raise TransientError("the file changed during the download", 0)
                # An encoding makes some files slightly larger.
                most = limit + limit // 100 + 1024 if limit and "Content-Encoding" in headers else limit
                while chunk := response.raw.read1(_CHUNK, decode_content=False):
                    with transfer.receiving(len(chunk)):
                        size += file.write(chunk)
                        report(size)
                        if most is not None and size > most:
                            file.truncate(0)
                            raise OtherFile(f"it sent more than the {limit} bytes expected")
            if size == start and size < total:
                raise TransientError("it sent none of the rest")
            return size >= total

        while not self.retrier.run(url, attempt):
            pass
        return headers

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
        # Any other success, such as 202 for a file that is still being prepared, does not carry the file.
        if response.status_code in (200, 206):
            return response
        response.close()
        reason = f"HTTP {response.status_code}"
        if said := response.headers.get("X-Error-Message"):
            reason += f", {shorten(printable(said))}"
        if response.status_code in TRANSIENT_STATUSES:
            raise TransientError(reason, asked_pause(response.headers))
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


def _part_sent(response: requests.Response, asked_from: int | None) -> tuple[int, int]:
    """Return where in the file a response starts, and the file's size if the response may stop short of it.

    Raise Unavailable for a part that was not asked for.
    """
    found = re.fullmatch(
        r"bytes (\d{1,20})-(\d{1,20})/(\d{1,20}|\*)", response.headers.get("Content-Range", "")
    )
    if not found and response.status_code == 200:
        return 0, 0
    if found:
        start, end, total = int(found[1]), int(found[2]) + 1, int(found[3].replace("*", "0"))
        if start == asked_from or (start, end) == (0, total):
            return start, total
    raise Unavailable(f"HTTP {response.status_code}, with only a part of the file")


def _version(headers: Mapping[str, str]) -> tuple[str | None, str | None]:
    return headers.get("ETag"), headers.get("Last-Modified")
