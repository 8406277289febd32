"""Stop unless the user has allowed what a matrix asks for."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from envbuild.base.progress import say
from envbuild.errors import InputError
from envbuild.workspace.trust import record
from envbuild.workspace.trust.access import Access

VARIABLE = "ENVBUILD_TRUST"


class Untrusted(InputError):
    """The user has not allowed what a matrix asks of this machine."""

    may_be_allowed = False


def trusts_everything() -> bool:
    return os.environ.get(VARIABLE, "").lower() in ("1", "true", "yes")


def not_yet_allowed(matrix: record.Subject, asked: Iterable[Access]) -> list[Access]:
    if trusts_everything():
        return []
    wanted = dict.fromkeys(asked)
    allowed = record.allowed(matrix) if wanted else set()
    return [one for one in wanted if one.text not in allowed]


def as_lines(asked: Iterable[Access]) -> str:
    return "".join(f"\n    {one}" for one in asked)


def require(
    matrix: record.Subject, asked: Iterable[Access], command: str | None, *, may_ask: bool = True
) -> None:
    """Raise Untrusted unless all is allowed. On a terminal, ask first. `command` is what would allow it."""
    missing = not_yet_allowed(matrix, asked)
    if not missing:
        return
    subject = matrix if isinstance(matrix, str) or matrix.exists() else "this folder"
    asks = "now also asks" if record.allowed(matrix) else "asks"
    heading = f"{subject} {asks} to:{as_lines(missing)}"
    remedy = f"run `{command}`" if command else "run this command on a terminal"
    way_out = f"If you trust it, {remedy}, or set {VARIABLE}=1."
    on_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    if not may_ask or not on_terminal:
        raise Untrusted(heading, way_out)
    say(heading)
    print("Allow this, now and from now on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Untrusted(f"{subject} is not trusted, so nothing was done", way_out)
    record.allow(matrix, (one.text for one in missing))


def require_late(matrix: record.Subject, asked: Iterable[Access]) -> None:
    """Raise Untrusted for an address that came to light only while locking, as in a package's metadata."""
    if missing := not_yet_allowed(matrix, asked):
        raise Untrusted(
            f"a package that {matrix} needs asks to:{as_lines(missing)}",
            f"If you trust it, list that address under 'pip' and run `envbuild trust`, or set {VARIABLE}=1.",
        )


def inside(folder: Path, name: str) -> Path:
    """Return the path of an output that envbuild named. Raise Untrusted if a link takes it elsewhere."""
    path = folder / name
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(os.path.realpath(folder)) and not trusts_everything():
        raise Untrusted(
            f"{path} would be written through a link, to {str(real)!r}",
            f"Remove the link, name the real place with -o, or set {VARIABLE}=1.",
        )
    return path
