"""Solve conda packages with rattler."""

import asyncio
import bisect
import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import rattler
from packaging.utils import canonicalize_name
from rattler.exceptions import InvalidMatchSpecError, SolverError

from envbuild.errors import InputError, MatrixError, Problem, suggest
from envbuild.parsing.text import located, place_of
from envbuild.platforms import Platform
from envbuild.progress import say
from envbuild.sources.conda.channels import ChannelIndexes
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.overlap import Overlap
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import CondaRequirement, conda_build, package_name, parse_conda
from envbuild.sources.layering import assign_to_groups
from envbuild.sources.model import FileRequest, Groups, end_of
from envbuild.sources.protocol import BaseShell
from envbuild.sources.pypi.distributions import distributions_in
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_ALWAYS_VIRTUAL = {"__unix": "0", "__linux": "5.10"}
_Records = list[rattler.RepoDataRecord]
_LOOSER = "For an environment.yml, 'conda_pins: versions' or 'names' loosens every entry; 'skip' drops one."


class CondaResolver:
    def __init__(self, channels: ChannelIndexes, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._channels = channels
        self._opened: dict[str, Artifact] = {}

    def resolve_file(self, request: FileRequest, name: str) -> Artifact:
        spec, platform = request.spec, request.platform
        channels = [parse_conda(spec).channel or CONDA_FORGE]
        self._refuse_absent([spec], channels, platform)
        records = self._matching(spec, channels, platform)
        return self._artifact(max(records, key=lambda record: (record.version, record.build_number)))

    def resolve(self, request: CondaRequest, preferred: Sequence[Artifact], base: BaseShell | None) -> Groups:
        channels, day, platform = request.channels, request.as_of, request.platform
        inherited = {text.partition("=")[0]: text for text in request.installed}
        specs = [spec for specs in request.specs.values() for spec in specs]
        if replaced := request.replaced_channels:
            say(f"Using {' and '.join(channels)} in place of the channel {' and '.join(replaced)}")
            specs = [self._without_foreign_build(spec, channels, platform) for spec in specs]
        new = [spec for spec in specs if package_name(spec) not in inherited]
        self._refuse_absent(new, channels, platform)
        late = self._added_after_date(new, channels, platform, day) if day else []
        preferred = [file for file in preferred if file.repository in channels and file.name not in inherited]
        self._opened |= {file.sha256: file for file in preferred}
        kept = [
            self._record(file, platform)
            for file in {file.name: file for file in reversed(preferred)}.values()
        ]

        overlap = Overlap(request.pip, self._python_packages)

        def attempt(constraints: Iterable[str]) -> _Records:
            solving = rattler.solve_with_sparse_repodata(
                [_match_spec(spec) for spec in specs],
                self._channels.indexes(platform, *channels),
                locked_packages=kept,
                additional_packages=late,
                pinned_packages=[_inherited_record(text, platform) for text in inherited.values()],
                virtual_packages=_virtual(request.virtual),
                constraints=list(constraints),
                channel_priority=rattler.ChannelPriority.Flexible,
                exclude_newer=end_of(day) if day else None,
                timestamp_policy="allow-missing",
            )
            return [record for record in asyncio.run(solving) if record.name.normalized not in inherited]

        try:
            records = overlap.settle(attempt)
        except SolverError as error:
            dated = f" as of {day}" if day else ""
            explanation = "\n".join(line[:200] for line in str(error).splitlines()[:30])
            raise InputError(
                f"the conda packages cannot be installed together{dated}:\n{explanation}",
                f"Loosen or remove one of the versions above. {_LOOSER}",
            ) from error
        if day:
            self._refuse_undated(records, specs)
        files = {file.name: file for file in self._with_distributions(records)}
        shared = assign_to_groups(
            {
                group: [name for name in map(package_name, specs) if name in files]
                for group, specs in request.specs.items()
            },
            lambda name: [needed for needed in map(package_name, files[name].depends) if needed in files],
        )
        pips = overlap.left_to_pip(files.values())
        return {group: tuple(files[n] for n in names if n not in pips) for group, names in shared.items()}

    def _python_packages(self, records: _Records) -> Iterator[tuple[str, str]]:
        """Each with what pip would call it. Equal names come first, since the others take a download."""
        for file in filter(_is_python_package, map(self._artifact, records)):
            yield file.name, f"{canonicalize_name(file.name)}=={file.version}"
        for file in self._with_distributions(records):
            yield from ((file.name, text) for text in file.provides)

    def _matching(self, spec: str, channels: Sequence[str], platform: Platform) -> _Records:
        line = parse_conda(spec)
        wanted = _match_spec(located(line.name + line.bounds, place_of(spec)))
        indexes = self._channels.indexes(platform, *([line.channel] if line.channel else channels))
        return [
            record for index in indexes for record in index.load_records(line.name) if wanted.matches(record)
        ]

    def _without_foreign_build(self, spec: str, channels: Sequence[str], platform: Platform) -> str:
        line = parse_conda(spec)
        if not line.build or self._matching(spec, channels, platform):
            return spec
        return located(str(replace(line, bounds=f"={line.version}")), place_of(spec))

    def _refuse_absent(self, specs: Iterable[str], channels: Sequence[str], platform: Platform) -> None:
        problems = []
        for spec in (spec for spec in specs if not self._matching(spec, channels, platform)):
            line = parse_conda(spec)
            if named := self._matching(str(replace(line, bounds="")), channels, platform):
                way_out = _nearest({record.version for record in named}, line)
            else:
                indexes = self._channels.indexes(platform, *channels)
                close = suggest(line.name, {name for index in indexes for name in index.package_names()})
                way_out = f"{close} Or" if close.startswith("Did") else "Name its channel, or"
                way_out += f" list it under 'pip'; 'skip: [{line.name}]' drops it from an environment.yml."
            where = " or ".join([line.channel] if line.channel else channels)
            problems.append(Problem(place_of(spec), f"{where} has no package {spec}", way_out))
        if problems:
            raise MatrixError(problems)

    def _added_after_date(
        self, specs: Iterable[str], channels: Sequence[str], platform: Platform, day: datetime.date
    ) -> _Records:
        """conda-forge has taken in many old versions years later. One that is asked for passes the date."""
        passed: _Records = []
        for spec in specs:
            found = self._matching(spec, channels, platform)
            days = [record.timestamp.date() if record.timestamp else day for record in found]
            if (first := min(days)) <= day:
                continue
            if not parse_conda(spec).version:
                way_out = f"It came on {first}: give its version, or move conda's as_of."
                raise MatrixError([Problem(place_of(spec), f"there is no {spec} as of {day}", way_out)])
            say(f"Taking {spec}, though it came to its channel only on {first}")
            earliest = (one for one, came in zip(found, days, strict=True) if (came - first).days <= 1)
            passed += (_made_record(self._artifact(record)) for record in earliest)
        return passed

    def _refuse_undated(self, records: _Records, specs: Iterable[str]) -> None:
        """On conda-forge, only packages from before 2018 have no date."""
        versions = {line.name: line.version for line in map(parse_conda, specs)}
        for record in records:
            name, channel = record.name.normalized, self._channels.name_of(record)
            if not record.timestamp and channel != CONDA_FORGE and versions.get(name) != str(record.version):
                raise InputError(
                    f"the channel '{channel}' gives no date for {record.file_name}, which as_of needs",
                    f"Ask for one version, as in {name}={record.version}, or drop conda's as_of.",
                )

    def _record(self, file: Artifact, platform: Platform) -> rattler.RepoDataRecord:
        """The channel's record of a locked file; or, if it has been withdrawn, one made from the lock."""
        for index in self._channels.indexes(platform, file.repository):
            for record in index.load_records(file.name, rattler.PackageFormatSelection.BOTH):
                if record.file_name == file.filename:
                    return record
        return _made_record(file)

    def _artifact(self, record: rattler.RepoDataRecord) -> Artifact:
        if record.sha256 is None:
            raise InputError(
                f"the channel gives no SHA-256 for {record.file_name}", "Ask for another version."
            )
        return Artifact(
            kind="conda",
            name=record.name.normalized,
            version=str(record.version),
            repository=self._channels.name_of(record),
            path=f"{record.subdir}/{record.file_name}",
            sha256=record.sha256.hex(),
            size=record.size,
            license=record.license,
            depends=tuple(record.depends),
            conflicts=tuple(record.constrains),
        )

    def _with_distributions(self, records: _Records) -> list[Artifact]:
        """Names differ between conda and PyPI, so ask each package itself what pip will find installed."""
        files = [self._artifact(record) for record in records]
        unopened = [file for file in files if file.sha256 not in self._opened and _is_python_package(file)]
        self._fetcher.start(unopened)
        for file in unopened:
            paths = ""
            for info, content in archives.members(self._fetcher.path(file), file.filename, about=True):
                if content and info.name in ("info/files", "info/paths.json"):
                    paths = content.read().decode(errors="replace")
                    break
            self._opened[file.sha256] = file.model_copy(update={"provides": distributions_in(paths)})
        return [
            self._opened.get(file.sha256, file).model_copy(update={"repository": file.repository})
            for file in files
        ]


def _nearest(versions: set[rattler.Version], line: CondaRequirement) -> str:
    offered = sorted(versions)
    if not line.version:
        return f"Its newest versions there are {', '.join(map(str, offered[-12:]))}."
    if line.build and line.version in map(str, offered):
        return f"It has that version, in other builds. {_LOOSER}"
    place = bisect.bisect(offered, rattler.Version(line.version))
    near = ", ".join(map(str, offered[max(0, place - 4) : place + 4]))
    return f"The nearest versions there are {near}. One under the matrix's 'conda' replaces a file's entry."


def _made_record(file: Artifact) -> rattler.RepoDataRecord:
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
    root = rattler.Channel(file.repository).base_url
    return rattler.RepoDataRecord(package, file.filename, root + file.path, root)


def _inherited_record(text: str, platform: Platform) -> rattler.RepoDataRecord:
    """A base image's package, which has all that it needs already."""
    name, version, build = text.split("=")
    path = f"{platform.conda_subdir}/{name}-{version}-{build}.conda"
    return _made_record(
        Artifact(kind="conda", name=name, version=version, repository=CONDA_FORGE, path=path, sha256="0" * 64)
    )


def _virtual(versions: Mapping[str, str]) -> list[rattler.GenericVirtualPackage]:
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in (_ALWAYS_VIRTUAL | dict(versions)).items()
        if name.startswith("__")
    ]


def _is_python_package(file: Artifact) -> bool:
    return any(package_name(spec) == "python" for spec in file.depends)


def _match_spec(spec: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(str(spec))
    except InvalidMatchSpecError as error:
        problem = Problem(
            place_of(spec), f"{spec!r} is not a conda package: {error}", "Write it like hdf5=1.12."
        )
        raise MatrixError([problem]) from error
