"""Handle URLs that may contain credentials: a login, a conda token or a query."""

import hashlib
import re

from envbuild.base.logins import hide_logins, spans, strip_logins

VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


def strip_credentials(url: str) -> str:
    """Return one URL without its login, its conda token and its query."""
    return re.sub(r"(://[^/]+)/t/[^/]+", r"\1", strip_logins(url).partition("?")[0])


def has_credentials(url: str) -> bool:
    return url != strip_credentials(url)


def has_token(url: str) -> bool:
    """Return whether a URL has credentials other than a login."""
    return has_credentials(strip_logins(url))


def redact(text: str) -> str:
    """Strip the credentials from every URL in a message. In doubt, this removes too much."""
    return re.sub(r"\b\w+://\S+", lambda found: strip_credentials(found[0]), hide_logins(text))


def strip_from_file(text: str) -> str:
    """Strip the credentials from the web addresses in a dependency file, which must still work afterwards."""
    # A quote ends an address only if no word goes on after it.
    address = r"https?://(?:[^\s'\"#]|['\"](?=\w))+"
    return re.sub(address, lambda found: strip_credentials(found[0]), strip_logins(text))


def has_login(text: str) -> bool:
    """Return whether a URL in the text has a user name or password before its host."""
    return any(spans(text))


def repository_name(kind: str, address: str) -> str:
    """Return a name for a repository that the matrix does not name.

    The name is a hash of the address, because a lock records no hosts.
    """
    return f"{kind}-{hashlib.sha256(strip_credentials(address).rstrip('/').encode()).hexdigest()[:8]}"


def is_remote(address: str) -> bool:
    """Return whether an address is an HTTP(S) URL or starts with a variable."""
    return bool(re.match(r"https?://|\$\{", address))


def with_login_of(root: str, url: str) -> str:
    """Return `url` with the login from `root`, if both are on the same server and `url` has none.

    An index's pages may link to its files without the login that they need.
    """
    login = _LOGIN.search(root)
    if not login or _LOGIN.search(url):
        return url
    same_server = url.split("/")[:3] == _LOGIN.sub("", root, count=1).split("/")[:3]
    return url.replace("://", f"://{login[0]}", 1) if same_server else url


def is_loopback(host: str) -> bool:
    """Return whether HOST[:PORT] is this machine."""
    return bool(re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", host.lower()))
