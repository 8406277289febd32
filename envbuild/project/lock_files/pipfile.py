"""Read a Pipfile or a Pipfile.lock. Their entries have the same form."""

import re
from typing import Any

from packaging.markers import default_environment
from packaging.utils import canonicalize_name
from pydantic import ConfigDict, Field

from envbuild.base.logs import shorten
from envbuild.base.parsing.text import located
from envbuild.errors import InputError, Place
from envbuild.project.conda_file import FileDependencies
from envbuild.project.lock_files.entries import Entries, at, in_git, with_braces, without_ref
from envbuild.project.lock_files.markers import with_extras
from envbuild.project.lock_files.source import Source, Table
from envbuild.project.requirements_file import FIRST_INDEX

_SETTINGS = ("_meta", "source", "requires", "pipenv", "scripts", "pipfile", "build-system")


class _Index(Table):
    name: str = ""
    url: str


class _Requires(Table):
    python_version: str = ""
    python_full_version: str = ""


class _Options(Table):
    allow_prereleases: bool = False


class _Settings(Table):
    source: list[_Index] = []
    requires: _Requires | None = None
    pipenv: _Options = _Options()


class _LockSettings(_Settings):
    source: list[_Index] = Field(default=[], alias="sources")


class _Package(Table):
    model_config = ConfigDict(extra="allow")
    short_form = "version"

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


def read(source: Source) -> FileDependencies:
    data = source.toml()
    if not data.keys() & {"packages", "dev-packages"}:
        raise source.error(source.start, "the file has no [packages]", "List the packages in that table.")
    return _read(source, data, source.shaped(_Settings, data), "packages", "dev-packages")


def read_lock(source: Source) -> FileDependencies:
    data = source.json()
    if not isinstance(data, dict) or "default" not in data:
        raise source.error(source.start, "the file has no 'default' packages")
    return _read(
        source, data, source.shaped(_LockSettings, data.get("_meta", {}), "_meta"), "default", "develop"
    )


def _python(source: Source, requires: _Requires) -> str:
    version = requires.python_full_version or requires.python_version
    if not version:
        return ""
    place = source.place(
        "requires", "python_full_version" if requires.python_full_version else "python_version"
    )
    if not re.fullmatch(r"\d+(\.\d+){0,2}", version):
        raise source.error(place, f"{shorten(version)!r} is not a version of Python", 'Write it like "3.9".')
    return located(f"=={version}" if version.count(".") == 2 else f"=={version}.*", place)


def _read(source: Source, data: dict[str, Any], settings: _Settings, main: str, dev: str) -> FileDependencies:
    """`main` and `dev` are the file's keys for the usual packages and for those for development."""
    entries, indexes = Entries(source), settings.source
    # Nothing says which index an indirect dependency is from, so all of them are searched.
    for number, index in enumerate(indexes):
        entries.option("--extra-index-url" if number else FIRST_INDEX, with_braces(index.url))
    if settings.pipenv.allow_prereleases:
        entries.option("--pre")
    entries.result.python = _python(source, settings.requires or _Requires())
    categories = {
        "dev" if key == dev else canonicalize_name(key): key for key in data if key not in _SETTINGS
    }
    source.check_selected(categories, "category")
    addresses = {index.name: with_braces(index.url) for index in indexes}
    for category, key in categories.items():
        if isinstance(data[key], dict):
            entries.leave_out(data[key])
        if key != main and category not in source.selected:
            continue
        if not isinstance(data[key], dict):
            raise source.error(source.place(key), f"'{key}' must be a table")
        for name, written in data[key].items():
            package, place = source.shaped(_Package, written, key, name), source.place(key, name)
            with entries.entry(name, place):
                _add(entries, name, package, place, addresses)
    return entries.result


def _add(entries: Entries, name: str, package: _Package, place: Place, addresses: dict[str, str]) -> None:
    others = package.model_extra or {}
    if system := next((one for one in ("hg", "svn", "bzr") if one in others), None):
        way_out = "Give a git repository, an archive's address or a version on the index."
        raise InputError(f"{name} cannot be locked: it is in a {system} repository", way_out)
    if package.git:
        url = with_braces(package.git)
        wanted = in_git(without_ref(url) if package.ref else url, package.ref, package.subdirectory)
    elif location := package.path or package.file:
        wanted = at(with_braces(location), package.subdirectory)
        # Pipenv once named such an entry after a hash of its path.
        name = "" if re.fullmatch("[0-9a-f]{7}", name) else name
    else:
        version = package.version.strip()
        wanted = "" if version == "*" else re.sub(r"^(?=\d)", "==", version)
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
