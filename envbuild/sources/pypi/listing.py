"""List the files that indexes have for a project, and select those that an environment may use."""

import datetime
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage
from requests.utils import get_netrc_auth

from envbuild.net.http import DownloadFailed, Http, first_of
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.net.urls import has_credentials
from envbuild.sources.pypi import simple
from envbuild.sources.pypi.locate import DEFAULT_INDEX, roots
from envbuild.sources.pypi.origin import Origins
from envbuild.sources.pypi.request import PipOptions
from envbuild.sources.pypi.target import TagPriorities, TargetPython, file_priority
from envbuild.store.fetcher import Fetcher

_NO_PROJECT = "no-project-has-this-name"
_PROJECTS_TO_TRY = 50


@dataclass(frozen=True)
class Candidate:
    """One file of a project on an index."""

    repository: str
    version: Version
    file: DistributionPackage
    uploaded: datetime.datetime | None


class IndexPages:
    """Reads and caches index pages. Each page comes from the first of the index's mirrors that responds."""

    def __init__(self, http: Http, mirrors: Mirrors) -> None:
        self._http = http
        self._mirrors = mirrors
        self._read: dict[tuple[str, str], list[DistributionPackage] | Unavailable] = {}
        self._locks: dict[tuple[str, str], threading.Lock] = {}
        self._serving: set[str] = set()
        """The addresses that answer 403 for what they lack, and were seen to serve a project."""
        self._project_names = cache(partial(simple.project_names, http))

    def candidates(self, repository: str, name: str, *, dated: bool = False) -> list[Candidate]:
        """Return those of a project's files on one index that have a version."""
        return _candidates(repository, self.files(repository, name, dated=dated))

    def files(
        self,
        repository: str,
        name: str,
        *,
        flat: bool = False,
        dated: bool = False,
        others: Sequence[str] = (),
    ) -> list[DistributionPackage]:
        """Return a project's files on one index. There are none only if the index says that it has none.

        `flat` means that the index is a single page of files. `dated` prefers a mirror that gives upload
        times. `others` are projects that the index may have.
        """
        files = self._files(repository, "" if flat else name, dated, others)
        return [file for file in files if (simple.is_of(file, name) if flat else file.package_type)]

    def _files(
        self, repository: str, name: str, dated: bool, others: Sequence[str]
    ) -> list[DistributionPackage]:
        undated: list[DistributionPackage] = []

        def attempt(root: str) -> list[DistributionPackage]:
            nonlocal undated
            files = self._answer(root, name)
            if isinstance(files, Unavailable):
                is_hidden = files.status == 403 and repository != DEFAULT_INDEX
                if name and (files.status in (404, 410) or (is_hidden and self._hides(root, name, others))):
                    return undated
                raise files
            # If upload times are needed, a mirror without them is used only as a last resort.
            if dated and repository == DEFAULT_INDEX and files and not any(one.upload_time for one in files):
                undated = undated or files
                raise Unavailable("it gives no upload times")
            return files

        is_default = repository == DEFAULT_INDEX
        what = "the Python package index" if is_default else f"the package index '{repository}'"
        way_out = "Check the network, the address and the login, or set a mirror."
        try:
            return first_of(roots(self._mirrors, repository), attempt, what, way_out)
        except DownloadFailed:
            if undated:
                return undated
            raise

    def _hides(self, root: str, name: str, others: Sequence[str]) -> bool:
        """Return whether a 403 means that there is no such project, and not that we may not see it.

        Object stores, such as PyTorch's, answer so for any page that they lack. Such an index needs no login,
        answers the same for a name that nobody has, and does serve some other project.
        """
        if has_credentials(root) or get_netrc_auth(root):
            return False
        listed = self._project_names(root)
        if name in listed:
            return False
        unused = self._answer(root, _NO_PROJECT)
        if not isinstance(unused, Unavailable) or unused.status != 403:
            return False
        if root not in self._serving:
            answers = (self._answer(root, other) for other in (*listed[:_PROJECTS_TO_TRY], *others))
            if any(answer and not isinstance(answer, Unavailable) for answer in answers):
                self._serving.add(root)
        return root in self._serving

    def _answer(self, root: str, name: str) -> list[DistributionPackage] | Unavailable:
        """Return the files on a page, or the server's refusal of it. With no name, the index is the page."""
        with self._locks.setdefault((root, name), threading.Lock()):
            if (root, name) not in self._read:
                http = self._http
                try:
                    files = simple.project_files(http, root, name) if name else simple.flat_files(http, root)
                except Unavailable as why:
                    if why.status not in (403, 404, 410):
                        raise
                    self._read[root, name] = why
                else:
                    self._read[root, name] = files
        return self._read[root, name]


