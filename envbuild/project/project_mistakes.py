"""Report the mistakes in a local project's files that would otherwise leave requirements out in silence."""

import configparser
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from envbuild.base.progress import say
from envbuild.errors import MatrixError, Place, Problem
from envbuild.net.urls import redact
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.pyproject import line_of, parse_pyproject
from envbuild.sources.pypi.python_syntax import parse_script
from envbuild.sources.pypi.setup_py import SetupPy
from envbuild.sources.pypi.spec import logical_lines

_LIST_THEM = "List what the project needs under 'pip' in the matrix."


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
        (errors if canonicalize_name(extra) in extras else warnings).extend(_invalid(texts, *toml))
    is_static = "project" in tables and "dependencies" not in table.get("dynamic", ())
    is_static |= "dependencies" in tables.get("tool", {}).get("poetry", {})
    (warnings if is_built or is_static else errors).extend((*_in_setup_cfg(*cfg), *_in_setup_py(*script)))
    if errors:
        raise MatrixError(errors)
    for problem in warnings:
        say(f"warning: {problem}")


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
            cause = f"{redact(line)[:200]!r} is not a pip requirement"
            yield Problem(_place_of(line, text, file), cause, "Write it like numpy>=1.20.")


def _in_pyproject(tables: Mapping[str, Any], text: str, file: str) -> Iterator[Problem]:
    """Yield a problem for a bad `requires-python`, and for each of Poetry's dependencies that it refuses."""
    try:
        SpecifierSet(tables.get("project", {}).get("requires-python", "").replace(".*", ""))
    except InvalidSpecifier:
        place = Place(file, line_of(("project", "requires-python"), text))
        yield Problem(place, "'requires-python' is not a range of versions", 'Write it like ">=3.9".')
    for name, wanted in tables.get("tool", {}).get("poetry", {}).get("dependencies", {}).items():
        try:
            for detail in poetry.alternatives(wanted):
                Requirement(poetry.requirement(name, detail))
        except ValueError:
            place = Place(file, line_of(("poetry", "dependencies", name), text))
            way_out = 'Write it like "^1.2", or like {version = "^1.2", python = "<3.9"}.'
            yield Problem(place, f"the dependency {name[:200]!r} cannot be read", way_out)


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
