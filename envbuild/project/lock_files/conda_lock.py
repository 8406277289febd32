"""Read a conda-lock.yml."""

from envbuild.base.logs import shorten
from envbuild.errors import InputError
from envbuild.project.conda_file import FileDependencies
from envbuild.project.lock_files.entries import Entries, with_braces
from envbuild.project.lock_files.source import Source, Table


class _Package(Table):
    name: str
    version: str
    manager: str
    platform: str
    url: str
    hash: dict[str, str | None] | None = None
    category: str = "main"


class _Channel(Table):
    short_form = "url"
    url: str


class _Metadata(Table):
    channels: list[_Channel] = []


class _Lock(Table):
    version: int = 1
    metadata: _Metadata | None = None
    package: list[_Package]


def read(source: Source) -> FileDependencies:
    data, entries = source.yaml(), Entries(source, uses_conda=True)
    lock = source.shaped(_Lock, data)
    if lock.version != 1:
        raise source.unknown_version("version", "version 1 of conda-lock.yml")
    subdir = source.platform.conda_subdir
    if all(package.platform != subdir for package in lock.package):
        raise source.lacks_platform((package.platform for package in lock.package), source.place("platforms"))
    source.check_selected((package.category for package in lock.package), "category")
    if lock.metadata:
        entries.channels(with_braces(one.url) for one in lock.metadata.channels)
    entries.leave_out(package.name for package in lock.package)
    seen = set()
    for package, written in zip(lock.package, data["package"], strict=True):
        is_wanted = package.platform == subdir and source.selects(package.category, "main")
        # A package is listed once for each of its categories.
        if not is_wanted or (package.manager, package.url) in seen:
            continue
        seen.add((package.manager, package.url))
        url, hashes, place = with_braces(package.url), package.hash or {}, written["name"].place
        with entries.entry(package.name, place):
            if package.manager == "conda":
                entries.conda(url, hashes.get("sha256") or hashes.get("md5") or "", place)
            elif package.manager == "pip":
                entries.pip_file(package.name, package.version, url, hashes, place)
            else:
                raise InputError(
                    f"the 'manager' of {shorten(package.name)!r} is not conda or pip", source.repair
                )
    return entries.result
