"""Compare the hashes in another tool's lock with those of the files on the index."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from envbuild.base.diagnostics import warn
from envbuild.base.hashing import hash_of
from envbuild.base.threads import ThreadPool
from envbuild.errors import MatrixError, Problem
from envbuild.sources.model import ListedFile
from envbuild.sources.pypi.listing import Candidate, PackageFinder, best
from envbuild.sources.pypi.solver import artifact_of
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_WAY_OUT = "Check where the file came from, or correct the hash."


def check_listed_files(finder: PackageFinder, fetcher: Fetcher, names: Collection[str]) -> None:
    """Raise MatrixError if the best listed file of one of the packages has another hash than is listed.

    Without this, a wheel with a wrong hash would only be passed over, and the sdist built in its place.
    """
    listed: dict[str, list[ListedFile]] = defaultdict(list)
    for file in finder.options.listed:
        if file.name in names:
            listed[file.name].append(file)

    def check(name: str) -> list[Problem]:
        return list(_problems(finder, fetcher, name, listed[name]))

    with ThreadPool(8) as pool:
        if problems := [problem for found in pool.map(check, listed) for problem in found]:
            raise MatrixError(problems)


def check_other_hashes(hashes: Sequence[ListedFile], fetcher: Fetcher, files: Mapping[str, Artifact]) -> None:
    """Raise MatrixError if a chosen file has none of the hashes that are listed in place of a SHA-256."""
    listed: dict[str, list[ListedFile]] = defaultdict(list)
    for one in hashes:
        if one.name in files and one.filename in ("", files[one.name].filename):
            listed[one.name].append(one)
    problems = []
    for name, others in listed.items():
        path = fetcher.path(files[name])
        found = {algorithm: hash_of(path, algorithm) for algorithm in {one.algorithm for one in others}}
        if all(found[one.algorithm] != one.digest for one in others):
            cause = f"{files[name].filename} does not have the hash that is listed here"
            problems.append(Problem(others[0].place, cause, _WAY_OUT))
    if problems:
        raise MatrixError(problems)


def _problems(
    finder: PackageFinder, fetcher: Fetcher, name: str, listed: Sequence[ListedFile]
) -> Iterator[Problem]:
    candidates = finder.all_candidates(name)
    by_filename = {file.filename: file for file in listed}
    if "" in by_filename:
        _warn_of_unknown_hash(finder, name, listed, candidates)
    named = [one for one in candidates if one.file.filename in by_filename]
    for version in {one.version for one in named}:
        chosen = best((one for one in named if one.version == version), finder.target.tag_priorities)
        if not chosen:
            continue
        file = by_filename[chosen.file.filename]
        # Two indexes may have different files of one name.
        copies = (one for one in named if one.file.filename == file.filename)
        found = [artifact_of(fetcher, name, one).sha256 for one in copies]
        if not any(finder.allows_hash(name, sha256) for sha256 in found):
            cause = f"{file.filename} has the SHA-256 {found[0]}, not the one that is listed here"
            yield Problem(file.place, cause, _WAY_OUT)


def _warn_of_unknown_hash(
    finder: PackageFinder, name: str, listed: Sequence[ListedFile], candidates: Sequence[Candidate]
) -> None:
    """Warn if a hash with no file name may have been meant for a wheel that is now passed over."""
    known = {one.file.digests.get("sha256") for one in candidates}
    if not (unknown := [file for file in listed if file.digest not in known]):
        return
    allowed = [one for one in candidates if finder.allows(name, one)]
    chosen = best(allowed, finder.target.tag_priorities)
    if chosen and chosen.file.package_type == "sdist":
        other = best(
            (one for one in candidates if one.version == chosen.version), finder.target.tag_priorities
        )
        if other and other.file.package_type == "wheel":
            warn(
                "unknown-hash",
                f"{unknown[0].place}: no file of {name} has this hash, and that of "
                f"{other.file.filename} is not listed, so {name} is built from its source",
            )
