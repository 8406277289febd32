"""Find the files in which a project says what it needs."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from envbuild.base.parsing.text import read_text
from envbuild.errors import InputError
from envbuild.project.dependency_files import is_lock_or_manifest

_MAX_DEPTH = 4
_REQUIREMENTS = re.compile(
    r"(?i)(.*/)?(([^/]*[-_.])?req(uirement|s)[\w.-]*\.(txt|in|pip)|requirements/[\w.-]+\.txt)"
)
_AUXILIARY = re.compile(
    r"(?i)(?<![a-z])(dev(el|elop|elopment)?|test(s|ing)?|docs?|lint(ing)?|ci|optional|extras?|win(dows|32|64)?|mac(os)?|osx"
    r"|build|examples?|demos?|third_?party|vendor|github|devcontainer)(?![a-z])"
)
# A folder with such a name describes the whole project. Binder takes its own before the top level.
_BINDER = ("binder", ".binder")
_SETUP_FOLDERS = (
    "requirements",
    "env",
    "envs",
    "environment",
    "environments",
    "conda",
    "docker",
    "install",
    "setup",
)
_DOCKERFILE = re.compile(r"(?i)([\w.-]+\.)?(docker|container)file([._-][\w.-]+)?")
_README = re.compile(
    r"(?i)(docs?/)?(readme|install(ation)?|developers|setup|getting[-_]started)(\.(md|rst|txt|markdown))?"
)
_SCRIPT = re.compile(r"(?i)postBuild|(install|setup)([-_](env|deps|requirements|dependencies)\w*)?\.sh")


@dataclass(frozen=True)
class Survey:
    """What was found in a project's folder. Each list has the likeliest main file first."""

    lock_files: list[str]
    """Other package managers' locks and manifests."""
    conda_files: list[str]
    requirements: list[str]
    projects: list[str]
    """The folders that have a setup.py, or a pyproject.toml that describes a project."""
    dockerfiles: list[str]
    readmes: list[str]
    scripts: list[str]
    """Shell scripts that set the environment up."""
    python_files: list[str]
    """Files that name a version of Python: .python-version and runtime.txt."""
    apt_files: list[str]

    @property
    def dependency_files(self) -> list[str]:
        return [*self.lock_files, *self.conda_files, *self.requirements]


def survey(root: Path, files: Iterable[str]) -> Survey:
    """Sort a project's files, which are given by their paths under `root`, into their kinds."""
    names = sorted({name for name in files if name.count("/") < _MAX_DEPTH}, key=_rank)
    general = [name for name in names if is_general(name) and not is_auxiliary(name)]

    def called(pattern: re.Pattern[str] | str, among: list[str]) -> list[str]:
        return [name for name in among if re.fullmatch(pattern, PurePosixPath(name).name)]

    locks = [name for name in names if is_lock_or_manifest(Path(name))]
    # A lock says more than the manifest beside it.
    locks.sort(key=lambda name: (_rank(name)[:3], "lock" not in PurePosixPath(name).name.lower()))
    return Survey(
        lock_files=locks,
        conda_files=[name for name in names if name not in locks and _is_conda_file(root, name)],
        requirements=[
            name for name in names if _REQUIREMENTS.fullmatch(name) and not _is_conda_file(root, name)
        ],
        projects=list(
            dict.fromkeys(str(PurePosixPath(name).parent) for name in names if _is_project(root, name))
        ),
        dockerfiles=sorted(called(_DOCKERFILE, general), key=lambda name: "gpu" in name.lower()),
        readmes=[
            name
            for name in sorted(names, key=lambda one: "readme" not in one.lower())
            if _README.fullmatch(name)
        ],
        scripts=called(_SCRIPT, general),
        python_files=called(r"\.python-version|runtime\.txt", general),
        apt_files=called(r"apt\.txt|Aptfile", general),
    )


def is_auxiliary(name: str) -> bool:
    """Return whether a file's path suggests a secondary purpose, such as tests, docs or another OS."""
    return bool(_AUXILIARY.search(name))


def is_general(name: str) -> bool:
    """Return whether a file is in a place for those that describe the whole project."""
    return "/" not in name or name.partition("/")[0].lower() in (*_BINDER, *_SETUP_FOLDERS)


def text_or_empty(path: Path) -> str:
    with suppress(InputError):
        return read_text(path)
    return ""


def _rank(name: str) -> tuple[bool, bool, int, bool, int, str]:
    """Return a sort key that puts the likeliest main file first."""
    usual = Path(name).stem in ("requirements", "environment", "base", "main") and not name.endswith(".in")
    depth = -1 if name.partition("/")[0] in _BINDER else name.count("/")
    return is_auxiliary(name), not is_general(name), depth, not usual, len(name), name


def _is_conda_file(root: Path, name: str) -> bool:
    if _REQUIREMENTS.fullmatch(name) or re.search(r"(?i)(spec|conda|package)[\w-]*\.txt$", name):
        # What `conda list --export` or `--explicit` prints.
        return bool(re.search(r"(?m)^(@EXPLICIT|[\w.-]+=[\w.]+=\w+)\s*$", text_or_empty(root / name)))
    text = text_or_empty(root / name) if name.endswith((".yml", ".yaml")) else ""
    # A Helm chart and a Dart package have dependencies too.
    is_other = re.search(r"(?m)^(apiVersion|environments?):", text)
    return bool(re.search(r"(?m)^[\"']?dependencies[\"']? *:", text)) and not is_other


def _is_project(root: Path, name: str) -> bool:
    marks = {"setup.py": r"\bsetup\s*\(", "pyproject.toml": r"(?m)^\[(project|tool\.poetry)\]"}
    mark = marks.get(PurePosixPath(name).name)
    return bool(mark and not is_auxiliary(name) and re.search(mark, text_or_empty(root / name)))
