"""Read .gitignore as git does, and .dockerignore as Docker does.

No library agrees with them: pathspec refuses lines that git accepts and matches characters where git matches
bytes, and the `docker` package ignores case and knows no escapes. Property tests compare this module with
both programs.
"""

import codecs
import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

from envbuild.base.parsing.text import read_bytes
from envbuild.errors import MatrixError, Place, Problem

_MAX_LINE = 4096
_STAR = "[^/]*"
"""Any part of one name."""
_FOLDERS = "(?:[^/]*/)*?"
"""Any number of folders, or none."""
_ANYTHING = ".*"
_SLASH = "/"

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_CLASS = re.compile(r"\[:([^\]]*):\]")
# Expressions are joined with one another, and so no two may have a group of the same name.
_group_numbers = count()


@dataclass(frozen=True)
class Rule:
    """One line of an ignore file."""

    place: Place
    expression: str
    is_exception: bool
    """Whether the line starts with `!`."""
    only_folders: bool = False
    any_depth: bool = False
    """Whether the expression is for a file's name, and not for its path."""
    start: str = ""
    """What all the paths that it matches start with."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.expression, re.DOTALL)

    def matches(self, path: str) -> bool:
        return bool(self.pattern.fullmatch(path.rpartition("/")[2] if self.any_depth else path))


def _lines(path: Path) -> Iterator[tuple[Place, bytes]]:
    """Yield the lines that are not comments."""
    data = read_bytes(path)
    # Windows PowerShell's > writes UTF-16, and its >> appends that to any file. git and Docker find no
    # pattern in it, and to follow them would publish the very files that the user has listed.
    if b"\0" in data:
        data = data.decode(json.detect_encoding(data), "replace").replace("\0", "").encode()
    for number, line in enumerate(data.removeprefix(codecs.BOM_UTF8).split(b"\n"), 1):
        if line.startswith(b"#"):
            continue
        place = Place(str(path), number)
        if len(line) > _MAX_LINE:
            cause = f"this line is over the limit of {_MAX_LINE:,} bytes"
            raise MatrixError([Problem(place, cause, "Write one pattern on each line.")])
        yield place, line.removesuffix(b"\r")


@dataclass(frozen=True)
class GitIgnore:
    """A .gitignore, or a repository's info/exclude."""

    rules: tuple[Rule, ...]

    @classmethod
    def read(cls, path: Path, *, ignore_case: bool) -> "GitIgnore":
        rules = []
        for place, line in _lines(path):
            # git lets a malformed pattern match nothing.
            with suppress(_MalformedPatternError):
                if rule := _git_rule(place, line.decode("latin-1"), ignore_case):
                    rules.append(rule)
        return cls(tuple(rules))

    def last_match(self, path: str, is_folder: bool) -> Rule | None:
        """Return the rule that decides about a path under the file's folder, if any does."""
        path = _as_bytes(path)
        names, paths = self._any_rule
        if not names.fullmatch(path.rpartition("/")[2]) and not paths.fullmatch(path):
            return None
        candidates = (rule for rule in reversed(self.rules) if is_folder or not rule.only_folders)
        return next((rule for rule in candidates if rule.matches(path)), None)

    def sparing(self, folder: str) -> "GitIgnore":
        """Return the file without the lines that ignore a folder."""
        path = _as_bytes(folder)
        return GitIgnore(tuple(rule for rule in self.rules if rule.is_exception or not rule.matches(path)))

    @cached_property
    def _any_rule(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        """All the rules for names and all those for paths, each as one pattern. Most files match neither."""
        names = "|".join(rule.expression for rule in self.rules if rule.any_depth)
        paths = "|".join(rule.expression for rule in self.rules if not rule.any_depth)
        return re.compile(names, re.DOTALL), re.compile(paths, re.DOTALL)


def _as_bytes(path: str) -> str:
    """Return a path with one character for each of its bytes."""
    return path if path.isascii() else os.fsencode(path).decode("latin-1")


def _git_rule(place: Place, line: str, ignore_case: bool) -> Rule | None:
    text = line.rstrip(" ")
    if (len(text) - len(text.rstrip("\\"))) % 2:
        # A backslash keeps the space that follows it.
        text = line[: len(text) + 1]
    is_exception, only_folders = text.startswith("!"), text.endswith("/")
    text = text.removeprefix("!").removesuffix("/")
    if not text:
        return None
    any_depth = "/" not in text
    parts: list[str] = []
    name: list[str] = []
    for token in _tokens(text.removeprefix("/"), negations="!^"):
        if token == _SLASH:
            parts += [_FOLDERS] if _is_double_star(name) else [*name, _SLASH]
            name = []
        else:
            name.append(token)
    parts += [_ANYTHING] if _is_double_star(name) else name
    expression = _expression(parts)
    return Rule(
        place, f"(?ai:{expression})" if ignore_case else expression, is_exception, only_folders, any_depth
    )


def _is_double_star(name: Sequence[str]) -> bool:
    return len(name) > 1 and set(name) == {_STAR}


@dataclass(frozen=True)
class DockerIgnore:
    """A .dockerignore, as it applies inside one folder of its context."""

    rules: tuple[Rule, ...]
    prefix: str = ""
    """That folder's path in the context, with a slash."""
    inherited: frozenset[int] = frozenset()
    """The positions of the rules that matched that folder, or one above it."""

    @classmethod
    def read(cls, path: Path) -> "DockerIgnore":
        lines = ((place, os.fsdecode(line).strip()) for place, line in _lines(path))
        return cls(tuple(_docker_rule(place, text) for place, text in lines if text))

    def ignoring(self, name: str) -> Rule | None:
        """Return the rule that leaves out a file or folder, if one does."""
        return self._match(name)[0]

    def inside(self, folder: str) -> "DockerIgnore":
        return DockerIgnore(self.rules, f"{self.prefix}{folder}/", frozenset(self._match(folder)[1]))

    def sparing(self, folder: str) -> "DockerIgnore":
        """Return the file without the lines that ignore a folder."""
        path = self.prefix + folder
        rules = tuple(rule for rule in self.rules if rule.is_exception or not rule.matches(path))
        return replace(self, rules=rules, inherited=frozenset())

    def may_keep_under(self, folder: str) -> bool:
        """Return whether a `!` line could match something in a folder."""
        path = f"{self.prefix}{folder}/"
        starts = (rule.start for rule in self.rules if rule.is_exception)
        return any(start.startswith(path) or path.startswith(start) for start in starts)

    def _match(self, name: str) -> tuple[Rule | None, list[int]]:
        path = self.prefix + name
        ignoring, matched = None, []
        for position, rule in enumerate(self.rules):
            # Docker tries only the rules that would change its answer so far.
            could_change = rule.is_exception == (ignoring is not None)
            if position in self.inherited or (could_change and rule.pattern.fullmatch(path)):
                ignoring = None if rule.is_exception else rule
                matched.append(position)
        return ignoring, matched


def _docker_rule(place: Place, line: str) -> Rule:
    text = line.removeprefix("!").strip()
    if not text:
        raise MatrixError([Problem(place, "a pattern must follow the !", "Add one, or delete the line.")])
    # Docker on Windows takes a backslash for a separator. Before a letter it can mean nothing else.
    text = posixpath.normpath(re.sub(r"(?<!\\)\\(?=\w|$)", "/", text)).lstrip("/")
    try:
        tokens = list(_tokens(text, negations="^"))
    except _MalformedPatternError as error:
        raise MatrixError([Problem(place, "a [ is not closed", "Close it, or write \\[.")]) from error
    parts: list[str] = []
    at = 0
    while at < len(tokens):
        if tokens[at : at + 2] == [_STAR, _STAR]:
            at += 3 if tokens[at + 2 : at + 3] == [_SLASH] else 2
            parts.append(_FOLDERS if at < len(tokens) else _ANYTHING)
        else:
            parts.append(tokens[at])
            at += 1
    if re.fullmatch(r"\*\*[^/*?\[\]\\][^*?\[\]\\]*", text):
        # Docker compares such a pattern with the end of the path, so **.py matches a/b.py.
        parts[0] = _ANYTHING
    start = re.split(r"[*?\[\\]", text)[0]
    return Rule(place, _expression(parts), line.startswith("!"), start=start)


class _MalformedPatternError(ValueError):
    """A pattern has a `[` that is not closed, an unknown class, or a backslash at its end."""


def _tokens(pattern: str, negations: str) -> Iterator[str]:
    """Yield an expression for each character or wildcard. A set starts with one of `negations` to negate."""
    at = 0
    try:
        while at < len(pattern):
            if pattern[at] == "[":
                token, at = _set(pattern, at + 1, negations)
            elif pattern[at] in "*?":
                token = _STAR if pattern[at] == "*" else "[^/]"
                at += 1
            else:
                character, at = _literal(pattern, at)
                token = re.escape(character)
            yield token
    except (IndexError, KeyError) as error:
        raise _MalformedPatternError(pattern) from error


def _literal(pattern: str, at: int) -> tuple[str, int]:
    return (pattern[at + 1], at + 2) if pattern[at] == "\\" else (pattern[at], at + 1)


def _set(pattern: str, at: int, negations: str) -> tuple[str, int]:
    """Return the expression for the set whose content starts at `at`, and the position after the set."""
    negation = "^" if pattern[at] in negations else ""
    at += len(negation)
    members = ""
    while not members or pattern[at] != "]":
        if named := _CLASS.match(pattern, at):
            members, at = members + _CLASSES[named[1]], named.end()
            continue
        first, at = _literal(pattern, at)
        members += re.escape(first)
        if pattern[at] == "-" and pattern[at + 1] != "]":
            last, at = _literal(pattern, at + 1)
            # To git, a range that runs backwards holds its first character.
            members += f"-{re.escape(last)}" if last > first else ""
    return f"(?!/)[{negation}{members}]", at + 1


def _expression(parts: Sequence[str]) -> str:
    """Join tokens into an expression that does not try every way of sharing a path among its wildcards.

    What lies between two wildcards is best matched at its first place, so no later place is tried.
    """
    first, *others = _split(parts, _FOLDERS)
    result = _within_names(first)
    for number, piece in enumerate(others, 1):
        text = _FOLDERS + _within_names(piece)
        if number == len(others):
            result += text
        elif piece:
            result += _atomic(text) if piece[-1] == _SLASH else text
    return result


def _within_names(parts: Sequence[str]) -> str:
    first, *others = ("".join(piece) for piece in _split(parts, _STAR))
    if not others:
        return first
    return first + "".join(_atomic(f"{_STAR}?{piece}") for piece in others[:-1] if piece) + _STAR + others[-1]


def _split(parts: Sequence[str], separator: str) -> list[list[str]]:
    pieces: list[list[str]] = [[]]
    for part in parts:
        if part == separator:
            pieces.append([])
        else:
            pieces[-1].append(part)
    return pieces


def _atomic(text: str) -> str:
    # Python 3.10 has no atomic groups, but it never goes back into a lookahead.
    name = f"g{next(_group_numbers)}"
    return f"(?=(?P<{name}>{text}))(?P={name})"
