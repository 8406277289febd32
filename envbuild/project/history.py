"""Find when a project was last really worked on, and which pins bots have changed since."""

import datetime
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envbuild.errors import InputError
from envbuild.sources.pypi.spec import PipRequirement, parse_pip, uncommented

_BOT = re.compile(
    r"(?i)\[bot\]|\bbot\b|-bot|dependabot|renovate|snyk|pyup|greenkeeper|pre-commit.ci|github.actions"
)
_BUMP = re.compile(
    r"(?i)(\w+(\(.*\))?: )?(\[\w+\] )?(bump|update|upgrade) \S+ (requirement )?from \S+ to \S+|\[snyk\]"
)
_CODE = ("py", "ipynb", "pyx", "c", "cc", "cpp", "cu", "h")
# A copy or a checkout gives every file the time at which it was made.
_FRESH = datetime.timedelta(days=30)


@dataclass(frozen=True)
class Dating:
    day: datetime.date
    why: str


@dataclass(frozen=True)
class _Commit:
    id: str
    day: datetime.date
    is_automatic: bool
    patch: str


def last_worked_on(root: Path, dependency_files: Sequence[str]) -> Dating | None:
    """Return the day of the last commit in which a person changed the code or its dependencies."""
    paths = [*(f"*.{ending}" for ending in _CODE), *(f":(literal){name}" for name in dependency_files)]
    commits = [one for one in _log(root, paths) if not one.is_automatic]
    if not (last := max(commits, key=lambda one: one.day, default=None)):
        return None
    why = f"Commit {last.id} is the last in which a person changed the code or its dependencies."
    if _git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
        why += " This clone is shallow, so the real day may be earlier: `git fetch --unshallow` tells."
    return Dating(last.day, why)


def last_saved(root: Path, names: Sequence[str]) -> Dating | None:
    """Return the day of the newest file, unless it looks freshly copied. An archive keeps files' times."""
    if not names:
        return None
    seconds, name = max(((root / name).stat().st_mtime, name) for name in names)
    day = _day(int(seconds))
    # Some archives give every file a fixed time, such as 1980 or 2000.
    if day.year < 2008 or day > datetime.date.today() - _FRESH:
        return None
    return Dating(day, f"There is no git history. The newest file, {name}, was saved on that day.")


def pins_before_bots(root: Path, name: str, day: datetime.date) -> dict[str, tuple[PipRequirement, str]]:
    """Return each requirement that a bot changed in a file after `day`, as it was, with the bot's commit."""
    found = {}
    for commit in sorted(
        _log(root, [f":(literal){name}"], "--patch", "--unified=0"), key=lambda one: one.day
    ):
        for text in re.findall(r"(?m)^-(?!-)[ -]*(.*)", commit.patch) if commit.is_automatic else ():
            with suppress(InputError):
                line = parse_pip(uncommented(text).removesuffix("\\"))
                if commit.day >= day and not line.is_direct and line.name not in found:
                    found[line.name] = line, commit.id
    return found


def tracked_files(root: Path) -> list[str]:
    return _git(root, "ls-files", "-z").split("\0")[:-1]


def _log(root: Path, paths: Sequence[str], *options: str) -> Iterator[_Commit]:
    """Yield the commits that change some paths, the oldest first."""
    fixed = (
        "--reverse",
        "--no-merges",
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
    )
    text = _git(root, "log", *fixed, "--format=%x00%h %at %ct%n%an <%ae>%n%s", *options, "--", *paths)
    for record in text.split("\0")[1:]:
        if found := re.match(r"(\w+) (\d+) (\d+)\n(.*)\n(.*)", record):
            # A rebase moves the commit's time, and not the author's.
            day = _day(min(int(found[2]), int(found[3])))
            yield _Commit(
                found[1], day, bool(_BOT.search(found[4]) or _BUMP.match(found[5])), record[found.end() :]
            )


def _day(seconds: int) -> datetime.date:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date()


def _git(root: Path, *arguments: str) -> str:
    """Return git's output, which is empty if there is no git or no repository."""
    variables = {name: value for name, value in os.environ.items() if name != "GIT_DIR"}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments], cwd=root, env=variables, capture_output=True
        )
    except OSError:
        return ""
    return done.stdout.decode(errors="replace")
