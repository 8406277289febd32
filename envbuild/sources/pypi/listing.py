"""Which files the indexes offer for a project, and which of them an environment may take."""

import datetime
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from envbuild.net.http import DownloadFailed, Http, Unavailable
from envbuild.net.mirrors import Mirrors
from envbuild.net.urls import has_login
from envbuild.sources.pypi import simple
from envbuild.sources.pypi.locate import DEFAULT_INDEX, roots
from envbuild.sources.pypi.request import PipOptions
from envbuild.sources.pypi.target import TagPriorities, TargetPython, file_priority


@dataclass(frozen=True)
class Candidate:
    repository: str
    version: Version
    file: DistributionPackage
    uploaded: datetime.datetime | None


class IndexPages:
    """Each page is read once, from the first of a source's addresses that answers."""

    def __init__(self, http: Http, mirrors: Mirrors) -> None:
        self._http = http
        self._mirrors = mirrors
        self._read: dict[tuple[str, str], list[DistributionPackage]] = {}
        self._guards: dict[tuple[str, str], threading.Lock] = {}
        self._dead: dict[str, Unavailable] = {}

    def candidates(
        self, repository: str, name: str, *, flat: bool = False, dated: bool = False
    ) -> list[Candidate]:
        files = self._files(repository, "" if flat else name, dated)
        return [
            Candidate(repository, version, file, file.upload_time)
            for file in files
            if (not flat or simple.is_of(file, name)) and (version := _version(file.version))
        ]

    def _files(self, repository: str, name: str, dated: bool) -> list[DistributionPackage]:
        failures: dict[str, Unavailable] = {}
        undated = None
        for root in roots(self._mirrors, repository):
            try:
                files = self._page(root, name)
            except Unavailable as why:
                # Object stores, such as PyTorch's, answer 403 for a page that they do not have.
                if name and (why.status in (404, 410) or (why.status == 403 and not has_login(root))):
                    if why.status == 403 and repository == DEFAULT_INDEX:
                        failures[root] = why
                        continue
                    return undated or []
                failures[root] = why
                if why.status is None:
                    self._dead[root] = why
                continue
            # A mirror with no upload times is the last resort where a date is asked.
            if (
                not dated
                or repository != DEFAULT_INDEX
                or not files
                or any(file.upload_time for file in files)
            ):
                return files
            undated = undated or files
        if undated:
            return undated
        what = (
            "the Python package index" if repository == DEFAULT_INDEX else f"the package index '{repository}'"
        )
        raise DownloadFailed(what, failures, "Check the network, the address and the login, or set a mirror.")

    def _page(self, root: str, name: str) -> list[DistributionPackage]:
        if root in self._dead:
            raise self._dead[root]
        with self._guards.setdefault((root, name), threading.Lock()):
            if (root, name) not in self._read:
                http = self._http
                files = simple.project_files(http, root, name) if name else simple.flat_files(http, root)
                self._read[root, name] = files
        return self._read[root, name]


class PackageFinder:
    """The indexes as one environment sees them. Like pip, it takes the best version wherever that is."""

    def __init__(self, pages: IndexPages, options: PipOptions, target: TargetPython) -> None:
        self._pages = pages
        self.options = options
        self.target = target
        self._hashes: dict[str, set[str]] = defaultdict(set)
        for name, sha256 in options.hashes:
            self._hashes[name].add(sha256)

    def repositories(self, name: str) -> tuple[str, ...]:
        for pattern, repository in self.options.routes:
            if fnmatchcase(name, pattern):
                return (repository,)
        return (*self.options.extra_indexes, *self.options.index)

    def allows_hash(self, name: str, sha256: str | None) -> bool:
        return sha256 is None or name not in self._hashes or sha256 in self._hashes[name]

    def allows_form(self, name: str, filename: str) -> bool:
        barred, other = self.options.only_binary, self.options.no_binary
        if filename.endswith(".whl"):
            barred, other = other, barred
        return name not in barred and ("*" not in barred or name in other)

    def everything(self, name: str) -> list[Candidate]:
        dated = self.target.as_of is not None
        candidates = [
            candidate
            for repository in self.repositories(name)
            for candidate in self._pages.candidates(
                repository, name, flat=repository in self.options.flat, dated=dated
            )
        ]
        # An undated copy of a dated file is as old as that.
        days = {
            _identity(candidate.file): candidate.uploaded for candidate in candidates if candidate.uploaded
        }
        return [
            one if one.uploaded else replace(one, uploaded=days.get(_identity(one.file)))
            for one in candidates
        ]

    def by_version(self, name: str) -> dict[Version, Candidate]:
        """The best file of each version. One that is too new or for another Python tells uv why not."""
        files: dict[Version, list[Candidate]] = defaultdict(list)
        for candidate in self.everything(name):
            filename, sha256 = candidate.file.filename, candidate.file.digests.get("sha256")
            if self.allows_form(name, filename) and self.allows_hash(name, sha256):
                files[candidate.version].append(candidate)
        chosen = {}
        for version, candidates in files.items():
            in_time = [candidate for candidate in candidates if not self.too_new(candidate)]
            first_source = [
                candidate for candidate in in_time if candidate.repository == in_time[0].repository
            ]
            usable = (
                best(group, self.target.tag_priorities) for group in (first_source, in_time, candidates)
            )
            wheels = (candidate for candidate in candidates if candidate.file.package_type == "wheel")
            linux = sorted(wheels, key=lambda candidate: "linux" not in candidate.file.filename)
            if (
                shown := next(filter(None, usable), next(iter(linux), None))
            ) and not self._needs_older_python(shown):
                chosen[version] = shown
        return chosen

    def can_take(self, candidate: Candidate) -> bool:
        with suppress(InvalidSpecifier):
            if not SpecifierSet(candidate.file.requires_python or "").contains(self.target.python, True):
                return False
        fits = file_priority(candidate.file.filename, self.target.tag_priorities) is not None
        return fits and not candidate.file.is_yanked and not self.too_new(candidate)

    def too_new(self, candidate: Candidate) -> bool:
        cutoff = self.target.cutoff
        return bool(cutoff and candidate.uploaded and candidate.uploaded > cutoff) and not self.is_exempt(
            candidate
        )

    def is_exempt(self, candidate: Candidate) -> bool:
        return candidate.repository in self.options.undated

    def _needs_older_python(self, candidate: Candidate) -> bool:
        """uv ignores an upper bound on Python, which pip obeys."""
        with suppress(InvalidSpecifier):
            bounds = SpecifierSet(candidate.file.requires_python or "")
            return any(
                one.operator[0] == "<" and not one.contains(self.target.python, True) for one in bounds
            )
        return False


def best(candidates: Iterable[Candidate], order: TagPriorities) -> Candidate | None:
    usable = [candidate for candidate in candidates if candidate.file.package_type in ("wheel", "sdist")]
    # Of equals, the last name has the highest build number.
    usable.sort(key=lambda candidate: candidate.file.filename, reverse=True)
    ranked = [
        (candidate, place)
        for candidate in usable
        if (place := file_priority(candidate.file.filename, order)) is not None
    ]
    return min(ranked, key=lambda pair: (pair[0].file.is_yanked, pair[1]))[0] if ranked else None


def _identity(file: DistributionPackage) -> str:
    return file.digests.get("sha256") or file.filename


@cache
def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None
