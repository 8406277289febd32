"""Solve conda packages with rattler, on channel indexes that our own client fetches."""

import asyncio
import hashlib
import re
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import rattler
import zstandard
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from rattler.exceptions import InvalidMatchSpecError, SolverError

from envbuild import atomic, progress
from envbuild.errors import InputError, MatrixError, Problem, suggest
from envbuild.lock.layering import share_out
from envbuild.lock.model import Groups, Question
from envbuild.matrix.text import place_of
from envbuild.net.http import Unavailable, first_of
from envbuild.net.sources import CONDA_FORGE
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_SUBDIRS = ("linux-64", "noarch")
_FRESH_SECONDS = 1800
_ALWAYS_VIRTUAL = {"__unix": "0", "__linux": "5.10"}
_DISTRIBUTION = re.compile(
    r"site-packages/([^/-]+)-([^/-]+?)(?:-py[\d.]+[^/]*?)?\.(?:dist-info|egg-info|egg)\b"
)


class CondaResolver:
    def __init__(self, fetcher: Fetcher, *, refresh: bool = False) -> None:
        self._fetcher = fetcher
        self._refresh = refresh
        self._indexes: list[rattler.SparseRepoData] = []

    def single(self, spec: str) -> Artifact:
        records = self._matching([spec])[spec]
        return _artifact(max(records, key=lambda record: (record.version, record.build_number)))

    def solve(self, question: Question, preferred: Sequence[Artifact]) -> Groups:
        specs = [spec for specs in question.wanted.values() for spec in specs]
        self._matching(specs)
        kept = {file.name: file for file in reversed(preferred)}
        virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in (_ALWAYS_VIRTUAL | dict(question.given)).items()
            if name.startswith("__")
        ]
        solving = rattler.solve_with_sparse_repodata(
            [_match_spec(spec) for spec in specs],
            self._channel(),
            locked_packages=[self._record(file) for file in kept.values()],
            virtual_packages=virtual,
        )
        try:
            records = asyncio.run(solving)
        except SolverError as error:
            explanation = "\n".join(line[:200] for line in str(error).splitlines()[:30])
            raise InputError(
                f"the conda packages cannot be installed together:\n{explanation}",
                "Loosen or remove one of the versions above.",
            ) from error
        by_hash = {file.sha256: file for file in preferred}
        new = [_artifact(record) for record in records]
        self._fetcher.start(file for file in new if file.sha256 not in by_hash and _is_python_package(file))
        files = {file.name: by_hash.get(file.sha256) or self._with_distributions(file) for file in new}
        depends = {file.name: [_name(spec) for spec in file.depends] for file in new}
        shared = share_out(
            {group: map(_name, specs) for group, specs in question.wanted.items()},
            lambda name: [needed for needed in depends[name] if needed in files],
        )
        return {group: tuple(files[name] for name in names) for group, names in shared.items()}

    def _matching(self, specs: Iterable[str]) -> dict[str, list[rattler.RepoDataRecord]]:
        found, problems = {}, []
        for spec in specs:
            wish = _match_spec(spec)
            named = [record for index in self._channel() for record in index.load_records(_name(spec))]
            found[spec] = [record for record in named if wish.matches(record)]
            if not named:
                names = {name for index in self._channel() for name in index.package_names()}
                way_out = suggest(_name(spec), names)
            elif not found[spec]:
                offered = [str(version) for version in sorted({record.version for record in named})]
                way_out = f"Its newest versions there are {', '.join(offered[-12:])}."
            else:
                continue
            problems.append(Problem(place_of(spec), f"{CONDA_FORGE} has no package {spec}", way_out))
        if problems:
            raise MatrixError(problems)
        return found

    def _channel(self) -> list[rattler.SparseRepoData]:
        if not self._indexes:
            paths = first_of(
                self._fetcher.sources.addresses(CONDA_FORGE),
                lambda root: [self._repodata(f"{root}/{subdir}") for subdir in _SUBDIRS],
                f"the index of {CONDA_FORGE}",
            )
            channel = rattler.Channel(CONDA_FORGE)
            self._indexes = [
                rattler.SparseRepoData(channel, *pair) for pair in zip(_SUBDIRS, paths, strict=True)
            ]
        return self._indexes

    def _repodata(self, folder: str) -> Path:
        path = self._fetcher.store.folder("indexes") / f"{hashlib.sha256(folder.encode()).hexdigest()}.json"
        if not self._refresh and path.exists() and 0 <= time.time() - path.stat().st_mtime < _FRESH_SECONDS:
            return path
        http = self._fetcher.http
        with (
            progress.bar("conda index", None) as report,
            tempfile.TemporaryFile(dir=path.parent) as packed,
            atomic.replacing(path) as plain,
        ):
            try:
                http.download(f"{folder}/repodata.json.zst", packed, report)
                packed.seek(0)
                zstandard.ZstdDecompressor().copy_stream(packed, plain)
            except zstandard.ZstdError as error:
                raise Unavailable("its index is damaged") from error
            except Unavailable as why:
                if why.status != 404:
                    raise
                http.download(f"{folder}/repodata.json", plain, report)
        return path

    def _record(self, file: Artifact) -> rattler.RepoDataRecord:
        """The channel's record of a locked file; or, if it has been withdrawn, one made from the lock."""
        for index in self._channel():
            for record in index.load_records(file.name, rattler.PackageFormatSelection.BOTH):
                if record.file_name == file.filename:
                    return record
        package = rattler.PackageRecord(
            name=file.name,
            version=file.version,
            build=rattler.BuildString.new_unchecked(conda_build(file)),
            build_number=0,
            subdir=file.path.partition("/")[0],
            depends=list(file.depends),
            constrains=list(file.conflicts),
            sha256=bytes.fromhex(file.sha256),
            size=file.size,
        )
        root = rattler.Channel(file.source).base_url
        return rattler.RepoDataRecord(package, file.filename, root + file.path, root)

    def _with_distributions(self, file: Artifact) -> Artifact:
        """Names differ between conda and PyPI, so ask the package itself what pip will find installed."""
        if not _is_python_package(file):
            return file
        found = set()
        for info, content in archives.members(self._fetcher.path(file), file.filename, conda_part="info"):
            if content and info.name in ("info/files", "info/paths.json"):
                for name, version in _DISTRIBUTION.findall(content.read().decode(errors="replace")):
                    try:
                        found.add(f"{canonicalize_name(name)}=={Version(version)}")
                    except InvalidVersion:
                        continue
                break
        return file.model_copy(update={"provides": tuple(sorted(found))})


def conda_build(file: Artifact) -> str:
    return file.filename.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]


def _is_python_package(file: Artifact) -> bool:
    return any(_name(spec) == "python" for spec in file.depends)


def _name(spec: str) -> str:
    return re.split(r"[ =<>!~\[]", spec)[0].lower()


def _match_spec(spec: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(str(spec))
    except InvalidMatchSpecError as error:
        problem = Problem(
            place_of(spec), f"{spec!r} is not a conda package: {error}", "Write it like hdf5=1.12."
        )
        raise MatrixError([problem]) from error


def _artifact(record: rattler.RepoDataRecord) -> Artifact:
    if record.sha256 is None:
        raise InputError(f"the channel gives no SHA-256 for {record.file_name}", "Ask for another version.")
    return Artifact(
        kind="conda",
        name=record.name.normalized,
        version=str(record.version),
        source=CONDA_FORGE,
        path=f"{record.subdir}/{record.file_name}",
        sha256=record.sha256.hex(),
        size=record.size,
        license=record.license,
        depends=tuple(record.depends),
        conflicts=tuple(record.constrains),
    )
