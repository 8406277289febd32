"""Read a Pipfile or a Pipfile.lock. Their entries have the same form."""

import re
from typing import Any

from packaging.markers import default_environment
from packaging.utils import canonicalize_name
from pydantic import ConfigDict

from envbuild.base.parsing.text import located
from envbuild.errors import InputError, Place
from envbuild.project.conda_file import CondaFile
from envbuild.project.lock_files.entries import Entries, at, with_braces
from envbuild.project.lock_files.markers import with_extras
from envbuild.project.lock_files.source import Source, Table
from envbuild.project.requirements_file import FIRST_INDEX
from envbuild.sources.pypi import poetry

_SETTINGS = ("_meta", "source", "requires", "pipenv", "scripts", "pipfile", "build-system")


class _Index(Table):
    name: str = ""
    url: str


class _Requires(Table):
    python_version: str = ""
    python_full_version: str = ""


class _Options(Table):
    allow_prereleases: bool = False


class _Pipfile(Table):
    source: list[_Index] = []
    requires: _Requires | None = None
    pipenv: _Options | None = None


class _Meta(Table):
    sources: list[_Index] = []
    requires: _Requires | None = None


class _Package(Table):
    model_config = ConfigDict(extra="allow")

    version: str = "*"
    extras: list[str] = []
    markers: str | None = None
    hashes: list[str] = []
    index: str | None = None
    git: str = ""
    ref: str = ""
    subdirectory: str = ""
    path: str = ""
    file: str = ""
    editable: bool = False


def read(source: Source) -> CondaFile:
    data = source.toml()
    if not data.keys() & {"packages", "dev-packages"}:
        raise source.error(source.start, "the file has no [packages]", "List the packages in that table.")
    settings = source.shaped(_Pipfile, data)
    options = settings.pipenv or _Options()
    entries = _entries(source, settings.source, settings.requires)
    if options.allow_prereleases:
        entries.option("--pre")
    return _with_packages(entries, source, data, settings.source, "packages", "dev-packages")


def read_lock(source: Source) -> CondaFile:
    data = source.json()
    if not isinstance(data, dict) or "default" not in data:
        raise source.error(source.start, "the file has no 'default' packages")
    meta = source.shaped(_Meta, data.get("_meta", {}), "_meta")
    entries = _entries(source, meta.sources, meta.requires)
    return _with_packages(entries, source, data, meta.sources, "default", "develop")


def _entries(source: Source, indexes: list[_Index], requires: _Requires | None) -> Entries:
    entries = Entries(source)
    # Nothing says which index an indirect dependency is from, so all of them are searched.
    for number, index in enumerate(indexes):
        entries.option("--extra-index-url" if number else FIRST_INDEX, with_braces(index.url))
    if requires and (version := requires.python_full_version or requires.python_version):
        place = source.place(
            "requires", "python_full_version" if requires.python_full_version else "python_version"
        )
        if not re.fullmatch(r"\d+(\.\d+){0,2}", version):
            raise source.error(place, f"{version[:200]!r} is not a version of Python", 'Write it like "3.9".')
        entries.result.python = located(f"=={version}" + ".*" * (version.count(".") < 2), place)
    return entries


def _with_packages(
    entries: Entries, source: Source, data: dict[str, Any], indexes: list[_Index], main: str, dev: str
) -> CondaFile:
    categories = {
        "dev" if key == dev else canonicalize_name(key): key for key in data if key not in _SETTINGS
    }
    source.check_selected(categories, "category")
    addresses = {index.name: with_braces(index.url) for index in indexes}
    for category, key in categories.items():
        is_wanted = key == main or category in source.selected
        if not isinstance(data[key], dict):
            if is_wanted:
                raise source.error(source.place(key), f"'{key}' must be a table")
            continue
        entries.leave_out(data[key])
        for name, written in data[key].items() if is_wanted else ():
            package = source.shaped(
                _Package, {"version": written} if isinstance(written, str) else written, key, name
            )
            with entries.entry(name, place := source.place(key, name)):
                _add(entries, name, package, place, addresses)
    return entries.result


def _add(entries: Entries, name: str, package: _Package, place: Place, addresses: dict[str, str]) -> None:
    others = package.model_extra or {}
    if system := next((one for one in ("hg", "svn", "bzr") if one in others), None):
        way_out = "Give a git repository, an archive's address or a version on the index."
        raise InputError(f"{name} cannot be locked: it is in a {system} repository", way_out)
    if package.git:
        url = with_braces(package.git)
        url = re.sub(r"(://[^/]*/[^@]*)@.*", r"\1", url) if package.ref else url
        wanted = "@ " + poetry.location(
            {"git": url, "rev": package.ref, "subdirectory": package.subdirectory}
        )
    elif location := package.path or package.file:
        wanted = at(with_braces(location), package.subdirectory)
        # Pipenv once named such an entry after a hash of its path.
        name = "" if re.fullmatch("[0-9a-f]{7}", name) else name
    else:
        version = package.version.strip()
        wanted = "" if version == "*" else "==" * version[:1].isdigit() + version
    index = addresses.get(package.index or "", package.index)
    if index and "/" not in index and "$" not in index:
        if index.lower() != "pypi":
            raise InputError(
                f"{name} is from the index {index!r}, which is not a source", "Add it as a source."
            )
        index = None
    markers = [package.markers, *(f"{key} {others[key]}" for key in default_environment() if key in others)]
    entries.pip(
        name,
        wanted,
        place,
        marker=" and ".join(f"({with_extras(one, None)})" for one in markers if one),
        extras=package.extras,
        editable=package.editable,
        files=[("", one) for one in package.hashes],
        index=index,
    )
