"""Find the exact files that another tool's lock lists, and check their hashes."""

from collections.abc import Iterator, Sequence

import rattler

from envbuild.base.hashing import hash_of
from envbuild.errors import MatrixError, Problem
from envbuild.sources.conda.channels import ChannelIndexes
from envbuild.sources.conda.microarch import Records
from envbuild.sources.conda.records import match_spec
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.conda.spec import package_name, parse_conda
from envbuild.sources.model import ListedFile
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_WAY_OUT = "Check where the file came from, or correct the hash. 'conda_pins: versions' ignores the hashes."


def listed_records(request: CondaRequest, specs: Sequence[str], channels: ChannelIndexes) -> Records:
    """Return the records of the listed files, or raise MatrixError for each that the channels lack.

    A file is passed over if the matrix asks for another version, as its `python` component may.
    """
    records, problems = [], []
    inherited = set(map(package_name, request.installed))
    for file in request.listed:
        lines = [parse_conda(spec) for spec in specs if package_name(spec) == file.name]
        version = rattler.Version(file.filename.split("-")[-2])
        wanted = (match_spec(line.name + line.bounds).version for line in lines)
        if file.name in inherited or not all(
            rattler.VersionSpec(str(one or "*")).matches(version) for one in wanted
        ):
            continue
        names = [line.channel for line in lines if line.channel] or request.channels
        found = [
            one
            for one in channels.files(request.platform, file.name, *names)
            if one.file_name == file.filename
        ]
        digests = [_digest(record, file, channels) for record in found]
        matching = [one for one, digest in zip(found, digests, strict=True) if digest in ("", file.digest)]
        if matching:
            records.append(matching[0])
        elif found:
            problems.append(_wrong_hash(file, digests[0]))
        else:
            way_out = (
                "'conda_pins: versions' takes another build, and an entry under 'conda' replaces this one."
            )
            problems.append(Problem(file.place, f"{' or '.join(names)} has no file {file.filename}", way_out))
    if problems:
        raise MatrixError(problems)
    _trust_the_lock(records, request)
    for record in records:
        record.timestamp = None  # `as_of` does not apply to a file that is named.
    return records


def check_md5(request: CondaRequest, files: Sequence[Artifact], fetcher: Fetcher) -> None:
    """Raise MatrixError unless each file that is listed with only an MD5 has it. This downloads them."""
    listed = {one.filename: one for one in request.listed if one.algorithm == "md5"}
    files = [file for file in files if file.filename in listed]
    fetcher.start(files)
    problems = []
    for file in files:
        md5 = hash_of(fetcher.path(file), "md5")
        if md5 != listed[file.filename].digest:
            problems.append(_wrong_hash(listed[file.filename], md5))
    if problems:
        raise MatrixError(problems)


def _digest(record: rattler.RepoDataRecord, file: ListedFile, channels: ChannelIndexes) -> str:
    """Return a record's hash of the kind that is listed, or nothing if it has no MD5."""
    return (record.md5 or b"").hex() if file.algorithm == "md5" else channels.sha256_of(record)


def _wrong_hash(file: ListedFile, digest: str) -> Problem:
    kind = "MD5" if file.algorithm == "md5" else "SHA-256"
    return Problem(
        file.place, f"{file.filename} has the {kind} {digest}, not the one that is listed here", _WAY_OUT
    )


def _trust_the_lock(records: Records, request: CondaRequest) -> None:
    """Drop the bounds that one listed package has on another and that the other breaks.

    Channels tighten bounds after a release, and installing from a lock does not consult them. Neither does it
    need a GPU driver.
    """
    by_name = {record.name.normalized: record for record in records}

    def relaxed(specs: Sequence[str]) -> Iterator[str]:
        for spec in specs:
            name = package_name(spec)
            if name == "__cuda" and name not in request.virtual:
                continue
            is_broken = name in by_name and not match_spec(spec).matches(by_name[name])
            yield name if is_broken else spec

    for record in records:
        record.depends, record.constrains = list(relaxed(record.depends)), list(relaxed(record.constrains))
