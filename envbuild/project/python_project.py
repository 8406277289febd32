"""Read a Python project that is installed from a local folder, as with `-e .`.

A mistake in its files is reported, since it would otherwise leave requirements out in silence.
"""

import configparser
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envbuild.base.diagnostics import warn
from envbuild.base.logins import quote_logins
from envbuild.base.logs import shorten
from envbuild.base.parsing.text import read_text
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.net.urls import redact
from envbuild.project.lock_files.source import Source
from envbuild.project.pyproject_shape import parse_pyproject
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.extras import unknown_extra
from envbuild.sources.pypi.project import (
    BUILD_FILES,
    LocalProject,
    ProjectMetadata,
    is_metadata_file,
    read_project,
)
from envbuild.sources.pypi.python_syntax import parse_script
from envbuild.sources.pypi.setup_py import SetupPy
from envbuild.sources.pypi.spec import PipRequirement, logical_lines

_EXTRA = re.compile(r"extra == \"([^\"]+)\"")
_LIST_THEM = "List what the project needs under 'pip' in the matrix."


@dataclass(frozen=True)
class ProjectFolder:
    """What installing a local folder amounts to."""

    name: str
    package: LocalProject | None
    """The package to build, or None if the project is only a list of requirements."""
    requires: list[str]
    """Its requirements, with those of the extras that were asked for. Paths are relative to its folder."""
    python: str
    """The Pythons that it supports, as a PEP 440 specifier."""
    metadata: ProjectMetadata

    def unknown_extras(self, line: PipRequirement, place: Place) -> Iterator[Problem]:
        """Yield a problem for each of the line's extras that the project is not known to have."""
        metadata = self.metadata
        for extra in sorted({*map(canonicalize_name, line.extras)} - metadata.extras):
            problem = unknown_extra(
                self.name, extra, place, metadata.extras, is_certain=metadata.has_all_extras
            )
            if extra in metadata.groups:
                file = PurePosixPath(line.path, "pyproject.toml")
                way_out = f"It is a dependency group: list '{file}[{extra}]' under 'requirements'."
                problem = Problem(place, f"{self.name} has no extra '{extra}'", way_out)
            yield problem


def local_project(line: PipRequirement, folder: Path) -> ProjectFolder:
    """Read the project in a folder, with the extras that `line` asks for."""
    if not any((folder / name).is_file() for name in BUILD_FILES):
        raise InputError(
            f"{folder} is not a Python project: it has no setup.py or pyproject.toml",
            f"To copy it into the image, list it under 'files' and write 'skip: [{line.display_name}]'.",
        )
    files = {name: quote_logins(read_text(path)) for name, path in metadata_files(folder).items()}
    extras = set(map(canonicalize_name, line.extras))
    check_project_files(folder, files, extras, is_built=True)
    project = read_project(files)
    name = project.name or line.name or "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()))
    package = LocalProject(
        name or "project", folder, line.editable, project.build_requires, project.version_from_git
    )
    requires = []
    for text in with_project_extras(project.requires, name, extras):
        is_editable = "@" in text and canonicalize_name(Requirement(text).name) in project.editable
        requires.append(f"-e {text}" if is_editable else text)
    return ProjectFolder(
        package.name, package if project.is_package else None, requires, project.requires_python, project
    )


def metadata_files(folder: Path) -> dict[str, Path]:
    """Return the files that a project's metadata is read from, by their paths under its folder."""
    paths = itertools.chain(folder.glob("*"), folder.glob("req*/*"))
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in named.items() if is_metadata_file(name) and path.is_file()}


def with_project_extras(requires: Sequence[str], own_name: str, extras: Iterable[str]) -> list[str]:
    """Return the requirements that apply with the extras, without their markers for extras."""
    positions: dict[str, list[int]] = defaultdict(list)
    for position, text in enumerate(requires):
        extra = _EXTRA.search(text)
        positions[canonicalize_name(extra[1]) if extra else ""].append(position)
    found, pending = {}, ["", *extras]
    while pending:
        for position in positions.pop(pending.pop(), ()):
            requirement = Requirement(re.sub(rf"( and|;) {_EXTRA.pattern}$", "", requires[position]).strip())
            if canonicalize_name(requirement.name) == own_name:  # One extra may be made of others.
                pending += map(canonicalize_name, requirement.extras)
            else:
                found[position] = str(requirement)
    return [found[position] for position in sorted(found)]


