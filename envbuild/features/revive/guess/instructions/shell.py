"""Find what the pip, conda and apt commands in a shell line install. Nothing is run."""

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envbuild.base.logs import shorten
from envbuild.base.parsing.text import plain_line
from envbuild.errors import InputError
from envbuild.features.revive.guess.instructions.model import Kind, Source, Statement, private_source
from envbuild.net.urls import strip_credentials
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import parse_pip

_MAX_LINE = 20_000
_PREFIX = re.compile(
    r"sudo|-[EH]|env|time|then|do|uv|\w+=.*|\$\{?\w+\}?|\{sys.executable\}|(.*/)?python[\d.]*|-m"
)
_INSTALLERS = {Kind.PIP: r"pip[\d.]*", Kind.CONDA: "conda|mamba|micromamba", Kind.APT: "apt|apt-get|aptitude"}
_WITH_VALUE = {
    Kind.PIP: r"-[ifct]|--((extra-)?index-url|find-links|constraint|target|prefix|trusted-host"
    r"|(default-)?timeout|(no|only)-binary|(global|install)-option|upgrade-strategy|use-(feature|deprecated)"
    r"|proxy|python|cache-dir|(default-)?index)",
    Kind.CONDA: "-[cnp]|--(channel|name|prefix)",
    Kind.APT: "-[ot]",
}
_FILE_OPTION = {Kind.PIP: ("-r", "--requirement"), Kind.CONDA: ("-f", "--file"), Kind.APT: ()}
_SOURCE_OPTIONS = {
    Kind.PIP: dict.fromkeys(("-i", "--index-url", "--extra-index-url", "--index", "--default-index"), "index")
    | dict.fromkeys(("-f", "--find-links"), "links"),
    Kind.CONDA: dict.fromkeys(("-c", "--channel"), "channel"),
    Kind.APT: {},
}
_SETTINGS = {
    "index": r"(PIP|UV)_(EXTRA_)?INDEX_URL|UV_(DEFAULT_)?INDEX|\w+\.(extra[-_])?index[-_]url",
    "links": r"(PIP|UV)_FIND_LINKS|\w+\.find[-_]links",
    "channel": "(CONDA_CHANNELS|channels)",
}
# They only tidy up or move about, so passing over them loses nothing.
_HARMLESS = re.compile(
    r"(apt(-get)?|conda|mamba)( -\S+)* (update|upgrade|clean|autoremove|activate|init|config)\b.*"
    r"|(cd|rm|mkdir|echo|set|chmod|chown|source|true|ls|ldconfig|pip[\d.]* cache)\b.*"
)
_REDIRECTION = re.compile(r"\s(\d?>>?|&>)\s*(/dev/null|&\d|\S+\.(log|txt))")


def read_shell(line: str, where: str) -> Iterator[Statement]:
    """Yield what a line installs. Each other command is yielded as unread, by its name alone."""
    if len(line) > _MAX_LINE:
        yield Statement(Kind.UNREAD, f"a line of over {_MAX_LINE:,} characters", where)
        return
    # An unquoted `numpy>=1.20` is meant as a requirement, so only these characters separate commands.
    lexer = shlex.shlex(
        re.sub(r"(^|\s)#.*", "", _REDIRECTION.sub("", plain_line(line))), posix=True, punctuation_chars="&|;"
    )
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        yield Statement(Kind.UNREAD, "a line with an open quote", where)
        return
    for is_separator, group in itertools.groupby(tokens, lambda token: bool(re.fullmatch("[&|;]+", token))):
        written = list(group)
        yield from _settings(written, where)
        words = list(itertools.dropwhile(_PREFIX.fullmatch, written))
        if is_separator or not words or _HARMLESS.fullmatch(" ".join(words)):
            continue
        program = words[0].rpartition("/")[2]
        kind = next((kind for kind, names in _INSTALLERS.items() if re.fullmatch(names, program)), None)
        verb = next((n for n, word in enumerate(words) if word in ("install", "create")), None)
        if kind and verb:
            yield from _installed(kind, words[verb + 1 :], where)
        else:
            yield Statement(Kind.UNREAD, shorten(program, 40), where)


def read_setting(name: str, value: str, where: str) -> Iterator[Statement]:
    """Yield the private sources that a variable or a key of pip's or conda's settings names."""
    for kind, pattern in _SETTINGS.items():
        if not re.fullmatch(pattern, name):
            continue
        for address in re.split(r"[\s,]+", value):
            if source := private_source(kind, address):
                yield Statement(Kind.SOURCE, source.address, where, (source,))


def _settings(words: Sequence[str], where: str) -> Iterator[Statement]:
    for word in words:
        yield from read_setting(*word.partition("=")[::2], where)
    if "config" in words:
        for name, value in itertools.pairwise(words):
            yield from read_setting(name, value, where)


def _installed(kind: Kind, arguments: Sequence[str], where: str) -> Iterator[Statement]:
    words = iter(arguments)
    found: list[Statement] = []
    sources: list[Source] = []
    for word in words:
        if word.startswith("--"):
            option, _, value = word.partition("=")
        else:
            option, value = word[:2], word[2:].lstrip("=")
        if option in _FILE_OPTION[kind]:
            found.append(Statement(Kind.FILE, value or next(words, ""), where))
        elif re.fullmatch(_WITH_VALUE[kind], option):
            value, source_kind = value or next(words, ""), _SOURCE_OPTIONS[kind].get(option)
            if source_kind and (source := private_source(source_kind, value)):
                sources.append(source)
            elif "://" in value:
                found.append(Statement(Kind.UNREAD, f"the index {strip_credentials(value)}", where))
        elif word and not word.startswith("-"):
            found.append(_package(kind, word, where))
    return (replace(one, sources=(*one.sources, *sources)) for one in found)


def _package(kind: Kind, word: str, where: str) -> Statement:
    try:
        if kind is Kind.APT and re.fullmatch(r"[a-z0-9][a-z0-9+.-]+(=\S+)?", word):
            # Another release's version is never there.
            return Statement(kind, word.partition("=")[0], where)
        if kind is Kind.CONDA and "$" not in word:
            spec = parse_conda(word)
            if spec.name != "python":
                source = private_source("channel", spec.channel)
                return Statement(kind, str(replace(spec, channel="")), where, (source,) if source else ())
            if spec.version:
                return Statement(Kind.PYTHON, f"=={'.'.join(spec.version.split('.')[:2])}.*", where)
        if kind is Kind.PIP and "$" not in word:
            line = parse_pip(word)
            if line.path:
                return Statement(Kind.FILE, line.path, where)
            return Statement(kind, str(replace(line, url=strip_credentials(line.url))), where)
    except InputError:
        pass
    return Statement(Kind.UNREAD, f"the package {shorten(strip_credentials(word), 60)}", where)
