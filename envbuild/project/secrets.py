"""Tell whether a file that is about to be copied into an image holds secrets."""

import json
import re
from pathlib import Path

from envbuild.logins import has_secret_login, strip_logins
from envbuild.net.urls import strip_from_file

# A larger file is data, not settings.
_MAX_BYTES = 2**20

_DEPENDENCY_FILE = re.compile(
    r"(?i)(?:^|[/\\])(?:[^/\\]*(?:requirements?|constraints?|reqs)[^/\\]*\.(?:txt|in)|requirements[/\\][^/\\]+\.(?:txt|in)"
    r"|environment[^/\\]*\.ya?ml|envbuild\.yaml|pyproject\.toml|setup\.(?:py|cfg))$"
)
_SECRET_NAME = re.compile(
    r"(?i)(?!.*(?:example|sample|template|\.dist$))"
    r"(?:\.env(?:[._-].*)?|.+\.env|[._]netrc|\.git-credentials|\.pgpass|\.htpasswd|id_(?:rsa|dsa|ecdsa|ed25519)"
    r"|kaggle\.json|\.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml))?|.+\.(?:p12|pfx))"
)
_SETTINGS_NAME = re.compile(
    r"(?i)\..*|.*\.(?:conf|cfg|ini|toml|ya?ml|json|properties|pem|key|list|sources|lock|txt|sh)"
    r"|.*(?:dockerfile|containerfile|makefile|pipfile|config|condarc).{0,20}"
)
_LOGIN_FILE_NAME = re.compile(r"(?i)\..*(?:rc|cfg)|.*\.(?:conf|ini|properties)|(?:auth|uv)\.toml|kubeconfig")
_ASSIGNED_SECRET = re.compile(
    r"(?im)(?:password|passwd|(?:auth|api|access|hf|github)_?token|secret(?:_access)?_key|api_?key|\b_auth"
    r"|^\s*token)\s*[=:][ \t]*['\"]?[^\s$'\"{<%]{4}"
)
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+\w|\"auths\"[^@]{0,200}\"auth\":\s*\"\w"
)
_SECRET_QUERY = re.compile(
    r"(?i)https?://[^\s\"]{0,500}?[?&][\w-]*(?:token|key|signature|sig|password|secret)=[^\s$&]"
)


def is_dependency_file(path: str) -> bool:
    """Return whether a file has a name under which matrices and dependency files are usually found."""
    return bool(_DEPENDENCY_FILE.search(path))


def holds_secrets(path: str, size: int) -> bool:
    """Judge a file by its name, and by its content if it is named like a settings file."""
    name = Path(path).name
    if not 0 < size <= _MAX_BYTES:
        return False
    if _SECRET_NAME.fullmatch(name):
        return True
    if not (_SETTINGS_NAME.fullmatch(name) or is_dependency_file(path)):
        return False
    data = Path(path).read_bytes()
    text = data.decode(json.detect_encoding(data), "replace")
    is_assigned = _LOGIN_FILE_NAME.fullmatch(name) and _ASSIGNED_SECRET.search(text)
    has_login = has_secret_login(text, is_code=not is_dependency_file(path))
    return bool(is_assigned or has_login or _KEY.search(text) or _SECRET_QUERY.search(text))


def cleaned(path: str, *, has_token: bool) -> bytes | None:
    """Return a dependency file's content without its credentials, or None if it has none.

    `has_token` says that one of its addresses is known to have a query or a conda token. Otherwise those are
    kept unless they look secret, since a link in a comment may have either.
    """
    data = Path(path).read_bytes()
    encoding = json.detect_encoding(data)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = data.decode(encoding, errors)
    if has_token or _SECRET_QUERY.search(text):
        return strip_from_file(text).encode(encoding, errors)
    return strip_logins(text).encode(encoding, errors) if has_secret_login(text) else None
