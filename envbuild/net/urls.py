"""URLs that may hold credentials. This is the only module that knows how to remove them."""

import hashlib
import re

VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
# ssh needs its user name, which is no secret unless a password follows it.
_SECRET_LOGIN = re.compile(r"(?<=://)(?:(?<!ssh://)|(?=[^/\s@]*:[^/\s]*@))[^/\s]*@")
_CONDA_TOKEN = re.compile(r"(://[^/\s]+)/t/[^/\s'\"#]+")
# A quotation mark ends a query only where it closes the string that the URL is written in.
_QUERY = re.compile(r"((?:://|\$\{\w+\})[^\s?#]*)\?(?:[^\s#'\"]|['\"](?=[^\s#,:.)\]}]))*")


def strip_credentials(text: str) -> str:
    """Remove the login, conda token and query from every URL in the text. The URLs stay usable."""
    return _QUERY.sub(r"\1", _CONDA_TOKEN.sub(r"\1", _SECRET_LOGIN.sub("", text)))


def has_credentials(text: str) -> bool:
    return text != strip_credentials(text)


def has_login(text: str) -> bool:
    """Whether a URL in the text has a user name or password before its host."""
    return bool(_SECRET_LOGIN.search(text))


def repository_name(kind: str, address: str) -> str:
    """For a source that has no name in the matrix. A lock holds no hosts, so this is a hash."""
    return f"{kind}-{hashlib.sha256(strip_credentials(address).rstrip('/').encode()).hexdigest()[:8]}"


def is_remote(address: str) -> bool:
    return bool(re.match(r"https?://|\$\{", address))


def with_login_of(root: str, url: str) -> str:
    """An index's pages may link to its files without the login that they need. Other hosts get none."""
    login = _LOGIN.search(root)
    if not login or _LOGIN.search(url):
        return url
    same_server = url.split("/")[:3] == _LOGIN.sub("", root, count=1).split("/")[:3]
    return url.replace("://", f"://{login[0]}", 1) if same_server else url
