"""Read a dependency file of any format."""

import re
from pathlib import Path

from envbuild.errors import Problem
from envbuild.parsing.text import Text, file_named
from envbuild.project.conda_file import CondaFile, read_conda_file
from envbuild.project.requirements_file import read_requirements

_FORMATS = {
    "uv.lock": r"(.*[-_.])?uv\.lock",
    "poetry.lock": r"(.*[-_.])?poetry\.lock",
    "Pipfile.lock": r"(.*[-_.])?pipfile\.lock",
    "Pipfile": r"pipfile",
    "pylock.toml": r"pylock(\..+)?\.toml",
    "pixi.lock": r"(.*[-_.])?pixi\.lock",
    "pixi.toml": r"pixi\.toml",
    "conda-lock.yml": r"(.*[-_.])?conda-lock([-_.].*)?\.ya?ml",
}


def lock_format(path: Path) -> str | None:
    """Return the name of the package manager's format that a file's name stands for, if any."""
    return next((name for name, names in _FORMATS.items() if re.fullmatch(names, path.name.lower())), None)


def read_dependency_file(name: Text, problems: list[Problem], *, conda: bool) -> CondaFile:
    """Read a dependency file. `name` is relative to the file in which it is written.

    `conda` says that `conda_file` names it, so that a file of no other format is conda's and not pip's.
    """
    if not conda:
        return CondaFile(pip=read_requirements(name, problems))
    read = read_conda_file(name, problems)
    read.pip.files.append(file_named(name))
    return read
