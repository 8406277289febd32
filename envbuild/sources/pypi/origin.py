"""Decide where a Python package comes from.

It comes from the first of the user's indexes that has a project of that name. Anyone can publish any free
name on PyPI, so PyPI is merged with such an index only where that merely mirrors PyPI's own files.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pypi_simple import DistributionPackage

from envbuild.base.hashing import sha256_of
from envbuild.errors import HostError
from envbuild.net import transport
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.request import PipOptions
from envbuild.sources.pypi.target import TargetPython
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.sources.pypi.listing import IndexPages


@dataclass(frozen=True)
class Origin:
    """The indexes that one project's files are taken from."""

    indexes: tuple[str, ...]
    namesakes: tuple[str, ...] = ()
    """The other indexes that were seen to have a project of that name."""


class Origins:
    """Finds the origins of projects under one environment's options.

    An index that cannot be read is an error, and never a reason to look in the next one. `asked` are the
    projects that the user asks for by name.
    """

    def __init__(
        self,
        pages: "IndexPages",
        fetcher: Fetcher,
        options: PipOptions,
        target: TargetPython,
        asked: Sequence[str],
    ) -> None:
        self._pages = pages
        self._fetcher = fetcher
        self._options = options
        self._target = target
        self._asked = asked
        self._hashed = {name for name, _ in options.hashes}
        self._found: dict[str, Origin] = {}

    def of(self, name: str) -> Origin:
        if name not in self._found:
            self._found[name] = self._find(name)
        return self._found[name]

    def files(self, index: str, name: str) -> list[DistributionPackage]:
        """Return the files that one index has of a project."""
        flat, dated = index in self._options.flat, self._target.as_of is not None
        return self._pages.files(index, name, flat=flat, dated=dated, others=self._asked)

    def _find(self, name: str) -> Origin:
        indexes = self._options.searched(name, self._target)
        # A hash names the very file, so no namesake can take its place.
        if len(indexes) < 2 or name in self._hashed:
            return Origin(indexes)
        having = [index for index in indexes if self.files(index, name)]
        if len(having) < 2:
            return Origin(tuple(having) or indexes)
        # An index that mirrors PyPI has PyPI's namesakes too, so it must not hide a later one.
        for index in having:
            if index != DEFAULT_INDEX and not self._mirrors_pypi(index, name, having):
                return Origin((index,), tuple(other for other in having if other != index))
        return Origin(tuple(having))

    def _mirrors_pypi(self, index: str, name: str, having: Sequence[str]) -> bool:
        """Return whether every file that an index has of a project is one of PyPI's."""
        try:
            public = {file.filename: file for file in self.files(DEFAULT_INDEX, name)}
        except HostError as error:
            cause = (
                f"the indexes {' and '.join(map(repr, having))} each have a project '{name}', and only PyPI "
                f"can tell which of them mirrors it: {error.cause}"
            )
            way_out = f"Under 'indexes', list {name} in the 'packages' of the one that you mean."
            raise HostError(cause, way_out) from error
        files = self.files(index, name)
        if any(file.filename not in public for file in files):
            return False
        unproven = []
        for file in files:
            theirs = public[file.filename]
            if kinds := file.digests.keys() & theirs.digests.keys():
                if any(file.digests[kind].lower() != theirs.digests[kind].lower() for kind in kinds):
                    return False
            elif file.url != theirs.url:
                unproven.append(file)
        return all(
            self._sha256(file) == self._sha256(public[file.filename]) for file in self._sample(unproven)
        )

    def _sample(self, files: list[DistributionPackage]) -> list[DistributionPackage]:
        """Return those of the files without a hash whose content is to be compared with PyPI's.

        A mirror may have gigabytes of one project, so only the last file that suits the image is downloaded.
        """
        if all(transport.path_of(file.url) for file in files):
            return files
        suitable = [file for file in files if self._target.can_install(file.filename)]
        return (suitable or files)[-1:]

    def _sha256(self, file: DistributionPackage) -> str:
        if "sha256" not in file.digests and (path := transport.path_of(file.url)):
            return sha256_of(path)
        return hashed(self._fetcher, file)


def hashed(fetcher: Fetcher, file: DistributionPackage) -> str:
    """Return a file's SHA-256. If the index gives none, download the file to compute it."""
    if "sha256" not in file.digests:
        # Save the hash in the cached page, so that the file is downloaded only once.
        file.digests["sha256"], file.size = fetcher.pin(file.url, file.filename)
    return file.digests["sha256"].lower()
