"""Collect the statements of all of a repository's instructions, the most trusted first."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.features.revive.guess.instructions.dockerfile import read_dockerfile
from envbuild.features.revive.guess.instructions.model import Kind, Statement
from envbuild.features.revive.guess.instructions.readme import read_readme
from envbuild.features.revive.guess.instructions.shell import read_shell
from envbuild.features.revive.guess.survey import Survey, text_or_empty
from envbuild.features.revive.tables import distribution_of, tables
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.notebook import read_notebook
from envbuild.sources.pypi.spec import logical_lines


def gather(root: Path, found: Survey, code: Codebase) -> list[Statement]:
    return list(_statements(root, found, code))


def _statements(root: Path, found: Survey, code: Codebase) -> Iterator[Statement]:
    for name in found.python_files:
        if version := re.search(r"(?<![\d.])[23]\.\d+", text_or_empty(root / name)):
            yield Statement(Kind.PYTHON, f"=={version[0]}.*", name)
    for name in found.apt_files:
        for line in logical_lines(text_or_empty(root / name), name):
            yield from read_shell(f"apt-get install {line}", str(line.place))
    for name in found.dockerfiles[:1]:
        yield from read_dockerfile(text_or_empty(root / name), name)
    for name in found.scripts:
        for line in logical_lines(text_or_empty(root / name), name):
            yield from read_shell(line, str(line.place))
    titles: dict[str, str] = {}
    for use in code.third_party:
        if use.is_import:
            package = distribution_of(use.name) or canonicalize_name(use.top)
            others = (old for old, new in tables().pypi_names.items() if new == package)
            titles |= dict.fromkeys((package, use.top.lower(), *others), package)
    for name in found.readmes:
        yield from read_readme(text_or_empty(root / name), name, titles)
    for name in (name for name in code.files if name.endswith(".ipynb")):
        notebook = read_notebook(root / name)
        if notebook.is_python_2 and all(one.endswith(".ipynb") for one in code.files):
            yield Statement(Kind.PYTHON, "==2.7.*", name)
        for cell, command in notebook.commands:
            # A notebook installs what its hosted runtime lacks, so its apt lines are left out with the rest.
            statements = read_shell(command, f"{name}, cell {cell}")
            yield from (one for one in statements if one.kind is Kind.PIP)
