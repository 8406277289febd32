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
from envbuild.sources.pypi.project import (
    BUILD_FILES,
    LocalProject,
    ProjectMetadata,
    is_metadata_file,
    read_project,
    unknown_extra,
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
    extras = set(map(canonicalize_name, line.extras))
    project = read_metadata(folder, metadata_files(folder), extras, is_built=True)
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


def read_metadata(
    folder: Path, files: Mapping[str, Path], extras: Collection[str], *, is_built: bool
) -> ProjectMetadata:
    """Read a project's metadata from its files, for which `extras` are wanted.

    Raise MatrixError for what no installer accepts, and warn of what an old one might. If the project
    `is_built`, the build fails on any requirement that is missed here.
    """
    texts = {name: quote_logins(read_text(path)) for name, path in files.items()}
    toml, cfg, script = (
        Source(folder / name, texts.get(name, "")) for name in ("pyproject.toml", "setup.cfg", "setup.py")
    )
    tables = parse_pyproject(toml.text, toml.start.file)
    table = tables.get("project", {})
    errors = [*_invalid(table.get("dependencies", ()), toml), *_in_pyproject(tables, toml)]
    warnings: list[Problem] = []
    for extra, listed in table.get("optional-dependencies", {}).items():
        if canonicalize_name(extra) in extras:
            errors += _invalid(listed, toml)
        else:
            warnings += _invalid(listed, toml)
    is_static = "project" in tables and "dependencies" not in table.get("dynamic", ())
    is_static |= "dependencies" in tables.get("tool", {}).get("poetry", {})
    in_setup = [*_in_setup_cfg(cfg), *_in_setup_py(script)]
    if is_built or is_static:
        warnings += in_setup
    else:
        errors += in_setup
    if errors:
        raise MatrixError(errors)
    for problem in warnings:
        warn("project-mistake", str(problem))
    return read_project(texts)


def _invalid(values: Iterable[str], source: Source) -> Iterator[Problem]:
    """Yield a problem for each line of the values that is not a requirement."""
    for line in (line for value in values for line in logical_lines(value, source.start.file)):
        try:
            if not line.startswith(("file:", "-r")):
                # Older projects write `>=1.5.*`, which is still read.
                Requirement(line.partition(" --")[0].replace(".*", ""))
        except InvalidRequirement:
            cause = f"{shorten(redact(line))!r} is not a pip requirement"
            yield Problem(source.place_of(line), cause, "Write it like numpy>=1.20.")


def _in_pyproject(tables: Mapping[str, Any], source: Source) -> Iterator[Problem]:
    """Yield a problem for a bad `requires-python`, and for each of Poetry's dependencies that it refuses."""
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


def _in_setup_cfg(source: Source) -> Iterator[Problem]:
    cfg = configparser.RawConfigParser(strict=False)
    try:
        cfg.read_string(source.text)
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        way_out = "Write 'key = value' lines under a [section], and indent the lines that continue a value."
        raise source.error(Place(source.start.file, line), "this line cannot be read", way_out) from error
    if not re.fullmatch(r"[\w.-]*", name := cfg.get("metadata", "name", fallback="")):
        way_out = "Write it without quotes, and put a comment on a line of its own."
        yield Problem(source.place_of(name), f"{name!r} is not a project's name", way_out)
    extras = cfg["options.extras_require"].values() if "options.extras_require" in cfg else ()
    yield from _invalid([cfg.get("options", "install_requires", fallback=""), *extras], source)


def _in_setup_py(source: Source) -> Iterator[Problem]:
    try:
        parse_script(source.text)
    except SyntaxError as error:
        place = Place(source.start.file, error.lineno or 1)
        yield Problem(place, "this is not valid Python, so the file's requirements are not read", _LIST_THEM)
    listed = SetupPy(source.text).value("install_requires")
    if isinstance(listed, dict):
        cause = "'install_requires' is not a list, so it is not read"
        yield Problem(source.place_of("install_requires"), cause, _LIST_THEM)
    values = listed if isinstance(listed, list) else [listed]
    yield from _invalid((one for one in values if isinstance(one, str)), source)
