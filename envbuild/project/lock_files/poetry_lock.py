"""Read a poetry.lock of any version, as `poetry install --only main --no-root` does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from envbuild.base.diagnostics import warn
from envbuild.base.logs import shorten
from envbuild.base.parsing.fields import Many
from envbuild.errors import InputError
from envbuild.project.conda_file import FileDependencies
from envbuild.project.lock_files.entries import Entries, File, at, in_git
from envbuild.project.lock_files.markers import Pythons
from envbuild.project.lock_files.pyproject import Pyproject
from envbuild.project.lock_files.source import Source, Table
from envbuild.sources.pypi import poetry


class _File(Table):
    file: str = ""
    hash: str = ""


class _Origin(Table):
    type: str = ""
    url: str = ""
    reference: str = ""
    resolved_reference: str = ""
    subdirectory: str = ""


class _Dependency(Table):
    short_form = "version"
    version: str = "*"
    markers: str | None = None
    python: str | None = None
    platform: str | None = None
    optional: bool = False
    extras: list[str] = []


class _Package(Table):
    name: str
    version: str
    category: str | None = None
    groups: list[str] | None = None
    optional: bool = False
    develop: bool = False
    python_versions: str = "*"
    marker: str = ""
    markers: str | dict[str, str] = ""
    files: list[_File] = []
    source: _Origin = _Origin()
    dependencies: dict[str, Many[_Dependency]] = {}
    extras: dict[str, list[str]] = {}


class _Metadata(Table):
    lock_version: str = "1.0"
    python_versions: str = "*"
    files: dict[str, list[_File]] = {}
    hashes: dict[str, list[str]] = {}


class _Lock(Table):
    package: list[_Package] = []
    extras: dict[str, list[str]] = {}
    metadata: _Metadata


@dataclass(frozen=True)
class _Edge:
    name: str
    constraint: str = "*"
    marker: str = ""
    extras: tuple[str, ...] = ()
    optional: bool = False


def read(source: Source) -> FileDependencies:
    lock, entries = source.shaped(_Lock, source.toml()), Entries(source)
    if lock.metadata.lock_version.partition(".")[0] not in ("1", "2"):
        other_way = "name what `poetry export` writes"
        raise source.unknown_version("lock-version", "versions 1 and 2 of poetry.lock", other_way)
    place = source.place("metadata", "python-versions")
    try:
        bounds = poetry.python_specifier(lock.metadata.python_versions)
    except ValueError:
        bounds = lock.metadata.python_versions
    pythons = Pythons(source, bounds, place)
    if lock.package and all(package.groups is not None for package in lock.package):
        source.check_selected([*lock.extras, *(name for one in lock.package for name in one.groups or ())])
        needed = pythons.markers(partial(_in_groups, source, lock, pythons))
    else:
        needed = pythons.markers(_Graph(source, lock, pythons, entries).needed)
    for number, marker in sorted(needed.items()):
        package, place = lock.package[number], source.place("package", number, "name")
        origin, name = package.source, package.name
        add = partial(entries.pip, place=place, marker=marker, files=_files(package, lock.metadata))
        with entries.entry(name, place):
            if origin.type == "git":
                commit = origin.resolved_reference or origin.reference
                add(name, in_git(origin.url, commit, origin.subdirectory), editable=package.develop)
            elif origin.type in ("directory", "file", "url"):
                add(name, at(origin.url, origin.subdirectory), editable=package.develop)
            else:
                add(name, entries.pinned(name, package.version), index=origin.url)
    entries.leave_out(package.name for package in lock.package)
    entries.result.python = pythons.bounds
    return entries.result


def _files(package: _Package, metadata: _Metadata) -> list[File]:
    """Return a package's files. Before version 2, they were listed at the end, for all versions of a name."""
    names = (package.name, canonicalize_name(package.name), package.name.lower())
    files = package.files or next((metadata.files[name] for name in names if name in metadata.files), [])
    hashes = next((metadata.hashes[name] for name in names if name in metadata.hashes), [])
    own = re.compile(rf"-{re.escape(package.version)}(-|\.[a-z])")
    files = [one for one in files if own.search(one.file)] or files
    return [(one.file, one.hash) for one in files] + [("", one) for one in hashes]


def _in_groups(source: Source, lock: _Lock, pythons: Pythons, python: str) -> Iterator[int]:
    """Yield the packages that a lock of version 2.1 marks for the selected groups."""
    of_extras = {
        canonicalize_name(name)
        for extra, names in lock.extras.items()
        if source.selects(extra)
        for name in names
    }
    for number, package in enumerate(lock.package):
        for group in package.groups or ():
            marker = package.markers if isinstance(package.markers, str) else package.markers.get(group, "")
            is_wanted = (
                not package.optional or "extra" in marker or canonicalize_name(package.name) in of_extras
            )
            is_selected = source.selects(group, "main")
            if is_wanted and is_selected and pythons.holds(marker, python, source.selected):
                yield number


