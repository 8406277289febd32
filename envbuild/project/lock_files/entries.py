"""Turn the packages of another tool's file into envbuild's requirements."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

from packaging.utils import canonicalize_name

from envbuild.base.logins import quote_logins
from envbuild.base.logs import shorten
from envbuild.base.parsing.text import Text, located
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.net.urls import is_remote, redact
from envbuild.project import pythons
from envbuild.project.conda_file import FileDependencies
from envbuild.project.lock_files.source import Source
from envbuild.project.requirements_file import RequirementLine
from envbuild.sources.conda.spec import listed_file, parse_conda
from envbuild.sources.model import ListedFile
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.request import Tie
from envbuild.sources.pypi.spec import ARCHIVES, parse_pip

File = tuple[str, str]
"""A file's name or address, and its hash as ALGORITHM:HEX. Either may be empty."""
Hashes = Mapping[str, str | None]
"""A file's hashes in hex, by algorithm."""

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


class Entries:
    """Collects the packages of one file in `result`."""

    def __init__(self, source: Source, *, uses_conda: bool = False) -> None:
        self.source = source
        self.result = FileDependencies(uses_conda=uses_conda)

    @contextmanager
    def entry(self, name: str, place: Place) -> Iterator[None]:
        """Turn an error in one package into a problem that `skip` can dismiss."""
        try:
            yield
        except MatrixError:
            raise
        except InputError as error:
            self.result.refused.append((name, Problem(place, error.cause, error.way_out)))
        except ValueError:
            cause = f"the entry for {shorten(redact(name))!r} cannot be read"
            self.result.refused.append((name, Problem(place, cause, self.source.repair)))

    def option(self, option: str, value: str = "") -> None:
        self.result.pip.options.append((option, self.source.address(value)))

    def tie(self, pattern: str, address: Text, marker: str = "") -> None:
        """Take the packages that match a pattern only from one index. An empty address stands for PyPI."""
        if pythons.ever_applies(marker, self.source.platform):
            self.result.pip.ties.append(Tie(canonicalize_name(pattern), address, marker))

    def pinned(self, name: str, version: str | None) -> str:
        """Return the specifier for a locked version."""
        if not version or not re.fullmatch(r"\w[\w.!+-]*", version):
            raise self._damaged(f"{shorten(redact(name))!r} has no valid version")
        return f"=={version}"

    def pip(
        self,
        name: str,
        wanted: str,
        place: Place,
        *,
        marker: str = "",
        extras: Iterable[str] = (),
        editable: bool = False,
        files: Sequence[File] = (),
        index: str | None = None,
    ) -> None:
        """Add a pip package. `wanted` is a specifier, or `@ URL`, in which case `name` may be empty."""
        extras = sorted(extras)
        names = extras if not name and wanted.startswith("@") else [name, *extras]
        if not all(map(_NAME.fullmatch, names)):
            raise self._damaged(f"{shorten(redact(name))!r} is not a package's name")
        if not unquote(wanted + marker).isprintable():
            raise self._damaged(f"there is a control character in the entry for {name}")
        self.leave_out([name])
        if not pythons.ever_applies(marker, self.source.platform):
            return
        if not name:
            text = wanted.removeprefix("@").strip()
        elif extras:
            text = f"{name}[{','.join(extras)}]{wanted}"
        else:
            text = name + wanted
        line = parse_pip(text + (f" ; {marker}" if marker else ""))
        line = replace(line, editable=editable and line.is_direct, extras=tuple(extras))
        # The hash that some tools give a folder or a repository is not that of a file.
        is_folder = line.git or (line.path and not line.path.endswith(ARCHIVES))
        listed, others = self._hashes(line.name, () if is_folder else files, place)
        address = None
        if index:
            # A workspace's index is written in another file, which a folder's path is relative to.
            address = index if isinstance(index, Text) else self.source.address(index)
            self.tie(line.name, address, line.marker)
        hashes = tuple(one.digest for one in listed)
        self.result.pip.requirements.append(
            RequirementLine(line, located(str(line), place), hashes, listed, address, others)
        )

    def pip_file(
        self, name: str, version: str | None, url: str, hashes: Hashes, place: Place, editable: bool = False
    ) -> None:
        """Add a pip package of which the lock gives one file or folder, and no index."""
        wanted = self.pinned(name, version) if is_on_pypi(url) else at(url)
        self.pip(name, wanted, place, files=[(url, best_hash(hashes))], editable=editable)

    def _hashes(
        self, name: str, files: Sequence[File], place: Place
    ) -> tuple[tuple[ListedFile, ...], tuple[ListedFile, ...]]:
        """Return the files that have a SHA-256, or if none has one, the hashes of other kinds.

        Files for other platforms are left out, unless there are no others.
        """
        listed, others = [], []
        for address, written in files:
            algorithm, _, digest = written.lower().rpartition(":")
            if not digest:
                continue
            filename, where = _filename(address), self.source.place_of_hash(digest, place)
            if algorithm not in ("", "sha256"):
                others.append(ListedFile(name, filename, digest, where, algorithm))
            elif re.fullmatch("[0-9a-f]{64}", digest):
                listed.append(ListedFile(name, filename, digest, where))
            else:
                cause = f"a hash of {name} is not a SHA-256"
                raise self.source.error(self.source.place_of(written.rpartition(":")[2]), cause)
        if listed:
            usable = [one for one in listed if pythons.ever_installable(one.filename, self.source.platform)]
            return tuple(usable or listed), ()
        for one in others:
            if one.algorithm not in hashlib.algorithms_guaranteed or one.algorithm.startswith("shake"):
                raise self._damaged(f"{name} has a hash of the unknown kind {one.algorithm[:20]!r}")
        return (), tuple(others)

    def conda(self, url: str, digest: str, place: Place) -> None:
        """Add a conda package by the address of its file. `digest` is a SHA-256, an MD5 or empty."""
        url = quote_logins(url.partition("#")[0])
        folder, slash, quoted = url.rpartition("/")
        filename = unquote(quoted)
        line = parse_conda(folder + slash + filename)
        if not (line.build and line.channel):
            raise self._damaged(f"{shorten(redact(url))!r} is not the address of a conda package")
        digest = digest.lower()
        if not re.fullmatch("([0-9a-f]{32}){0,2}", digest):
            raise self._damaged(f"the hash of {line.name} is not a SHA-256 or an MD5")
        self.result.packages.append((replace(line, channel=channel_name(line.channel)), place))
        if digest:
            where = self.source.place_of_hash(digest, place)
            self.result.listed[line.name] = listed_file(line.name, filename, digest, where)

    def channels(self, addresses: Iterable[str]) -> None:
        self.result.channels += (
            located(channel_name(one), one.place) for one in map(self.source.address, addresses)
        )

    def leave_out(self, names: Iterable[str]) -> None:
        """Note that the file has these packages too, for other platforms or groups."""
        self.result.names.update(map(canonicalize_name, names))

    def _damaged(self, cause: str) -> InputError:
        return InputError(cause, self.source.repair)


