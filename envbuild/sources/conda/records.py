"""Convert specs and locked files to the forms that rattler takes."""

import datetime
import re
from collections.abc import Iterable

import rattler
from rattler.exceptions import InvalidMatchSpecError

from envbuild.base.parsing.text import place_of
from envbuild.base.platforms import Platform
from envbuild.errors import MatrixError, Problem
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import conda_build, package_name
from envbuild.sources.model import end_of
from envbuild.store.artifact import Artifact


def record_from_file(file: Artifact) -> rattler.RepoDataRecord:
    package = rattler.PackageRecord(
        name=file.name,
        version=file.version,
        build=rattler.BuildString.new_unchecked(conda_build(file)),
        build_number=0,
        subdir=file.path.partition("/")[0],
        depends=list(file.depends),
        extra_depends={name: list(specs) for name, specs in file.extra_depends},
        constrains=list(file.conflicts),
        sha256=bytes.fromhex(file.sha256),
        size=file.size,
    )
    root = rattler.Channel(file.repository).base_url
    return rattler.RepoDataRecord(package, file.filename, root + file.path, root)


def counterpart(
    file: Artifact, records: Iterable[rattler.RepoDataRecord], day: datetime.date | None
) -> rattler.RepoDataRecord | None:
    """Return the newest build, up to `day`, with the version and the variant of another platform's file."""
    same = [
        one
        for one in records
        if str(one.version) == file.version and _variant(str(one.build)) == _variant(conda_build(file))
        if not (day and one.timestamp and one.timestamp > end_of(day))
    ]
    return max(same, key=lambda one: (one.build_number, one.file_name.endswith(".conda")), default=None)


def _variant(build: str) -> list[str]:
    """Return what is left of a build string, such as cpu_py311h1234abc_2, without its hash and number."""
    return [part for part in re.sub("h[0-9a-f]{7}", "", build).split("_") if part and not part.isdigit()]


def inherited_record(text: str, platform: Platform) -> rattler.RepoDataRecord:
    """Return a record for a base image's package. It lists no dependencies, since those are installed."""
    name, version, build = text.split("=")
    path = f"{platform.conda_subdir}/{name}-{version}-{build}.conda"
    return record_from_file(
        Artifact(kind="conda", name=name, version=version, repository=CONDA_FORGE, path=path, sha256="0" * 64)
    )


def exceeds(records: Iterable[rattler.RepoDataRecord], limit: str) -> bool:
    """Return whether the package that a spec limits is among the records, at a version beyond it."""
    name, allowed = package_name(limit), match_spec(limit)
    return any(one.name.normalized == name and not allowed.matches(one) for one in records)


def match_spec(spec: str) -> rattler.MatchSpec:
    try:
        return rattler.MatchSpec(str(spec))
    except InvalidMatchSpecError as error:
        problem = Problem(
            place_of(spec), f"{spec!r} is not a conda package: {error}", "Write it like hdf5=1.12."
        )
        raise MatrixError([problem]) from error
