"""Connect to a registry with the user's proxy and certificates."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests

from envbuild import __version__
from envbuild.base import logs
from envbuild.engine.registries import certificate_files
from envbuild.net.http import Http
from envbuild.net.retry import TransientError, Unavailable
from envbuild.net.urls import is_loopback, redact

_TIMEOUTS = (15, 60)


class RegistrySession(requests.Session):
    """A session that applies envbuild's settings to every request, including those that ORAS makes.

    It trusts envbuild's CA bundle and the engines' certificates for the host. They are joined in `scratch`.
    """

    def __init__(self, host: str, http: Http, scratch: Path, *, insecure: bool) -> None:
        super().__init__()
        self._proxy = http.proxy
        self.headers["User-Agent"] = f"envbuild/{__version__}"
        # Without this, a login in ~/.netrc would replace the Authorization header.
        self.auth = lambda request: request
        self.verify = False if insecure else _ca_bundle(host, http, scratch)
        for certificate in certificate_files(host, "*.cert"):
            if not self.cert and os.access(key := certificate.with_suffix(".key"), os.R_OK):
                self.cert = (str(certificate), str(key))

    def request(self, method: Any, url: Any, *arguments: Any, **options: Any) -> requests.Response:
        options |= {"timeout": _TIMEOUTS, "verify": self.verify}
        if is_loopback(url.split("/")[2]):
            options["proxies"] = dict.fromkeys(("http", "https", "all"), "")
        elif self._proxy and not requests.utils.should_bypass_proxies(url, no_proxy=None):
            options["proxies"] = dict.fromkeys(("http", "https"), self._proxy)
        response = super().request(method, url, *arguments, **options)
        if response.status_code in (408, 429) or response.status_code >= 500:
            raise TransientError(f"HTTP {response.status_code}")
        return response


def refusal(response: requests.Response) -> Unavailable:
    """Return the error for a response that is not a success, with the registry's reason if it gives one."""
    reason = ""
    with suppress(ValueError, LookupError, TypeError):
        reason = f": {response.json()['errors'][0]['message']}"
    status = response.status_code
    return Unavailable(f"HTTP {status}{logs.shorten(redact(logs.printable(reason)), 300)}", status)


def _ca_bundle(host: str, http: Http, scratch: Path) -> str:
    usual = Path(http.ca_bundle or requests.utils.DEFAULT_CA_BUNDLE_PATH)
    if not (own := certificate_files(host, "*.crt")):
        return str(usual)
    files = [*(sorted(usual.glob("*.[0-9]")) if usual.is_dir() else [usual]), *own]
    joined = scratch / "ca.pem"
    joined.write_bytes(b"\n".join(path.read_bytes() for path in files))
    return str(joined)
