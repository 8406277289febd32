"""Parse a pyproject.toml, and check the types of the parts that envbuild reads."""

from pathlib import Path
from typing import Any

from pydantic import StrictBool

from envbuild.project.lock_files.source import Source, Table


class _BuildSystem(Table):
    requires: list[str] = []
    build_backend: str = ""


class _Project(Table):
    name: str = ""
    version: str = ""
    requires_python: str = ""
    dynamic: list[str] = []
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}


class _Files(Table):
    file: str | list[str] = ""


class _Dynamic(Table):
    dependencies: _Files | None = None
    optional_dependencies: dict[str, _Files] = {}


class _Setuptools(Table):
    dynamic: _Dynamic | None = None


class _PoetryDependency(Table):
    version: str = ""
    markers: str = ""
    python: str = ""
    platform: str = ""
    source: str = ""
    git: str = ""
    rev: str = ""
    tag: str = ""
    branch: str = ""
    url: str = ""
    path: str = ""
    file: str = ""
    subdirectory: str = ""
    optional: StrictBool = False
    develop: StrictBool = False
    extras: list[str] = []


_PoetryDependencies = dict[str, str | _PoetryDependency | list[_PoetryDependency]]


class _PoetryGroup(Table):
    dependencies: _PoetryDependencies = {}


class _Poetry(Table):
    name: str = ""
    version: str = ""
    package_mode: StrictBool = True
    dependencies: _PoetryDependencies = {}
    dev_dependencies: _PoetryDependencies = {}
    group: dict[str, _PoetryGroup] = {}
    extras: dict[str, list[str]] = {}


class _Tools(Table):
    setuptools: _Setuptools | None = None
    poetry: _Poetry | None = None


class _Pyproject(Table):
    build_system: _BuildSystem | None = None
    project: _Project | None = None
    tool: _Tools | None = None


def parse_pyproject(text: str, file: str) -> dict[str, Any]:
    """Return the file's tables, or raise MatrixError. `file` is what messages call it."""
    source = Source(Path(file), text, repair="Correct it. pip cannot install the project as it is, either.")
    tables = source.toml()
    source.shaped(_Pyproject, tables)
    return tables
