"""Turn the packages of another tool's file into envbuild's requirements."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qsl, unquote

from packaging.utils import canonicalize_name

from envbuild.base.logins import quote_logins
from envbuild.base.parsing.text import Text, located
from envbuild.errors import InputError, MatrixError, Place, Problem
from envbuild.net.urls import is_remote, redact
from envbuild.project import pythons
from envbuild.project.conda_file import CondaFile
from envbuild.project.lock_files.source import Source
from envbuild.project.requirements_file import RequirementLine
from envbuild.sources.conda.spec import ListedPackage, parse_conda
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.request import ListedFile, OtherHash, Tie
from envbuild.sources.pypi.spec import ARCHIVES, parse_pip

File = tuple[str, str]
"""A file's name or address, and its hash as ALGORITHM:HEX. Either may be empty."""

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


class Entries:
    """Collects the packages of one file in `result`."""

    def __init__(self, source: Source, *, uses_conda: bool = False) -> None:
        self._source = source
        self.result = CondaFile(uses_conda=uses_conda)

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
            cause = f"the entry for {redact(name)[:200]!r} cannot be read"
            self.result.refused.append((name, Problem(place, cause, self._source.repair)))

    def option(self, option: str, value: str = "") -> None:
        self.result.pip.options.append((option, self._source.address(value)))

    def tie(self, pattern: str, address: Text, marker: str = "") -> None:
        """Take the packages that match a pattern only from one index. An empty address stands for PyPI."""
        if pythons.ever_applies(marker, self._source.platform):
            self.result.pip.ties.append(Tie(canonicalize_name(pattern), address, marker))

    def pinned(self, name: str, version: str | None) -> str:
        """Return the specifier for a locked version."""
        if not version or not re.fullmatch(r"\w[\w.!+-]*", version):
            raise InputError(f"{redact(name)[:200]!r} has no valid version", self._source.repair)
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
        if not all(map(_NAME.fullmatch, [name or "a" * wanted.startswith("@"), *extras])):
            raise InputError(f"{redact(name)[:200]!r} is not a package's name", self._source.repair)
        if not unquote(wanted + marker).isprintable():
            raise InputError(f"there is a control character in the entry for {name}", self._source.repair)
        self.leave_out([name])
        if not pythons.ever_applies(marker, self._source.platform):
            return
        text = name + (f"[{','.join(extras)}]" if extras else "") + wanted if name else wanted[1:].strip()
        line = parse_pip(text + (f" ; {marker}" if marker else ""))
        line = replace(line, editable=editable and line.is_direct, extras=tuple(extras))
        # The hash that some tools give a folder or a repository is not that of a file.
        is_folder = line.git or (line.path and not line.path.endswith(ARCHIVES))
        listed = () if is_folder else self._listed(line.name, files, place)
        address = None
        if index:
            # A workspace's index is written in another file, which a folder's path is relative to.
            address = index if isinstance(index, Text) else self._source.address(index)
            self.tie(line.name, address, line.marker)
        hashes = tuple(one.sha256 for one in listed)
        others = () if is_folder or listed else tuple(self._other_hashes(line.name, files, place))
        self.result.pip.requirements.append(
            RequirementLine(line, located(str(line), place), hashes, listed, address, others)
        )

    def pip_file(
        self, name: str, version: str | None, file: File, place: Place, editable: bool = False
    ) -> None:
        """Add a pip package of which the lock gives one file or folder, and no index."""
        wanted = self.pinned(name, version) if is_on_pypi(file[0]) else at(file[0])
        self.pip(name, wanted, place, files=[file], editable=editable)

    def constraint(self, text: str, place: Place) -> None:
        line = parse_pip(text)
        self.result.pip.constraints.append(RequirementLine(line, located(str(line), place)))

    def _listed(self, name: str, files: Sequence[File], place: Place) -> tuple[ListedFile, ...]:
        """Return the files that have a SHA-256, without those for other platforms if any are left."""
        listed = []
        for address, written in files:
            algorithm, _, digest = written.lower().rpartition(":")
            if not digest or algorithm not in ("", "sha256"):
                continue
            if not re.fullmatch("[0-9a-f]{64}", digest):
                cause = f"a hash of {name} is not a SHA-256"
                raise self._source.error(self._source.place_of(written.rpartition(":")[2]), cause)
            listed.append(
                ListedFile(name, _filename(address), digest, self._source.place_of_hash(digest, place))
            )
        return tuple(
            [one for one in listed if pythons.ever_installable(one.filename, self._source.platform)] or listed
        )

    def _other_hashes(self, name: str, files: Sequence[File], place: Place) -> Iterator[OtherHash]:
        for address, written in files:
            algorithm, _, digest = written.lower().rpartition(":")
            if not digest:
                continue
            if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
                raise InputError(
                    f"{name} has a hash of the unknown kind {algorithm[:20]!r}", self._source.repair
                )
            yield OtherHash(
                name, _filename(address), algorithm, digest, self._source.place_of_hash(digest, place)
            )

    def conda(self, url: str, digest: str, place: Place) -> None:
        """Add a conda package by the address of its file. `digest` is a SHA-256, an MD5 or empty."""
        url = quote_logins(url.partition("#")[0])
        line = parse_conda(_with_plain_name(url))
        if not (line.build and line.channel):
            raise InputError(
                f"{redact(url)[:200]!r} is not the address of a conda package", self._source.repair
            )
        if not re.fullmatch("([0-9a-f]{32}){0,2}", digest := digest.lower()):
            raise InputError(f"the hash of {line.name} is not a SHA-256 or an MD5", self._source.repair)
        self.result.packages.append((replace(line, channel=channel_name(line.channel)), place))
        if digest:
            filename, where = unquote(url.rpartition("/")[2]), self._source.place_of_hash(digest, place)
            self.result.listed[line.name] = ListedPackage(line.name, filename, digest, where)

    def channels(self, addresses: Iterable[str]) -> None:
        self.result.channels += (
            located(channel_name(one), one.place) for one in map(self._source.address, addresses)
        )

    def leave_out(self, names: Iterable[str]) -> None:
        """Note that the file has these packages too, for other platforms or groups."""
        self.result.names.update(map(canonicalize_name, names))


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
        detail |= {"git": re.sub(r"(://[^/]*/[^@]*)@.*", r"\1", url), "rev": commit}
    return "@ " + poetry.location(detail)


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


def _with_plain_name(url: str) -> str:
    folder, slash, filename = url.rpartition("/")
    return folder + slash + unquote(filename)
