"""Which package lists an environment's `apt` is solved against, and what it starts from."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from debian.debian_support import Version

from envbuild.errors import InputError, MatrixError, Problem
from envbuild.lock.model import BaseImage, Groups, Question
from envbuild.matrix.tools import platform
from envbuild.parsing.text import place_of
from envbuild.plan.layers import BASE
from envbuild.plan.repositories import AptOrigin
from envbuild.sources.debian.index import DebianIndex, PackageList
from envbuild.sources.debian.repository import repository_list
from envbuild.sources.debian.solver import Solver
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_IN_IMAGE = "debian (installed)"


def solve_from_scratch(
    fetcher: Fetcher, debian: DebianIndex, question: Question, preferred: Sequence[Artifact]
) -> Groups:
    lists = debian.lists(question.given["release"], security="security" in question.given)
    if others := _named_lists(fetcher, question):
        # Another repository's newer copy of a base package is taken only where something needs it.
        bare = replace(question, wanted={BASE: question.wanted[BASE]})
        own = [file for file in preferred if file.source.startswith("debian")]
        preferred = [*preferred, *Solver(lists, own).solve(bare, lists[0].essential())[BASE]]
    return Solver([*lists, *others], preferred, _admits(question)).solve(question, lists[0].essential())


def solve_on_image(
    fetcher: Fetcher,
    debian: DebianIndex,
    question: Question,
    preferred: Sequence[Artifact],
    base: BaseImage,
    status: bytes,
) -> Groups:
    """The base group holds the image's own packages that have to be upgraded."""
    installed = _installed(status)
    is_known = base.system.startswith("debian ") and base.release in platform().releases
    others = _named_lists(fetcher, question)
    if not installed or not (is_known or others):
        first = next(spec for specs in question.wanted.values() for spec in specs)
        cause = (
            f"{first} cannot be installed on {base.reference}, which is {base.system or 'of no known system'}"
        )
        way_out = f"envbuild knows the archives of Debian {' and '.join(platform().releases)}. "
        way_out += "Name this one's under 'apt_repositories', " if installed else "It has no dpkg: "
        raise MatrixError([Problem(place_of(first), cause, way_out + "take the package from conda instead.")])
    versions = {file.name: Version(file.version) for file in installed}
    from_its_source = _admits(question)

    def admits(file: Artifact) -> bool:
        is_newer = file.name not in versions or Version(file.version) > versions[file.name]
        return file.source == _IN_IMAGE or (is_newer and from_its_source(file))

    def attempt(security: bool) -> Groups:
        lists = debian.lists(base.release, security=security) if is_known else []
        whole = replace(question, wanted={BASE: tuple(versions), **question.wanted})
        groups = Solver([*lists, *others], [*installed, *preferred], admits).solve(whole, ())
        return {**groups, BASE: tuple(file for file in groups[BASE] if file.source != _IN_IMAGE)}

    try:
        return attempt("security" in question.given)
    except InputError as error:
        if not is_known or isinstance(error, MatrixError) or "security" in question.given:
            raise
        # An image with security updates needs the matching -dev packages.
        return attempt(True)


def _named_lists(fetcher: Fetcher, question: Question) -> list[PackageList]:
    origins = AptOrigin.from_given(question.given)
    return [repository_list(fetcher, origin, question.given["release"]) for origin in origins]


def _admits(question: Question) -> Callable[[Artifact], bool]:
    origins = AptOrigin.from_given(question.given)
    ties = [(pattern, origin.name) for origin in origins for pattern in origin.packages]
    named = {origin.name for origin in origins}

    def admits(file: Artifact) -> bool:
        if tied := [source for pattern, source in ties if fnmatchcase(file.name, pattern)]:
            return file.source in tied
        return file.source in named or file.source.startswith("debian")

    return admits


def _installed(status: bytes) -> list[Artifact]:
    """dpkg's database, read as a package list. No such file is ever fetched, so its hash is only a name."""
    entries = [
        entry + b"\nFilename: installed\nSize: 0\nSHA256: " + hashlib.sha256(entry).hexdigest().encode()
        for entry in re.split(rb"\n\n+", status.strip())
        if re.search(rb"(?m)^Status: \S+ ok installed$", entry)
        and re.search(rb"(?m)^Architecture: (amd64|all)$", entry)
    ]
    return PackageList(b"\n\n".join(entries), _IN_IMAGE, None).everything()
