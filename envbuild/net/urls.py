"""Addresses as people write them, which may hold a login, and the forms of them that may be shown."""

import hashlib
import re

VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


def public(address: str) -> str:
    """Without its login, conda token and query. ssh's user is no secret, and is needed."""
    if not address.startswith("ssh://") or re.match(r"ssh://[^/@]*:[^/]*@", address):
        address = _LOGIN.sub("", address, count=1)
    return re.sub(r"(://[^/]+)/t/[^/]+", r"\1", address.partition("?")[0])


def without_logins(text: str) -> str:
    """Any text, with every web address in it made public."""
    return re.sub(r"https?://[^\s'\"#]+", lambda found: public(found[0]), text)


def source_name(kind: str, address: str) -> str:
    """For a source that has no name in the matrix. A lock holds no hosts, so this is a hash."""
    return f"{kind}-{hashlib.sha256(public(address).rstrip('/').encode()).hexdigest()[:8]}"


def is_remote(address: str) -> bool:
    return bool(re.match(r"https?://|\$\{", address))


def with_login_of(root: str, url: str) -> str:
    """An index's pages may link to its files without the login that they need. Other hosts get none."""
    login = _LOGIN.search(root)
    if not login or _LOGIN.search(url):
        return url
    same_server = url.split("/")[:3] == _LOGIN.sub("", root, count=1).split("/")[:3]
    return url.replace("://", f"://{login[0]}", 1) if same_server else url
