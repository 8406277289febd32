"""Write a first matrix for a project, as `envbuild init` does."""

import json
import re
from pathlib import Path

from envbuild import atomic
from envbuild.errors import InputError, Place, Problem
from envbuild.matrix.load import image_name_for
from envbuild.matrix.tools import toolchain
from envbuild.parsing.text import located
from envbuild.project import python_version
from envbuild.project.conda_file import CondaFile, read_conda_file
from envbuild.project.requirements_file import read_requirements
from envbuild.project.survey import Survey, is_auxiliary, survey
from envbuild.project.system_needs import system_needs
from envbuild.sources.connections import open_user_connections
from envbuild.sources.pypi.listing import IndexPages
from envbuild.templates import fill


def write_first_matrix(path: Path, *, offline: bool) -> list[str]:
    """Write a matrix for the folder that `path` is in, and return the files that it is based on."""
    if path.exists():
        raise InputError(f"{path} is there already", "Edit it, or name another file with -m.")
    with open_user_connections(offline=offline) as connections:
        text, used = propose(path, IndexPages(connections.http, connections.mirrors))
    atomic.write_text(path, text)
    return used


def propose(path: Path, pages: IndexPages) -> tuple[str, list[str]]:
    """Return the text of a matrix to write at `path`, and the files that it is based on."""
    found = survey(path.parent)
    conda_file, requirements = _choose_files(found)
    if not (conda_file or requirements or found.is_project):
        return fill("init.yaml.j2", name=image_name_for(path)) + "\n", []
    # Planning the written matrix reports these, each with its line.
    problems: list[Problem] = []
    place = Place(str(path), 1)
    conda = read_conda_file(located(conda_file, place), problems) if conda_file else CondaFile()
    pip = read_requirements(located(requirements, place), problems) if requirements else conda.pip
    version = None
    if not any(line.name == toolchain().interpreter and line.bounds for line, _ in conda.packages):
        lines = [requirement.line for requirement in (*pip.requirements, *pip.constraints)]
        version = found.python or python_version.choose(pages, lines, found.last_commit)
    installs_itself = not (conda_file or requirements)
    others = [
        name for name in (*found.conda_files, *found.requirements) if name not in (conda_file, requirements)
    ]
    apt, optional_libraries = system_needs(
        {requirement.line.name for requirement in (*pip.requirements, *conda.pip.requirements)}
    )
    text = fill(
        "init-repository.yaml.j2",
        name=image_name_for(path),
        day=found.last_commit,
        python=version,
        conda_file=conda_file and _scalar(conda_file),
        requirements=requirements and _scalar(requirements),
        installs_itself=installs_itself,
        has_pip=bool(pip.requirements or conda.pip.requirements) or installs_itself,
        others=others,
        apt=apt,
        optional_libraries=optional_libraries,
    )
    return text + "\n", [name for name in (conda_file, requirements, "." * installs_itself) if name]


def _choose_files(found: Survey) -> tuple[str | None, str | None]:
    """Return the project's main conda file and main requirements file.

    A project may have both, and then its README usually says to install one after the other.
    """
    conda_file = next((name for name in found.conda_files if not is_auxiliary(name)), None)
    requirements = next((name for name in found.requirements if not is_auxiliary(name)), None)
    if not (conda_file or requirements or found.is_project):
        conda_file, requirements = (
            next(iter(names), None) for names in (found.conda_files, found.requirements)
        )
    return conda_file, requirements


def _scalar(text: str) -> str:
    """Return text as a YAML scalar, quoted if necessary."""
    return text if re.fullmatch(r"\w[\w./-]*", text) else json.dumps(text, ensure_ascii=False)
