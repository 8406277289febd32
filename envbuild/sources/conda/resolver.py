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
_LOOSEN_HINT = (
    "For an environment.yml, 'conda_pins: versions' or 'names' loosens every entry; 'skip' drops one."
)


class CondaResolver:
    """Resolves conda packages, and finds out which Python distributions they contain."""

    def __init__(self, channels: ChannelIndexes, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._channels = channels
        self._inspected: dict[str, Artifact] = {}

    def resolve_file(self, request: FileRequest, name: str) -> Artifact:
        spec, platform = request.spec, request.platform
        channels = [parse_conda(spec).channel or CONDA_FORGE]
        self._check_exists([spec], channels, platform)
        records = self._matching(spec, channels, platform)
        return self._artifact(max(records, key=lambda record: (record.version, record.build_number)))

    def resolve(self, request: CondaRequest, preferred: Sequence[Artifact], base: BaseShell | None) -> Groups:
        channels, day, platform = request.channels, request.as_of, request.platform
        inherited = {text.partition("=")[0]: text for text in request.installed}
        specs = [spec for specs in request.specs.values() for spec in specs]
        if replaced := request.replaced_channels:
            say(f"Using {' and '.join(channels)} in place of the channel {' and '.join(replaced)}")
            specs = [self._drop_missing_build(spec, channels, platform) for spec in specs]
        new = [spec for spec in specs if package_name(spec) not in inherited]
        self._check_exists(new, channels, platform)
        late = self._added_after_date(new, channels, platform, day) if day else []
        preferred = [file for file in preferred if file.repository in channels and file.name not in inherited]
        self._inspected |= {file.sha256: file for file in preferred}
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
            records = overlap.solve_within_bounds(attempt)
        except SolverError as error:
            dated = f" as of {day}" if day else ""
            explanation = "\n".join(line[:200] for line in str(error).splitlines()[:30])
            raise InputError(
                f"the conda packages cannot be installed together{dated}:\n{explanation}",
                f"Loosen or remove one of the versions above. {_LOOSEN_HINT}",
            ) from error
        if day:
            self._refuse_undated(records, specs)
        files = {file.name: file for file in self._with_distributions(records)}
        assigned = assign_to_groups(
            {
                group: [name for name in map(package_name, specs) if name in files]
                for group, specs in request.specs.items()
            },
            lambda name: [needed for needed in map(package_name, files[name].depends) if needed in files],
        )
        left_to_pip = overlap.left_to_pip(files.values())
        return {
            group: tuple(files[n] for n in names if n not in left_to_pip) for group, names in assigned.items()
        }

    def _python_packages(self, records: _Records) -> Iterator[tuple[str, str]]:
        """Yield the name of each Python package, with the name==version that pip would see for it.

        Guesses from conda's own names come first, because finding the real names requires a download.
        """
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

    def _drop_missing_build(self, spec: str, channels: Sequence[str], platform: Platform) -> str:
        """Return the spec without its build string if the channels have no such build."""
        line = parse_conda(spec)
        if not line.build or self._matching(spec, channels, platform):
            return spec
        return located(str(replace(line, bounds=f"={line.version}")), place_of(spec))

    def _check_exists(self, specs: Iterable[str], channels: Sequence[str], platform: Platform) -> None:
        problems = []
        for spec in (spec for spec in specs if not self._matching(spec, channels, platform)):
            line = parse_conda(spec)
            if named := self._matching(str(replace(line, bounds="")), channels, platform):
                way_out = _nearest_versions_hint({record.version for record in named}, line)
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
        """Return undated records for the pinned packages that reached their channel only after `day`.

        conda-forge added many old versions years after their release, so `as_of` does not apply to a package
        that is pinned to a version. For a package that is too new and not pinned, raise MatrixError.
        """
        exempt: _Records = []
        for spec in specs:
            found = self._matching(spec, channels, platform)
            days = [record.timestamp.date() if record.timestamp else day for record in found]
            if (first := min(days)) <= day:
                continue
            if not parse_conda(spec).version:
                way_out = f"It came on {first}: give its version, or move conda's as_of."
                raise MatrixError([Problem(place_of(spec), f"there is no {spec} as of {day}", way_out)])
            say(f"Taking {spec}, though it came to its channel only on {first}")
            earliest = (one for one, added in zip(found, days, strict=True) if (added - first).days <= 1)
            exempt += (_record_from_file(self._artifact(record)) for record in earliest)
        return exempt

    def _refuse_undated(self, records: _Records, specs: Iterable[str]) -> None:
        """Raise InputError for a package that has no date and is not pinned, since `as_of` cannot check it.

        conda-forge is exempt, because only its packages from before 2018 have no date.
        """
        versions = {line.name: line.version for line in map(parse_conda, specs)}
        for record in records:
            name, channel = record.name.normalized, self._channels.name_of(record)
            if not record.timestamp and channel != CONDA_FORGE and versions.get(name) != str(record.version):
                raise InputError(
                    f"the channel '{channel}' gives no date for {record.file_name}, which as_of needs",
                    f"Ask for one version, as in {name}={record.version}, or drop conda's as_of.",
                )

    def _record(self, file: Artifact, platform: Platform) -> rattler.RepoDataRecord:
        """Return the channel's record of a locked file, or one made from the lock if it has been removed."""
        for index in self._channels.indexes(platform, file.repository):
            for record in index.load_records(file.name, rattler.PackageFormatSelection.BOTH):
                if record.file_name == file.filename:
                    return record
        return _record_from_file(file)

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
        """Return the records as files, with `provides` set to the Python distributions in each.

        Names differ between conda and PyPI, so each package's file list is read to see what pip will find
        installed.
        """
        files = [self._artifact(record) for record in records]
        uninspected = [
            file for file in files if file.sha256 not in self._inspected and _is_python_package(file)
        ]
        self._fetcher.start(uninspected)
        for file in uninspected:
            paths = ""
            for info, content in archives.members(self._fetcher.path(file), file.filename, metadata=True):
                if content and info.name in ("info/files", "info/paths.json"):
                    paths = content.read().decode(errors="replace")
                    break
            self._inspected[file.sha256] = file.model_copy(update={"provides": distributions_in(paths)})
        return [
            self._inspected.get(file.sha256, file).model_copy(update={"repository": file.repository})
            for file in files
        ]


def _nearest_versions_hint(versions: set[rattler.Version], line: CondaRequirement) -> str:
    """Return a hint that lists the available versions closest to the requested one."""
    available = sorted(versions)
    if not line.version:
        return f"Its newest versions there are {', '.join(map(str, available[-12:]))}."
    if line.build and line.version in map(str, available):
        return f"It has that version, in other builds. {_LOOSEN_HINT}"
    position = bisect.bisect(available, rattler.Version(line.version))
    near = ", ".join(map(str, available[max(0, position - 4) : position + 4]))
    return f"The nearest versions there are {near}. One under the matrix's 'conda' replaces a file's entry."


def _record_from_file(file: Artifact) -> rattler.RepoDataRecord:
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
    """Return a record for a base image's package. It lists no dependencies, since those are installed."""
    name, version, build = text.split("=")
    path = f"{platform.conda_subdir}/{name}-{version}-{build}.conda"
    return _record_from_file(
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
