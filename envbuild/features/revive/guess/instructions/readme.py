"""Find the install commands and the stated versions in a README."""

import re
from collections.abc import Iterator, Mapping

from envbuild.base.parsing.text import plain_line
from envbuild.features.revive.guess.instructions.model import Kind, Statement
from envbuild.features.revive.guess.instructions.shell import read_shell
from envbuild.features.revive.rules import exactly
from envbuild.matrix.tools import toolchain

_MAX_LINE = 4000
_INSTALL = (
    r"(?:sudo +)?(?:\S*python[\d.]* +-m +|uv +)?"
    r"(?:pip[\d.]*|conda|mamba|apt(?:-get)?) +(?:\S+ +){0,2}(?:install|create)\b"
)
_COMMAND = re.compile(
    rf"^[ >$!%*-]*(?:\(\S+\) *\$ *)?((?:[^`#]*(?:&&|;) *)?{_INSTALL}[^`]*)$|`[$ ]*({_INSTALL}[^`]*)`"
)
_NUMBER = r"v?(\d+(?:\.\d+){0,2})(?:\.[x*])?(?![\w%]|\.\d)"
_VERSION = (
    r"[ :(=@,-]*(?:(?:from )?version[ :(]*)?(?P<operator>[<>~=]=?|≥)? ?"
    rf"{_NUMBER}(?P<more>\+|\)? (?:or|and) (?:higher|later|newer|above|up)"
    rf"|(?: or | and | ?/ ?| to | ?- ?|, ){_NUMBER})?"
)
# In running text, a version is as likely to be one that does not work, or one that another branch needs.
_CUE = re.compile(
    r"(?i)requir|test|work|depend|need|support|written|implement|built|develop|\bus(e|ed|ing)\b|with"
)
_DOUBT = re.compile(r"(?i)\b(not|no|branch|instead|if|previous|older)\b|n't")
_ITEM = re.compile(r"\s*([-*+|]|\d+[.)])\s*")


def read_readme(text: str, name: str, titles: Mapping[str, str]) -> Iterator[Statement]:
    """Yield a README's statements. `titles` maps the words for the packages of interest to their names."""
    titles = {**titles, "python": toolchain().interpreter}
    words = "|".join(map(re.escape, sorted(titles, key=len, reverse=True)))
    stated = re.compile(rf"(?i)(?<![\w./-])(?P<title>{words}){_VERSION}")
    pending = ""
    for number, written in enumerate(text.split("\n"), 1):
        line, where = pending + plain_line(written[:_MAX_LINE]), f"{name}:{number}"
        is_continued = line.rstrip().endswith("\\") and len(line) < _MAX_LINE
        pending = line.rstrip()[:-1] + " " if is_continued else ""
        if pending:
            continue
        if commands := [found[1] or found[2] for found in _COMMAND.finditer(line)]:
            for command in commands:
                # A sentence that begins with a command would have its words taken for packages.
                if not re.search(r"[a-z]{2}[,.:]( |$)| (the|to|and|or|for|if) ", command.partition("#")[0]):
                    yield from (
                        one
                        for one in read_shell(command, where)
                        if one.kind is not Kind.UNREAD or " " in one.value
                    )
            continue
        prose = re.sub(
            r"\]\([^)]*\)|[\[`*_]{1,2}(?! )|(?<! )[`*_]{1,2}", "", line.replace(".\\*", "")
        ).replace("&gt;", ">")
        for sentence in re.split(r"(?<=[a-z)])\. |(?<=\d)\. (?=[A-Z])", prose):
            is_short = len(_ITEM.sub("", sentence, 1).split()) <= (8 if _ITEM.match(line) else 3)
            if (is_short or _CUE.search(sentence)) and not _DOUBT.search(sentence):
                matches = stated.finditer(sentence.replace("|", " "))
                said = [
                    one for found in matches for one in _stated(titles[found["title"].lower()], found, where)
                ]
                yield from (one for one in said if one.kind is not Kind.PYTHON)
                # Several Pythons in one sentence are alternatives.
                if pythons := [one.value for one in said if one.kind is Kind.PYTHON]:
                    yield Statement(Kind.PYTHON, "||".join(pythons), where)


def _stated(package: str, found: re.Match[str], where: str) -> Iterator[Statement]:
    first, second, more = found[3], found[5], found["more"] or ""
    operator = (found["operator"] or "").replace("≥", ">=")
    is_python = package == toolchain().interpreter
    if is_python:
        first, second = (one and ".".join(one.split(".")[:2]) for one in (first, second))
    if operator[:1] == ">" or (more and not second):
        # "Python 3.6+" and "> 0.12" both include the version that they name.
        bounds = f">={first}"
    elif operator[:1] == "<":
        bounds = operator + first
    elif second and is_python and more.strip()[:2] != "to" and "-" not in more:
        is_open = found.string[found.end() :].startswith("+")
        bounds = f"=={first}.*||" + (f">={second}" if is_open else f"=={second}.*")
    elif second:
        *head, last = second.split(".")
        bounds = f">={first},<{'.'.join([*head, str(int(last) + 1)])}"
    else:
        bounds = exactly(first)
    # A bare `python3` is a command.
    if is_python and first[0] in "23" and found[0].lower() not in ("python2", "python3"):
        yield Statement(Kind.PYTHON, bounds, where)
    elif not is_python and "." in first:
        yield Statement(Kind.VERSION, package + bounds, where)
