"""Find when a project was last really worked on, and which pins bots have changed since."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envbuild.base.git import Git, GitFailed, GitMissing
from envbuild.errors import InputError
from envbuild.sources.pypi.spec import PipRequirement, parse_pip, uncommented

_BOT = re.compile(
    r"(?i)\[bot\]|\bbot\b|-bot|dependabot|renovate|snyk|pyup|greenkeeper|pre-commit.ci|github.actions"
)
_BUMP = re.compile(
    r"(?i)(\w+(\(.*\))?: )?(\[\w+\] )?(bump|update|upgrade) \S+ (requirement )?from \S+ to \S+|\[snyk\]"
)
_CODE = ("py", "ipynb", "pyx", "c", "cc", "cpp", "cu", "h")
# After such a pause, a few changed lines fix a link or a typo, and do not show what the code ran on.
_PAUSE = datetime.timedelta(days=180)
_TOUCH_UP_LINES = 20
# About one line in fifty may change, so that in a small project every change counts.
_BYTES_FOR_A_LINE = 2000
# A copy or a checkout gives every file the time at which it was made.
_FRESH = datetime.timedelta(days=30)


@dataclass(frozen=True)
class Dating:
    day: datetime.date
    why: str

    @property
    def is_recent(self) -> bool:
        """Whether the project is still being worked on, and so wants today's packages."""
        return datetime.date.today() - self.day < _PAUSE


@dataclass(frozen=True)
class _Commit:
    id: str
    day: datetime.date
    is_automatic: bool
    patch: str


def last_worked_on(root: Path, dependency_files: Sequence[str], code_bytes: int) -> Dating | None:
    """Return the day of the last commit in which a person changed the code or its dependencies."""
    paths = [*(f"*.{ending}" for ending in _CODE), *(f":(literal){name}" for name in dependency_files)]
    commits = [one for one in _log(root, paths) if not one.is_automatic]
    if not commits:
        return None
    bursts: list[list[_Commit]] = []
    for commit in sorted(commits, key=lambda one: one.day):
        if not bursts or commit.day - bursts[-1][-1].day >= _PAUSE:
            bursts.append([])
        bursts[-1].append(commit)
    count, most = len(bursts), min(_TOUCH_UP_LINES, code_bytes // _BYTES_FOR_A_LINE)
    while len(bursts) > 1 and _is_touch_up(root, bursts[-1], paths, dependency_files, most):
        bursts.pop()
    last = bursts[-1][-1]
    why = f"Commit {last.id} is the last in which a person changed the code or its dependencies"
    why += ", but for a few lines much later." if len(bursts) < count else "."
    if _git(root, "rev-parse", "--is-shallow-repository").strip() == "true":
        why += " This clone is shallow, so the real day may be earlier: `git fetch --unshallow` tells."
    return Dating(last.day, why)


def _is_touch_up(
    root: Path, commits: Sequence[_Commit], paths: Sequence[str], dependency_files: Sequence[str], most: int
) -> bool:
    """Return whether some commits add or replace at most a number of lines, and change no dependency."""
    ids = [commit.id for commit in commits[: most + 1]]
    text = _git(
        root, "show", "--numstat", "--format=", "--relative", "--no-show-signature", *ids, "--", *paths
    )
    rows = re.findall(r"(?m)^(\d+)\t(\d+)\t(.*)$", text)
    lines = sum(max(int(added), int(removed)) for added, removed, _ in rows)
    return 0 < lines <= most and all(name not in dependency_files for *_, name in rows)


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
    commits = _log(root, [f":(literal){name}"], "--patch", "--unified=0")
    by_bots = (one for one in commits if one.is_automatic and one.day >= day)
    for commit in sorted(by_bots, key=lambda one: one.day):
        for text in re.findall(r"(?m)^-(?!-)[ -]*(.*)", commit.patch):
            with suppress(InputError):
                line = parse_pip(uncommented(text).removesuffix("\\"))
                if not line.is_direct and line.name not in found:
                    found[line.name] = line, commit.id
    return found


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
    try:
        return Git(root, user_settings=True).output(*arguments).decode(errors="replace")
    except (GitMissing, GitFailed):
        return ""
