"""How a container starts: an environment's `command`, `entrypoint` and `workdir`."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from envbuild.base.parsing.fields import MultilineText, invalid, text_rule
from envbuild.base.parsing.text import NOWHERE, located, place_of, verbatim
from envbuild.errors import InputError

_SHELL = ("/bin/bash", "-eo", "pipefail", "-c")
_TRAPS = "trap 'exit $(($? ? $? : 143))' TERM; trap 'exit $(($? ? $? : 130))' INT; trap : USR1 USR2"


def script_of(command: Sequence[str]) -> str | None:
    """Return the script of a command that was written as a string, or None if it was written as a list."""
    return command[-1] if command and place_of(command[0]) == NOWHERE != place_of(command[-1]) else None


def runs_script(command: Sequence[str]) -> bool:
    """Return whether a shell stays between the command's caller and its programs."""
    if tuple(command[:-1]) == _SHELL:
        try:
            # bash replaces itself with a single program.
            command = plain_words(command[-1], "the command")
        except InputError:
            return True
    program = posixpath.basename(command[0]) if command else ""
    return program.endswith(".sh") or (program in ("bash", "sh") and len(command) > 1)


def outlasting_signals(command: Sequence[str]) -> tuple[str, ...]:
    """Return the command for a caller that signals all of its processes at once, as Slurm does.

    bash runs a trap only once the current program has ended, so that program has time to save its work.
    """
    if tuple(command[:-1]) != _SHELL or not runs_script(command):
        return tuple(command)
    return (*_SHELL, f"{_TRAPS}; {command[-1]}")


def plain_words(text: str, subject: str) -> list[str]:
    """Split text into words as a shell does. Raise InputError if a shell would also do something else."""
    text = re.sub(r"""('[^']*'|\\[^\n])|\\\n""", lambda found: found[1] or "", text)
    way_out = "Write it as a list of words, such as [bash, -c, 'SCRIPT']."
    unquoted = re.sub(
        r"""'[^']*'|\\.|"((?:[^"\\]|\\.)*)\"""", lambda found: re.sub(r"\\.|[^$`]", "", found[1] or ""), text
    )
    if found := re.search(r"[$`|&;<>()*\n]|(?<!\S)[~#]", unquoted):
        raise InputError(f"{subject} is not run by a shell, so it cannot use {found[0]!r}", way_out)
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"{subject} has an unfinished quote", way_out) from error


def _as_words(key: str, value: Any) -> Any:
    """Convert a command or an entrypoint to its words. A command's string is a script for bash."""
    if isinstance(value, str):
        text = located(verbatim(value).strip(), place_of(value))
        try:
            value = plain_words(text, "'entrypoint'") if key == "entrypoint" or not text else [*_SHELL, text]
        except InputError as error:
            raise invalid(error.cause, error.way_out) from error
    if not isinstance(value, list) or not all(isinstance(word, str) for word in value):
        raise invalid(f"'{key}' is not a string or a list of words", "Write it like: python train.py")
    if any("\0" in word for word in value):
        raise invalid(f"'{key}' holds a NUL character", "Remove it.")
    if value and not value[0].strip():
        raise invalid(f"the first word of '{key}' is empty", "Start the list with the program to run.")
    return value


def _absolute(text: str) -> str:
    text = text.strip()
    if not text.isprintable() or "$" in text:
        raise invalid(f"the workdir {text!r} is not a plain path", "Write it out, like /work/src.")
    if not text.startswith("/"):
        name = posixpath.normpath(text)
        raise invalid(
            f"the workdir '{text}' is not an absolute path",
            f"Write {posixpath.normpath(f'/work/{name}')} for your own folder, which `run` mounts, or "
            f"{posixpath.normpath(f'/opt/project/{name}')} for the copy that `files` makes.",
        )
    return posixpath.normpath("/" + text.lstrip("/"))


_Words = Annotated[tuple[MultilineText, ...], WithJsonSchema({"type": ["string", "array", "null"]})]
Command = Annotated[_Words, BeforeValidator(partial(_as_words, "command"))]
Entrypoint = Annotated[_Words, BeforeValidator(partial(_as_words, "entrypoint"))]
HealthCommand = Annotated[_Words, BeforeValidator(partial(_as_words, "run"))]
Workdir = Annotated[str, text_rule(_absolute)]
