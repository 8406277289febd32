"""Read a pylock.toml, the standard lock file of PEP 751."""

import re
from collections.abc import Iterator

from packaging.pylock import (
    Package,
    PackageSdist,
    PackageWheel,
    Pylock,
    PylockUnsupportedVersionError,
    PylockValidationError,
)
from packaging.utils import canonicalize_name

from envbuild.base.logs import shorten
from envbuild.base.platforms import Platform
from envbuild.errors import InputError, Place
from envbuild.net.urls import redact
from envbuild.project.conda_file import FileDependencies
from envbuild.project.lock_files.entries import Entries, File, at, best_hash, in_git, is_on_pypi
from envbuild.project.lock_files.markers import Pythons
from envbuild.project.lock_files.source import Source
from envbuild.project.pythons import target
from envbuild.sources.pypi.target import file_priority


def read(source: Source) -> FileDependencies:
    lock, entries = _parse(source), Entries(source)
    pythons = Pythons(source, str(lock.requires_python or ""), source.place("requires-python"))
    pythons.restrict([str(one) for one in lock.environments or ()], source.place("environments"))
    source.check_selected([*(lock.extras or ()), *(lock.dependency_groups or ())])
    selected = [*source.selected, *map(canonicalize_name, lock.default_groups or ())]
    indexed = [_has_index(package) for package in lock.packages]

    def needed(python: str) -> Iterator[tuple[int, int]]:
        for number, package in enumerate(lock.packages):
            if pythons.holds(str(package.marker or ""), python, selected):
                yield number, 0 if indexed[number] else _best_file(package, python, source.platform)

    for (number, file), marker in sorted(pythons.markers(needed).items()):
        package, place = lock.packages[number], source.place("packages", number, "name")
        with entries.entry(package.name, place):
            _add(entries, package, file, marker, place)
    entries.leave_out(package.name for package in lock.packages)
    entries.result.python = pythons.bounds
    return entries.result


def _parse(source: Source) -> Pylock:
    try:
        return Pylock.from_dict(source.toml())
    except PylockUnsupportedVersionError as error:
        raise source.unknown_version("lock-version", "version 1 of pylock.toml") from error
    except PylockValidationError as error:
        keys = [int(key) if key.isdigit() else key for key in re.findall(r"[\w-]+", error.context or "")]
        cause = shorten(redact(" ".join(str(error).split())), 300)
        raise source.error(source.place(*keys), f"this is not a valid pylock.toml: {cause}") from error


def _add(entries: Entries, package: Package, file: int, marker: str, place: Place) -> None:
    name, files = package.name, _files(package)
    if vcs := package.vcs:
        if vcs.type != "git" or not vcs.url:
            way_out = "List it under the matrix's 'pip' with another address or version, and under 'skip'."
            raise InputError(f"{name} cannot be locked: only a git repository with an address can", way_out)
        entries.pip(name, in_git(vcs.url, vcs.commit_id, vcs.subdirectory), place, marker=marker)
    elif folder := package.directory:
        wanted = at(folder.path, folder.subdirectory)
        entries.pip(name, wanted, place, marker=marker, editable=bool(folder.editable))
    elif archive := package.archive:
        location = archive.path or archive.url or ""
        files = [(location, best_hash(archive.hashes))]
        entries.pip(name, at(location, archive.subdirectory), place, marker=marker, files=files)
    elif _has_index(package):
        wanted = entries.pinned(name, str(package.version))
        entries.pip(name, wanted, place, marker=marker, files=files, index=package.index)
    else:
        entries.pip(name, at(files[file][0]), place, marker=marker, files=[files[file]])


def _has_index(package: Package) -> bool:
    """Return whether the package's files can be looked up by name. Otherwise their addresses are used."""
    on_pypi = all(is_on_pypi(address) for address, _ in _files(package))
    return bool(package.version and (package.index or on_pypi))


def _distributions(package: Package) -> list[PackageWheel | PackageSdist]:
    wheels = package.wheels or ()
    return [*wheels, package.sdist] if package.sdist else [*wheels]


def _files(package: Package) -> list[File]:
    return [(one.path or one.url or "", best_hash(one.hashes)) for one in _distributions(package)]


def _best_file(package: Package, python: str, platform: Platform) -> int:
    """Return the position of the file that suits a Python best, or else the first, for the error."""
    priorities = target(python, platform).tag_priorities
    ranks = [file_priority(one.filename, priorities) for one in _distributions(package)]
    return min(((rank, n) for n, rank in enumerate(ranks) if rank is not None), default=(0, 0))[1]
