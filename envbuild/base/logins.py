"""Find the logins in URLs, whatever characters their passwords have.

People paste passwords without percent-encoding them, so a login cannot be assumed to end at the first `/`,
`#`, quote or space. It ends at the `@` that a host follows. But a URL that starts with a valid host and port
has no login, here as for every other program, whatever its path holds.
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import quote

_MAX_LOGIN = 8192
_PORT = r"(?::(?:\d{1,5}|\$\{\w+\}))?"
_END = r"(?=[/?#\s'\"`,;)\]}>]|:\s|[.:]?$)"
# A host that is unlikely to be a user name, a part of a password or a git ref.
_FULL_NAME = (
    r"(?:(?:[\w${}-]+\.)+(?:[A-Za-z]{2,}|xn--\w+)|\d+(?:\.\d+){3}|localhost|\[[\da-fA-F:.]+\]|\$\{\w+\})"
)
_FULL_HOST = re.compile(_FULL_NAME + _PORT + _END)
_ANY_HOST = re.compile(r"[\w.${}-]+" + _PORT + _END)
_NO_LOGIN = re.compile(
    rf"/|[\w-]+[?#]|{_FULL_NAME}{_END}|(?:{_FULL_NAME}|[\w.${{}}-]+){_PORT}(?=[/\s]|$|['\"][,\s\]])"
)
# In https://ada:12/34@host or https://xK9/Zq@host, what is valid as a host may have been meant as a login.
_DOUBTFUL = re.compile(rf"(?<=://)(?=[\w-]+[:A-Z+])[\w+-]+{_PORT}/[^\s@]{{0,200}}(?<!\.git)@(?={_FULL_NAME})")
# A URL that was taken for a path has lost one of its slashes.
_START = re.compile(r"://|(?<=http):/|(?<=https):/")
_NEXT_ITEM = re.compile(r"\n|['\"],\s*['\"]|https?:/")
_VARIABLE = r"\$\{\w+\}"
_PLACEHOLDER = rf"(?:{_VARIABLE}|\$\w+|\$?\{{.*\}}|%s)"


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start of each login in the text, and the position of the `@` that ends it.

    A lone user name in an ssh URL does not count, since it is needed and is no secret.
    """
    if "@" not in text:
        return
    end = 0
    for found in _START.finditer(text):
        start = found.end()
        if start <= end or _NO_LOGIN.match(text, start):
            continue
        scheme = text[max(0, found.start() - 9) : found.start()]
        # No password holds four addresses, and stopping there keeps the work small for a text of many.
        window = "://".join(text[start : start + _MAX_LOGIN].split("://", 4)[:4])
        rest = _NEXT_ITEM.split(window, maxsplit=1)[0]
        if (length := _length(rest, scheme)) and (":" in rest[:length] or not scheme.endswith("ssh")):
            yield start, (end := start + length)


def _length(rest: str, scheme: str) -> int:
    """Return the length of the login at the start of `rest`, which is what follows a scheme, or else 0."""
    word = re.split(r"[ \t\r]", rest, maxsplit=1)[0]
    authority = word.partition("/")[0]
    usual = authority.rfind("@")
    if usual >= 0 and _FULL_HOST.match(rest, usual + 1):
        return usual
    if usual < 0 and ":" not in authority:
        return 0
    is_valid = re.fullmatch(r"[\w.${}-]+" + _PORT + r"['\"`,;)\]]*", authority[usual + 1 :])
    # An @ after a slash or a space may also belong to a path, a git ref or the next word.
    later = [found.end() for found in re.finditer(r"(?<!\.git)@(?![^/\s'\"]*@)", rest, re.ASCII)]
    for at, host in ((at, host) for at in later if (host := _FULL_HOST.match(rest, at))):
        has_path = rest.startswith("/", host.end())
        if at <= len(word) and (has_path or not is_valid or "git" not in scheme):
            return at - 1
        if has_path and ":" in authority and not (is_valid and "/" in word):
            return at - 1
    if not is_valid and ":" in authority and not _FULL_HOST.match(authority[usual + 1 :].partition(":")[0]):
        return next((at - 1 for at in later if at <= len(word) and _ANY_HOST.match(rest, at)), max(usual, 0))
    return max(usual, 0)


def _replace(text: str, replacement: Callable[[str], str]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in spans(text):
        parts += text[done:start], replacement(text[start:end])
        done = end + 1
    return "".join([*parts, text[done:]]) if parts else text


def strip_logins(text: str) -> str:
    return _replace(text, lambda _login: "")


def hide_logins(text: str) -> str:
    """Return a message without its logins, and with dots for anything else that may be one."""
    return _DOUBTFUL.sub("...", strip_logins(text))


def quote_logins(text: str) -> str:
    """Percent-encode the logins in the text, so that any parser finds the host. ${VARIABLES} are kept."""
    return _replace(
        text, lambda login: quote(re.sub("%(?![0-9A-Fa-f]{2})", "%25", login), safe="%:${}") + "@"
    )


def has_secret_login(text: str, *, is_code: bool = False) -> bool:
    """Return whether a URL in the text has a password or a token that is written out, not a ${VARIABLE}.

    With `is_code`, the placeholders of shells and templates are not secret either.
    """
    blank = _PLACEHOLDER if is_code else _VARIABLE
    harmless = re.compile(rf"(?:[^:]*:)?{blank}|{blank}:(?:x-oauth-basic)?|git")
    for start, end in spans(text):
        # Only the web's services take a token for a user's name. In postgres://ada@db it is just a name.
        is_name = ":" not in text[start:end] and not re.search(
            r"(?i)https?:/+$", text[max(0, start - 8) : start]
        )
        if not is_name and not harmless.fullmatch(text, start, end):
            return True
    return False
