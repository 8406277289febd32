"""Read a pylock.toml, the standard lock file of PEP 751."""

import re
from collections.abc import Iterator

from packaging.pylock import Package, Pylock, PylockUnsupportedVersionError, PylockValidationError
from packaging.utils import canonicalize_name

from envbuild.base.platforms import Platform
from envbuild.errors import InputError, Place
from envbuild.net.urls import redact
from envbuild.project.conda_file import CondaFile
from envbuild.project.lock_files.entries import Entries, File, at, is_on_pypi
from envbuild.project.lock_files.markers import Pythons
from envbuild.project.lock_files.source import Source
from envbuild.project.pythons import target
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.target import file_priority


def read(source: Source) -> CondaFile:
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
        place = source.place("lock-version")
        raise source.error(
            place, "envbuild reads only version 1 of pylock.toml", "Upgrade envbuild."
        ) from error
    except PylockValidationError as error:
        keys = [int(key) if key.isdigit() else key for key in re.findall(r"[\w-]+", error.context or "")]
        cause = redact(" ".join(str(error).split()))[:300]
        raise source.error(source.place(*keys), f"this is not a valid pylock.toml: {cause}") from error


def _add(entries: Entries, package: Package, file: int, marker: str, place: Place) -> None:
    name, files = package.name, _files(package)
    if vcs := package.vcs:
        if vcs.type != "git" or not vcs.url:
            way_out = "List it under the matrix's 'pip' with another address or version, and under 'skip'."
            raise InputError(f"{name} cannot be locked: only a git repository with an address can", way_out)
        detail = {"git": vcs.url, "rev": vcs.commit_id, "subdirectory": vcs.subdirectory}
        entries.pip(name, f"@ {poetry.location(detail)}", place, marker=marker)
    elif folder := package.directory:
        wanted = at(folder.path, folder.subdirectory)
        entries.pip(name, wanted, place, marker=marker, editable=bool(folder.editable))
    elif archive := package.archive:
        location = archive.path or archive.url or ""
        files = [(location, _hash(dict(archive.hashes)))]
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


def _files(package: Package) -> list[File]:
    listed = [*(package.wheels or ()), *([package.sdist] if package.sdist else ())]
    return [(one.path or one.url or "", _hash(dict(one.hashes))) for one in listed]


def _filenames(package: Package) -> list[str]:
    return [one.filename for one in package.wheels or ()] + (
        [package.sdist.filename] if package.sdist else []
    )


def _hash(hashes: dict[str, str]) -> str:
    algorithm = "sha256" if "sha256" in hashes else next(iter(hashes))
    return f"{algorithm}:{hashes[algorithm]}"


def _best_file(package: Package, python: str, platform: Platform) -> int:
    """Return the position of the file that suits a Python best, or else the first, for the error."""
    ranks = [file_priority(name, target(python, platform).tag_priorities) for name in _filenames(package)]
    return min(((rank, n) for n, rank in enumerate(ranks) if rank is not None), default=(0, 0))[1]