def best_hash(hashes: Hashes) -> str:
    """Return the SHA-256 among a file's hashes, or else the first, as ALGORITHM:HEX. It may be empty."""
    for algorithm in ("sha256", *hashes):
        if digest := hashes.get(algorithm):
            return f"{algorithm}:{digest}"
    return ""


def _filename(address: str) -> str:
    return unquote(re.split("[?#]", address)[0].replace("\\", "/").rpartition("/")[2])


def at(location: str, subdirectory: str | None = None) -> str:
    """Return `@ URL` for a path, an archive's address, or a git address in the form that uv and pixi lock."""
    location = location.removeprefix("direct+")
    if not location.startswith("git+"):
        key = "url" if re.match(r"[A-Za-z][\w+]+:|\$\{", location) else "path"
        return "@ " + poetry.location({key: location.replace("\\", "/"), "subdirectory": subdirectory})
    url, _, commit = quote_logins(location).partition("#")
    if "=" in commit:  # This is pip's form already.
        return f"@ {location}"
    url, _, query = url.partition("?")
    detail = {"subdirectory": subdirectory, **dict(parse_qsl(query)), "git": url}
    if commit:
        detail |= {"git": without_ref(url), "rev": commit}
    return "@ " + poetry.location(detail)


def in_git(url: str, ref: str, subdirectory: str | None) -> str:
    """Return `@ URL` for a branch, a tag or a commit of a git repository."""
    return "@ " + poetry.location({"git": url, "rev": ref, "subdirectory": subdirectory})


def without_ref(url: str) -> str:
    """Return a git repository's address without the @REF at its end."""
    return re.sub(r"(://[^/]*/[^@]*)@.*", r"\1", url)


def is_on_pypi(url: str) -> bool:
    """Return whether a file's address has the layout of PyPI and of its public mirrors."""
    pattern = (
        r"https?://[^/@]+(/[^?#]*)?/packages/\w\w/\w\w/[0-9a-f]{60}/|https?://[^/@]+/packages/[\w.]+/\w/"
    )
    return bool(re.match(pattern, url))


def with_braces(address: str) -> str:
    """Return an address with each $VARIABLE written as ${VARIABLE}."""
    return re.sub(r"\$([A-Z_][A-Z0-9_]*)\b", r"${\1}", address)


def channel_name(address: str) -> str:
    """Return the name of a public channel, so that mirrors and the matrix's `channels` apply to it."""
    import rattler

    address = address.rstrip("/")
    if re.fullmatch(r"https?://[^/@]+(/anaconda)?/pkgs/(main|free|r|msys2)", address):
        return "defaults"
    root = rattler.Channel("name").base_url.rstrip("/").removesuffix("name")
    name = address.removeprefix(root)
    return name if is_remote(address) and not name.startswith("t/") else address