class PackageFinder:
    """Finds a project's files under one environment's options and target Python.

    `asked` are the projects that the user asks for by name.
    """

    def __init__(
        self,
        pages: IndexPages,
        fetcher: Fetcher,
        options: PipOptions,
        target: TargetPython,
        asked: Sequence[str],
    ) -> None:
        self.options = options
        self.target = target
        self.origins = Origins(pages, fetcher, options, target, asked)
        self._with = partial(PackageFinder, pages, fetcher, asked=asked)
        self._hashes: dict[str, set[str]] = defaultdict(set)
        for name, sha256 in options.hashes:
            self._hashes[name].add(sha256)
        self._filenames: dict[str, set[str]] = defaultdict(set)
        for other in options.other_hashes:
            self._filenames[other.name].add(other.filename)
        self._listed = {file.digest for file in options.listed}

    def changed(self, options: PipOptions, target: TargetPython) -> "PackageFinder":
        """Return a finder for other options and another target."""
        return self._with(options, target)

    def allows_hash(self, name: str, sha256: str | None) -> bool:
        return sha256 is None or name not in self._hashes or sha256 in self._hashes[name]

    def allows_format(self, name: str, filename: str) -> bool:
        """Return whether --no-binary and --only-binary allow this wheel or sdist, and a lock lists it."""
        if name in self._filenames and self._filenames[name].isdisjoint(("", filename)):
            return False
        forbidden, other = self.options.only_binary, self.options.no_binary
        if filename.endswith(".whl"):
            forbidden, other = other, forbidden
        return name not in forbidden and ("*" not in forbidden or name in other)

    def allows(self, name: str, candidate: Candidate) -> bool:
        """Return whether --hash, --no-binary and --only-binary all allow the file."""
        file = candidate.file
        return self.allows_format(name, file.filename) and self.allows_hash(name, file.digests.get("sha256"))

    def all_candidates(self, name: str) -> list[Candidate]:
        """Return all of a project's files on its indexes, whether or not they can be installed."""
        origin = self.origins.of(name)
        seen = [
            candidate
            for repository in (*origin.indexes, *origin.namesakes)
            for candidate in _candidates(repository, self.origins.files(repository, name))
        ]
        # A file with no upload time gets the time of the same file on another index.
        days = {_identity(candidate.file): candidate.uploaded for candidate in seen if candidate.uploaded}
        return [
            one if one.uploaded else replace(one, uploaded=days.get(_identity(one.file)))
            for one in seen
            if one.repository in origin.indexes
        ]

    def by_version(self, name: str) -> dict[Version, Candidate]:
        """Return the best file of each version.

        A version that is too new or is for another Python is included, so that uv can explain why it cannot
        be used.
        """
        files: dict[Version, list[Candidate]] = defaultdict(list)
        for candidate in self.all_candidates(name):
            if self.allows(name, candidate):
                files[candidate.version].append(candidate)
        chosen = {version: self._best_of_version(candidates) for version, candidates in files.items()}
        return {version: one for version, one in chosen.items() if one and not self._needs_older_python(one)}

    def _best_of_version(self, candidates: Sequence[Candidate]) -> Candidate | None:
        in_time = [one for one in candidates if not self.too_new(one)]
        from_first_index = [one for one in in_time if one.repository == in_time[0].repository]
        for group in (from_first_index, in_time, candidates):
            if found := best(group, self.target.tag_priorities):
                return found
        wheels = (one for one in candidates if one.file.package_type == "wheel")
        return min(wheels, key=lambda one: "linux" not in one.file.filename, default=None)

    def is_installable(self, candidate: Candidate) -> bool:
        """Return whether the file suits the target Python, and is neither yanked nor too new."""
        return self.suits(candidate) and not candidate.file.is_yanked and not self.too_new(candidate)

    def suits(self, candidate: Candidate) -> bool:
        """Return whether the file is for the target Python and its platform."""
        with suppress(InvalidSpecifier):
            if not SpecifierSet(candidate.file.requires_python or "").contains(self.target.python, True):
                return False
        return self.target.can_install(candidate.file.filename)

    def too_new(self, candidate: Candidate) -> bool:
        cutoff, uploaded = self.target.cutoff, candidate.uploaded
        return bool(cutoff and uploaded and uploaded > cutoff) and not self.is_exempt(candidate)

    def is_exempt(self, candidate: Candidate) -> bool:
        """Return whether the file is on an index that `as_of` does not apply to, or is listed in a lock."""
        return (
            candidate.repository in self.options.undated
            or candidate.file.digests.get("sha256") in self._listed
        )

    def _needs_older_python(self, candidate: Candidate) -> bool:
        """Return whether an upper bound excludes the target Python.

        pip obeys such bounds, but uv does not. For an old Python, `!=3.5.*` and `==2.7.*` count as well.
        """
        operators = "<!=~" if self.target.is_old else "<"
        with suppress(InvalidSpecifier):
            bounds = SpecifierSet(candidate.file.requires_python or "")
            return any(
                one.operator[0] in operators and not one.contains(self.target.python, True) for one in bounds
            )
        return False


def best(candidates: Iterable[Candidate], order: TagPriorities) -> Candidate | None:
    """Return the file that suits the tags best, or None if none can be installed. Yanked files come last."""
    usable = [candidate for candidate in candidates if candidate.file.package_type in ("wheel", "sdist")]
    # Among equally good files, the one whose name sorts last has the highest build number.
    usable.sort(key=lambda candidate: candidate.file.filename, reverse=True)
    ranked = [
        (candidate, priority)
        for candidate in usable
        if (priority := file_priority(candidate.file.filename, order)) is not None
    ]
    return min(ranked, key=lambda pair: (pair[0].file.is_yanked, pair[1]))[0] if ranked else None


def _candidates(repository: str, files: Iterable[DistributionPackage]) -> list[Candidate]:
    return [
        Candidate(repository, version, file, file.upload_time)
        for file in files
        if (version := _version(file.version))
    ]


def _identity(file: DistributionPackage) -> str:
    return file.digests.get("sha256") or file.filename


@cache
def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None