def check_project_files(
    folder: Path, files: Mapping[str, str], extras: Collection[str], *, is_built: bool
) -> None:
    """Raise MatrixError for what no installer accepts, and warn of what an old one might.

    `files` holds the text of the project's metadata files, by name, and `extras` are those that are wanted.
    If the project `is_built`, the build fails on any requirement that is missed here.
    """
    toml, cfg, script = (
        (files.get(name, ""), str(folder / name)) for name in ("pyproject.toml", "setup.cfg", "setup.py")
    )
    tables = parse_pyproject(*toml)
    table = tables.get("project", {})
    errors = [*_invalid(table.get("dependencies", ()), *toml), *_in_pyproject(tables, *toml)]
    warnings: list[Problem] = []
    for extra, texts in table.get("optional-dependencies", {}).items():
        if canonicalize_name(extra) in extras:
            errors += _invalid(texts, *toml)
        else:
            warnings += _invalid(texts, *toml)
    is_static = "project" in tables and "dependencies" not in table.get("dynamic", ())
    is_static |= "dependencies" in tables.get("tool", {}).get("poetry", {})
    in_setup = [*_in_setup_cfg(*cfg), *_in_setup_py(*script)]
    if is_built or is_static:
        warnings += in_setup
    else:
        errors += in_setup
    if errors:
        raise MatrixError(errors)
    for problem in warnings:
        warn("project-mistake", str(problem))


def _place_of(written: str, text: str, file: str) -> Place:
    return Place(file, text.partition(written)[0].count("\n") + 1 if written in text else 1)


def _invalid(values: Iterable[str], text: str, file: str) -> Iterator[Problem]:
    """Yield a problem for each line of the values that is not a requirement."""
    for line in (line for value in values for line in logical_lines(value, file)):
        try:
            if not line.startswith(("file:", "-r")):
                # Older projects write `>=1.5.*`, which is still read.
                Requirement(line.partition(" --")[0].replace(".*", ""))
        except InvalidRequirement:
            cause = f"{shorten(redact(line))!r} is not a pip requirement"
            yield Problem(_place_of(line, text, file), cause, "Write it like numpy>=1.20.")


def _in_pyproject(tables: Mapping[str, Any], text: str, file: str) -> Iterator[Problem]:
    """Yield a problem for a bad `requires-python`, and for each of Poetry's dependencies that it refuses."""
    source = Source(Path(file), text)
    try:
        SpecifierSet(tables.get("project", {}).get("requires-python", "").replace(".*", ""))
    except InvalidSpecifier:
        place = source.place("project", "requires-python")
        yield Problem(place, "'requires-python' is not a range of versions", 'Write it like ">=3.9".')
    for name, wanted in tables.get("tool", {}).get("poetry", {}).get("dependencies", {}).items():
        try:
            for detail in poetry.alternatives(wanted):
                Requirement(poetry.requirement(name, detail))
        except ValueError:
            place = source.place("poetry", "dependencies", name)
            way_out = 'Write it like "^1.2", or like {version = "^1.2", python = "<3.9"}.'
            yield Problem(place, f"the dependency {shorten(name)!r} cannot be read", way_out)


def _in_setup_cfg(text: str, file: str) -> Iterator[Problem]:
    cfg = configparser.RawConfigParser(strict=False)
    try:
        cfg.read_string(text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        way_out = "Write 'key = value' lines under a [section], and indent the lines that continue a value."
        raise MatrixError([Problem(Place(file, line), "this line cannot be read", way_out)]) from error
    if not re.fullmatch(r"[\w.-]*", name := cfg.get("metadata", "name", fallback="")):
        way_out = "Write it without quotes, and put a comment on a line of its own."
        yield Problem(_place_of(name, text, file), f"{name!r} is not a project's name", way_out)
    extras = cfg["options.extras_require"].values() if "options.extras_require" in cfg else ()
    yield from _invalid([cfg.get("options", "install_requires", fallback=""), *extras], text, file)


def _in_setup_py(text: str, file: str) -> Iterator[Problem]:
    try:
        parse_script(text)
    except SyntaxError as error:
        place = Place(file, error.lineno or 1)
        yield Problem(place, "this is not valid Python, so the file's requirements are not read", _LIST_THEM)
    listed = SetupPy(text).value("install_requires")
    if isinstance(listed, dict):
        cause = "'install_requires' is not a list, so it is not read"
        yield Problem(_place_of("install_requires", text, file), cause, _LIST_THEM)
    values = listed if isinstance(listed, list) else [listed]
    yield from _invalid((one for one in values if isinstance(one, str)), text, file)
