"""Refuse the logins that a matrix writes into variables, labels and commands, which images keep."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from envbuild.base import logins
from envbuild.base.parsing.text import file_named, is_shipped_text, place_of, read_bytes
from envbuild.errors import InputError, Place, Problem
from envbuild.matrix.check import Check
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.plan.model import Layer
from envbuild.project.files.secrets import secret_in

# A value that is written out: no variable, placeholder, path or option.
_VALUE = r"(?P<value>(?![$`{<(\\&-]|%[(s]|[~.]*/)[^\s'\"]{1,200})"
# These are switches, stand-ins and services' well-known defaults. To useradd, * and ! mean no password.
_NO_SECRET = re.compile(
    r"(?i)(?:true|false|none|null|yes|no|on|off|0|1|dummy|unused|test|changeme|postgres|guest|[*!.]+)[;,)]*"
)
_PASSWORDS = tuple(
    re.compile(start + _VALUE)
    for start in (
        r"(?:PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD)=['\"]?",
        # In lower case this may be a call's argument, whose value is a name.
        r"(?i:password|passwd|passphrase)=(?:['\"]|(?=\w{0,99}\d\w{0,99}(?:$|[^\w.(\[])))",
        r"--[\w.-]{0,40}password[= ]['\"]?",
        r"\bcurl\b[^\n|;&]{0,200} (?:-u ?|--user[= ])['\"]?[^\s:]{1,99}:",
        r"\becho ['\"]?\w{1,32}:(?=[^\n|]{0,200}\| *chpasswd)",
        r"(?i:authorization): ?(?i:basic|bearer|token) ",
        r"[?&](?i:(?:[\w-]{0,20}[_-])?(?:token|password|secret|sig|signature|api_?key))=",
    )
)
# Such a name may also hold a tokenizer's word, or a stand-in for a build, so the value must look like a key.
_KEY = re.compile(
    r"(?i:(?:token|api_?key|wandb_key|accountkey|secret(?:_access)?(?:_key)?)="
    r"|--(?:[\w.-]{0,40}token|api-key) |--api-key=|\bwandb login )"
    r"['\"]?(?=[\w.+/=-]{0,99}\d)[\w+][\w.+/=-]{11}"
)
_AT_RUN_TIME = (
    "Take it out, and pass it when the container starts: `envbuild run -e NAME` gives it your $NAME."
)
_OFFLINE = (
    "Take it out: build steps and checks have no network. List downloads under 'pip' or 'data', with the "
    "login in ~/.netrc, or pass it to a running container with `envbuild run -e NAME`."
)


@lru_cache(maxsize=4096)
def holds_login(text: str) -> bool:
    """Return whether a command, or a variable as NAME=VALUE, has a password or a token written out."""
    values = (found["value"] for pattern in _PASSWORDS for found in pattern.finditer(text))
    return _has_real_login(text) or bool(_KEY.search(text)) or not all(map(_NO_SECRET.fullmatch, values))


def _has_real_login(text: str) -> bool:
    """Return whether a text has an address with a login, or a token of a known service."""
    text = re.sub(r"://(postgres|guest|test):\1@", "://", text)
    return bool(
        logins.has_secret_login(text, is_code=True)
        or logins.hide_logins(text) != logins.strip_logins(text)
        or secret_in("", text.encode(errors="replace"))
    )


def login_problems(
    spec: EnvironmentSpec,
    components: Iterable[Layer],
    variables: Iterable[Mapping[str, str]],
    checks: Iterable[Check],
) -> Iterator[Problem]:
    """Yield a problem for each line that has a login. None of them quotes it."""
    for name, value in (pair for mapping in variables for pair in mapping.items()):
        if holds_login(f"{name}={value}"):
            place = max(place_of(value), place_of(name), key=lambda one: one.line)
            cause = f"{name} has a login, which the image would keep"
            yield Problem(place, cause, _AT_RUN_TIME.replace("NAME", name))
    for name, value in spec.labels.items():
        # The patterns know names as variables have them, such as API_KEY for com.example.api-key.
        if holds_login(f"{re.sub(r'[.-]', '_', name).upper()}={value}") or holds_login(name):
            yield Problem(
                place_of(name), "this label has a login, which the image would keep", "Take it out."
            )
    commands = {"command": spec.command, "entrypoint": spec.entrypoint, "healthcheck": spec.healthcheck.run}
    for key, words in commands.items():
        if holds_login(" ".join(words)):
            word = next(filter(holds_login, words), words[-1])
            yield Problem(place_of(word), f"'{key}' has a login, which the image would keep", _AT_RUN_TIME)
    steps = [(place_of(text), text) for text in (*spec.compile, *spec.run)]
    # A check is not in the image and has no network, so a password in it is one for its own test server.
    steps += [(place_of(one.run), one.run) for one in checks if _has_real_login(one.run)]
    for layer in components:
        settings = layer.settings
        steps.append((place_of(settings.reports), settings.reports or ""))
        for script in filter(None, (settings.compile, settings.script)):
            steps += _script_lines(script)
    for place, text in steps:
        if holds_login(text):
            yield Problem(place, "this command has a login, which an image or a bundle would keep", _OFFLINE)


def _script_lines(name: str) -> Iterator[tuple[Place, str]]:
    # The planner reports a script that is no file. Reading a named pipe would never end.
    if is_shipped_text(name) or not file_named(name).is_file():
        return
    with suppress(InputError):
        path = file_named(name)
        for number, line in enumerate(read_bytes(path).decode(errors="replace").split("\n"), 1):
            yield Place(str(path), number), line
