"""Find a project's dependency files and the date of its last commit."""

import datetime
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from envbuild.errors import InputError
from envbuild.parsing.text import read_text

_FOLDERS = ("", "requirements", "env", "envs", "environment", "environments", "conda", "docker", "binder")
_REQUIREMENTS = re.compile(r"(.*[-_.])?req(uirement|s)[\w.-]*\.txt|requirements/[\w.-]+\.txt", re.IGNORECASE)
_AUXILIARY = re.compile(r"dev|test|doc|lint|ci\b|optional|extra|win|mac|osx|build", re.IGNORECASE)


@dataclass(frozen=True)
class Survey:
    """What was found in a project's folder. Each list of files has the likeliest main file first."""

    conda_files: list[str]
    requirements: list[str]
    is_project: bool
    """Whether the folder is an installable Python project."""
    python: str | None
    """The version that .python-version or runtime.txt asks for."""
    last_commit: datetime.date | None


def survey(root: Path) -> Survey:
    names = sorted(_candidates(root), key=_rank)
    conda_files = [name for name in names if name.endswith((".yml", ".yaml")) and _is_conda_file(root / name)]
    requirements = [
        name for name in names if _REQUIREMENTS.fullmatch(name) or _REQUIREMENTS.fullmatch(Path(name).name)
    ]
    is_project = (root / "setup.py").is_file() or bool(
        re.search(r"(?m)^\[(project|tool\.poetry)\]", _text_or_empty(root / "pyproject.toml"))
    )
    python = re.search(
        r"\b3\.\d+", _text_or_empty(root / ".python-version") + _text_or_empty(root / "runtime.txt")
    )
    return Survey(conda_files, requirements, is_project, python[0] if python else None, _last_commit(root))


def is_auxiliary(name: str) -> bool:
    """Return whether a file's name suggests a secondary purpose, such as tests, docs or another OS."""
    return bool(_AUXILIARY.search(Path(name).stem))


def _candidates(root: Path) -> Iterator[str]:
    for folder in _FOLDERS:
        for path in (root / folder).glob("*") if (root / folder).is_dir() else ():
            if path.is_file() and not path.name.startswith("."):
                yield path.relative_to(root).as_posix()


def _rank(name: str) -> tuple[bool, int, bool, int, str]:
    """Return a sort key that puts the likeliest main dependency file first."""
    usual = Path(name).stem in ("requirements", "environment", "base", "main")
    return is_auxiliary(name), name.count("/"), not usual, len(name), name


def _is_conda_file(path: Path) -> bool:
    text = _text_or_empty(path)
    # A Helm chart and a Dart package have dependencies too.
    is_other = re.search(r"(?m)^(apiVersion|environments?):", text)
    return bool(re.search(r"(?m)^[\"']?dependencies[\"']? *:", text)) and not is_other


def _text_or_empty(path: Path) -> str:
    with suppress(InputError):
        return read_text(path)
    return ""


def _last_commit(root: Path) -> datetime.date | None:
    with suppress(OSError, ValueError):
        done = subprocess.run(
            ["git", "log", "-1", "--no-show-signature", "--format=%ct", "--", "."],
            cwd=root,
            env={name: value for name, value in os.environ.items() if name != "GIT_DIR"},
            capture_output=True,
        )
        return datetime.datetime.fromtimestamp(int(done.stdout), datetime.timezone.utc).date()
    return None
