"""Every error that a user can meet. Each class has its exit status; the CLI catches them in one place."""

import difflib
import errno
from collections.abc import Iterable
from dataclasses import dataclass


class EnvbuildError(Exception):
    """What went wrong, and the way out."""

    exit_status = 1

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(f"{cause}\n{way_out}" if way_out else cause)
        self.cause = cause
        self.way_out = way_out


class BuildError(EnvbuildError):
    """A build step, a check or a comparison failed."""

    exit_status = 1


class InputError(EnvbuildError):
    """The matrix, the lock or the command line is wrong."""

    exit_status = 2


class HostError(EnvbuildError):
    """This machine, its engine or its network is in the way."""

    exit_status = 3


def as_envbuild_error(error: EnvbuildError | OSError) -> EnvbuildError:
    if isinstance(error, EnvbuildError):
        return error
    where = f"{error.filename}: " if error.filename else ""
    way_out = "Check the path and its permissions."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        way_out = (
            "Free some disk (`envbuild clean`), or set ENVBUILD_CACHE to a larger one, and run it again."
        )
    return HostError(f"{where}{error.strerror or error}", way_out)


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class Problem:
    place: Place
    cause: str
    way_out: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}\n    {self.way_out}"


class MatrixError(InputError):
    """All the problems of a matrix, together."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        count = len(self.problems)
        heading = f"{count} problems\n" if count > 1 else ""
        super().__init__(heading + "\n".join(map(str, self.problems)))


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelt name: the nearest real one, else a few of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"Did you mean '{close[0]}'?"
    if not names:
        return "There are none to choose from."
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
