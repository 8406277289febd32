"""Find a repository's dependency files, and the day on which it was last worked on."""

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
_SIDE_USE = re.compile(r"dev|test|doc|lint|ci\b|optional|extra|win|mac|osx|build", re.IGNORECASE)


@dataclass(frozen=True)
class Survey:
    conda_files: list[str]
    requirements: list[str]
    """In each list, the likeliest comes first."""
    is_project: bool
    python: str | None
    """What .python-version or runtime.txt asks for."""
    last_commit: datetime.date | None


def survey(root: Path) -> Survey:
    names = sorted(_candidates(root), key=_unlikeliness)
    conda_files = [name for name in names if name.endswith((".yml", ".yaml")) and _is_conda_file(root / name)]
    requirements = [
        name for name in names if _REQUIREMENTS.fullmatch(name) or _REQUIREMENTS.fullmatch(Path(name).name)
    ]
    is_project = (root / "setup.py").is_file() or bool(
        re.search(r"(?m)^\[(project|tool\.poetry)\]", _text(root / "pyproject.toml"))
    )
    python = re.search(r"\b3\.\d+", _text(root / ".python-version") + _text(root / "runtime.txt"))
    return Survey(conda_files, requirements, is_project, python[0] if python else None, _last_commit(root))


def is_for_side_use(name: str) -> bool:
    return bool(_SIDE_USE.search(Path(name).stem))


def _candidates(root: Path) -> Iterator[str]:
    for folder in _FOLDERS:
        for path in (root / folder).glob("*") if (root / folder).is_dir() else ():
            if path.is_file() and not path.name.startswith("."):
                yield path.relative_to(root).as_posix()


def _unlikeliness(name: str) -> tuple[bool, int, bool, int, str]:
    usual = Path(name).stem in ("requirements", "environment", "base", "main")
    return is_for_side_use(name), name.count("/"), not usual, len(name), name


def _is_conda_file(path: Path) -> bool:
    text = _text(path)
    # A Helm chart and a Dart package have dependencies too.
    is_other = re.search(r"(?m)^(apiVersion|environments?):", text)
    return bool(re.search(r"(?m)^[\"']?dependencies[\"']? *:", text)) and not is_other


def _text(path: Path) -> str:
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
