"""Recognise the files that hold secrets, by their names and by their content.

A false alarm takes a file out of an image. So a key or a token counts only in its full form, and a password
only in a file of settings, where it is not a placeholder.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from envbuild.base import logins
from envbuild.net.urls import strip_from_file

LOGIN = "it has an address with a login"
PRIVATE_KEY = "it has a private key"

_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".kaggle", ".env"}
_NAME = re.compile(
    r"(?i)\.env(?:rc|[._-].*)?|.+\.env|[._]netrc|\.(?:git-credentials|npmrc|pypirc|pgpass|htpasswd|dockercfg)"
    r"|\.(?:vault-token|s3cfg|boto)|id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|kaggle\.json|client_secret.*\.json"
    r"|\.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml))?|.+\.(?:p12|pfx|jks|kdbx|tfstate)"
    r"|\.cdsapirc|token\.pickle|\.\w+[_-]history"
)
_NAME_IN_FOLDER = re.compile(
    r"\.kube/config|\.docker/config\.json|huggingface/token|gcloud/credentials\.db|config/master\.key"
    r"|\.m2/settings\.xml|\.?secrets/(?!Makefile|Dockerfile|README|LICENSE)[\w-]+(?:\.(?:txt|key|json))?"
)
_EXAMPLE_NAME = re.compile(r"(?i)(?:^|[._-])(?:example|sample|template)s?(?:\.|$)|\.dist$")
# A copy of a file holds what the file does.
_COPY_SUFFIX = re.compile(r"(?i)(?<=.)(?:\.(?:bak|backup|old|orig|local|save)|~)$")
_DEPENDENCY_FILE = re.compile(
    r"(?i)(?:^|[/\\])(?:[^/\\]*(?:requirements?|constraints?|reqs)[^/\\]*\.(?:txt|in)|requirements[/\\][^/\\]+\.(?:txt|in)"
    r"|environment[^/\\]*\.ya?ml|envbuild\.yaml|pyproject\.toml|setup\.(?:py|cfg))$"
)
_SETTINGS_NAME = re.compile(
    r"(?i)\.[^.]*|.*\.(?:conf|cfg|cnf|ini|toml|ya?ml|json|properties|tfvars|list|sources|lock|sh|bash|zsh"
    r"|sbatch|slurm)|env"
    r"|(?:.*\.)?(?:dockerfile|containerfile)(?:\.\w+)?|makefile|pipfile|\w*config|condarc"
)
_LOGIN_FILE_NAME = re.compile(r"(?i)\..*rc|.*\.(?:conf|cfg|cnf|ini|properties)|(?:auth|uv)\.toml")
# These name entry points and options, and no logins.
_TOOL_SETTINGS = {"setup.cfg", "tox.ini", "pytest.ini", "mypy.ini"}
_TEST_CODE = re.compile(r"(?:.*[/\\])?(?:(?:test_[^/\\]*|[^/\\]*_test|conftest)|tests?[/\\][^/\\]*)\.py")

# Each of these starts with fixed text, which makes searching for it fast.
_KEYS = tuple(
    re.compile(pattern)
    for pattern in (
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\s\"',+]|\\[rn]|[\w-]+: [^\n\\]*){1,80}?"
        r"[A-Za-z0-9+/]{40}",
        r"PuTTY-User-Key-File-\d: [\w@.-]+\s+Encryption: ",
        r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
        r"client-key-data[\"']?: *[\"']?[A-Za-z0-9+/]{40}",
    )
)
_KEY_FILE = re.compile(r"\s*-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----\s+\w")
_TOKENS = tuple(
    re.compile(pattern)
    for pattern in (
        r"gh[pousr]_[A-Za-z0-9]{36}\b",
        r"github_pat_\w{82}\b",
        r"glpat-[\w-]{20,}",
        r"hf_[A-Za-z0-9]{34}\b",
        r"pypi-AgE[\w-]{50,}",
        r"npm_[A-Za-z0-9]{36}\b",
        r"xox[abp]-\d{8,}-[\w-]{20,}",
        r"sk-(?:proj|ant|svcacct)-[\w-]{40,}",
        r"sk-[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}\b",
        r"sk_live_[A-Za-z0-9]{24,}",
        r"AKIA[A-Z0-9]{16}\b",
    )
)
# The forms of Docker's config.json and of kaggle.json.
_SAVED_LOGIN = re.compile(r'"auths"[^@]{0,200}"auth":\s*"\w|"username":\s*"[^"]+",\s*"key":\s*"[0-9a-f]{32}"')
_ASSIGNMENT = re.compile(
    r"(?im)(?:(?P<password>password|passwd(?!:))|(?:auth|api|access|refresh|hf|github)[_-]?token"
    r"|secret(?:_access)?[_-]?key|client[_-]?secret|api[_-]?key|\b_auth|(?:^|[\s\"'])(?P<bare>token))"
    r"[\"']?[ \t]*[=:][ \t]*[\"']?(?P<value>[^\s$'\"{<%(\[!#;][^\s'\"]{3,200})[\"']?,?"
    r"(?:(?P<last>(?=[ \t]*(?:$|[\r#;}\"])))|[ \t])"
)
# Debian has a package called passwd.
_VERSION = re.compile(r"(?:\d+:)?\d+\.\d")
_SWITCH = re.compile(r"(?i)(?:show|hide|use|ask|require|allow|remember|store|save|reset)[_-]?$")
# In other JSON files, a bare "token" is usually a record's ID or a word of a text.
_DATA_NAME = re.compile(r"(?i)(?!.*(?:config|settings|auth|token|login)).*\.json")
_PLACEHOLDER = re.compile(
    r"(?i)none|null|true|false|(?:my|the|db)?[_-]?(?:pass(?:word|wd)?|pwd|secret|token|test(?:ing)?)|\W*"
    r"|.*(?:example|your|change[_-]?me|replace|dummy|placeholder|xxxx|\*\*\*|[<{$]).*"
)
_SECRET_QUERY = re.compile(
    r"(?i)https?://[^\s\"]{0,500}?[?&][\w-]*(?:token|key|signature|sig|password|secret)=[^\s$&]"
)
_SIGNED_ADDRESS = re.compile(
    r"(?i)[?&](?:(?:access_|private_|auth_)?token|api_?key|password|secret|(?:x-\w+-)?signature|sig)="
    r"([^\s$&\"']{6,})"
)
_HOST = re.compile(r"[\w.-]*")


def is_secret_folder(name: str) -> bool:
    return name in _FOLDERS


def is_dependency_file(path: str) -> bool:
    """Return whether a file has a name under which matrices and dependency files are usually found."""
    return bool(_DEPENDENCY_FILE.search(path))


def secret_in(path: str, content: bytes) -> str:
    """Return why a file counts as a secret, or nothing. The secret itself is never returned."""
    folder, name = os.path.split(path)
    name = _COPY_SUFFIX.sub("", name)
    is_example = _EXAMPLE_NAME.search(name)
    is_program = content.startswith(b"#!") and "." not in name
    is_known = _NAME.fullmatch(name) or _NAME_IN_FOLDER.fullmatch(f"{os.path.basename(folder)}/{name}")
    if is_known and not is_example and not is_program:
        return "its name is that of a secret"
    text = content.decode(json.detect_encoding(content), "replace")
    # A key in the code of a test was made for that test.
    if "\0" in text or (path.endswith(".py") and _TEST_CODE.fullmatch(path)):
        return ""
    if is_dependency_file(path) and (logins.has_secret_login(text) or _SECRET_QUERY.search(text)):
        return _key_or_token(strip_from_file(text)) or LOGIN
    if found := _key_or_token(text):
        return found
    if name.endswith(".py"):
        # Docstrings are full of made-up logins, so only one that looks real counts.
        return LOGIN if any(map(_looks_chosen, _remote_passwords(text))) else ""
    if is_example or not (is_program or _SETTINGS_NAME.fullmatch(name)):
        return ""
    if _SAVED_LOGIN.search(text) or _has_password(name, text):
        return "it has a password or a token"
    return LOGIN if _has_login(text) else ""


def _key_or_token(text: str) -> str:
    if _KEY_FILE.match(text) or any(pattern.search(text) for pattern in _KEYS):
        return PRIVATE_KEY
    for pattern in _TOKENS:
        for found in pattern.finditer(text):
            # In a notebook, a line ends with the two characters \n.
            before = re.sub(r"\\[nrt]", " ", text[max(0, found.start() - 2) : found.start()])[-1:]
            # The same letters can occur inside base64, and in the address of a file that anyone may download.
            is_alone = (
                not before.isalnum()
                and before not in ("+", "_", "-")
                and text[found.end() : found.end() + 1] not in ("%", "+", "/")
            )
            if is_alone and len(set(found[0])) > 10 and not _PLACEHOLDER.fullmatch(found[0]):
                return "it has an access token"
    return ""


def _has_password(name: str, text: str) -> bool:
    """In a file that is made for logins any password counts, and elsewhere only one that looks real."""
    is_for_logins = _LOGIN_FILE_NAME.fullmatch(name) and name not in _TOOL_SETTINGS
    for found in _ASSIGNMENT.finditer(text):
        value = found["value"]
        if _PLACEHOLDER.fullmatch(value) or (found["bare"] and _DATA_NAME.fullmatch(name)):
            continue
        if _VERSION.match(value):
            continue
        if _looks_generated(value):
            return True
        if found["last"] is None or found["bare"]:
            continue
        if found["password"] and _looks_chosen(value):
            return True
        is_switch = _SWITCH.search(text[max(0, found.start() - 10) : found.start()])
        is_translation = name.endswith(".properties") and value.isalpha()
        if is_for_logins and not (is_switch or is_translation):
            return True
    return False


def _looks_generated(value: str) -> bool:
    return len(value) >= 16 and len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3


def _looks_chosen(password: str) -> bool:
    """Return whether a password mixes letters and digits, as real ones must and examples seldom do."""
    return len(password) >= 8 and bool(re.search(r"[A-Za-z]\d+[A-Za-z]", password))


def _remote_passwords(text: str) -> Iterator[str]:
    """Yield the passwords and tokens in addresses of other machines, as opposed to local test services."""
    for start, end in logins.spans(text):
        user, colon, password = text[start:end].partition(":")
        host = _HOST.findall(text[end + 1 : end + 256])[0]
        is_remote = "." in host and not host.startswith("127.")
        is_secret = not _PLACEHOLDER.fullmatch(password) if colon and password else _looks_generated(user)
        if is_remote and is_secret and password != "%s":
            yield password or user


def _has_login(text: str) -> bool:
    signed = (found[1] for found in _SIGNED_ADDRESS.finditer(text))
    return any(_remote_passwords(text)) or not all(map(_PLACEHOLDER.fullmatch, signed))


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
    return logins.strip_logins(text).encode(encoding, errors) if logins.has_secret_login(text) else None