class _Graph:
    """The dependencies in a lock from before version 2.1, where only they say what is needed on Linux."""

    def __init__(self, source: Source, lock: _Lock, pythons: Pythons, entries: Entries) -> None:
        self._source = source
        self._packages = lock.package
        self._pythons = pythons
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._edges: list[list[_Edge]] = []
        for number, package in enumerate(lock.package):
            self._by_name[canonicalize_name(package.name)].append(number)
            try:
                self._edges.append(list(_edges(package)))
            except ValueError as error:
                cause = f"the dependencies of {shorten(package.name)!r} cannot be read"
                raise source.error(source.place("package", number, "dependencies"), cause) from error
        project = Pyproject.beside(source)
        if project and (project.metadata.requires or project.is_poetry):
            entries.result.pip.files.append(project.source.path)
            self._roots = list(self._declared(project, entries))
        else:
            self._roots = self._guessed(lock)

    def _declared(self, project: Pyproject, entries: Entries) -> Iterator[_Edge]:
        self._source.check_selected(project.selectable())
        for one in map(Requirement, project.requirements(self._source.selected)):
            name, marker = canonicalize_name(one.name), str(one.marker or "")
            # Poetry once left its own tools out of the lock.
            if name not in self._by_name and name not in ("pip", "setuptools", "wheel"):
                with entries.entry(name, project.source.place_of_word(one.name)):
                    if self._pythons.ever_holds(marker, self._source.selected):
                        raise InputError(f"{name} is not in {self._source.path.name}", self._source.repair)
            yield _Edge(name, str(one.specifier), marker, tuple(one.extras))

    def _guessed(self, lock: _Lock) -> list[_Edge]:
        """Return the packages that no other one needs, for a lock whose project is missing."""
        selected = self._source.selected
        self._source.check_selected([*lock.extras, *(one.category for one in lock.package if one.category)])
        for number, package in enumerate(lock.package):
            if package.category not in (None, "main", "dev"):
                place = self._source.place("package", number, "category")
                raise self._source.error(place, "'category' must be main or dev")
        if not all(package.category for package in lock.package):
            warn(
                "lock-without-project",
                f"{self._source.path} has no pyproject.toml beside it to say which packages are "
                "only for development, so they are included",
            )
        wanted = [
            number
            for number, one in enumerate(lock.package)
            if not one.optional and (one.category or "main") in ("main", *selected)
        ]
        names = [str(canonicalize_name(lock.package[number].name)) for number in wanted]
        needed = {edge.name for number in wanted for edge in self._edges[number] if not edge.optional}
        roots = [name for name in names if name not in needed]
        roots += (canonicalize_name(name) for extra in selected for name in lock.extras.get(extra, ()))
        # Packages that need each other have no root.
        reached = list(roots)
        for name in reached:
            edges = (edge for number in self._by_name.get(name, ()) for edge in self._edges[number])
            reached += {edge.name for edge in edges if not edge.optional} - {*reached}
        return [_Edge(name) for name in (*roots, *(name for name in names if name not in reached))]

    def needed(self, python: str) -> set[int]:
        """Return the packages that are installed under a version of Python."""
        constraints: dict[str, set[str]] = defaultdict(set)
        chosen, before = self._walk(python, constraints), None
        # A constraint that is met late in the walk may change a choice that was made early.
        while chosen != before:
            chosen, before = self._walk(python, constraints), chosen
        return chosen

    def _walk(self, python: str, constraints: dict[str, set[str]]) -> set[int]:
        holds = self._pythons.holds
        seen: set[tuple[int, str]] = set()
        pending = [edge for edge in self._roots if holds(edge.marker, python, self._source.selected)]
        for edge in pending:
            constraints[edge.name].add(edge.constraint)
            if (number := self._choose(edge.name, python, constraints[edge.name])) is None:
                continue
            for extra in {"", *map(canonicalize_name, edge.extras)}:
                if (number, extra) not in seen:
                    seen.add((number, extra))
                    added = _names_in_extra(self._packages[number], extra)
                    pending += (
                        one
                        for one in self._edges[number]
                        if (not one.optional or one.name in added) and holds(one.marker, python, [extra])
                    )
        return {number for number, _ in seen}

    def _choose(self, name: str, python: str, constraints: set[str]) -> int | None:
        packages = self._packages
        found = [
            n for n in self._by_name.get(name, ()) if self._pythons.holds(packages[n].marker, python, None)
        ]
        if len(found) < 2:
            return next(iter(found), None)

        def fit(number: int) -> tuple[int, bool, Version]:
            package = packages[number]
            met = sum(poetry.allows(constraint, package.version) for constraint in constraints)
            return met, poetry.allows(package.python_versions, python), Version(package.version)

        try:
            return max(found, key=fit)
        except ValueError as error:
            place = self._source.place("package", found[0], "name")
            raise self._source.error(place, f"the versions of {name} cannot be compared") from error


def _edges(package: _Package) -> Iterator[_Edge]:
    for name, wanted in package.dependencies.items():
        for one in wanted:
            marker = poetry.marker(one.model_dump(exclude_none=True))
            yield _Edge(canonicalize_name(name), one.version, marker, tuple(one.extras), one.optional)


def _names_in_extra(package: _Package, extra: str) -> set[str]:
    texts = (
        text for name, texts in package.extras.items() if canonicalize_name(name) == extra for text in texts
    )
    return {canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in texts}
