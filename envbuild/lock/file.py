"""The lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from envbuild.errors import InputError
from envbuild.lock import encoding
from envbuild.lock.encoding import Encoded
from envbuild.lock.model import BaseImage, Locked, LockedInput
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import Groups, Section
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.registry import PACKAGE_SOURCES, source_of
from envbuild.sources.url import URL
from envbuild.store.artifact import Artifact

FORMAT = 1
_INPUTS = "inputs"


def lock_path(matrix: Path) -> Path:
    return matrix.with_suffix(".lock")


def read_lock(path: Path) -> dict[str, Locked]:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return {}
    return loads(data, str(path))


def inherited(parents: Iterable[Path]) -> dict[str, Locked]:
    """Return the entries locked by the matrices that this one extends.

    Starting from those entries lets unchanged layers stay the same as the parents'.
    """
    return {name: one for path in reversed([*parents]) for name, one in read_lock(lock_path(path)).items()}


def loads(data: bytes | str, origin: str) -> dict[str, Locked]:
    try:
        document = json.loads(data)
        if document["version"] != FORMAT:
            raise InputError(
                f"{origin} has lock format {document['version']}, and this envbuild reads format {FORMAT}",
                "Upgrade envbuild.",
            )
        files = {key: Artifact.model_validate(entry) for key, entry in document["files"].items()}
        for file in files.values():
            source_of(file)  # Refuses a file of an unknown kind.
        return {name: _parse_entry(entry, files) for name, entry in document["environments"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        detail = f"no entry {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(
            f"{origin} is not a readable lock ({detail})",
            "Restore it from version control; or move it away and run `envbuild lock`, which may pick "
            "newer versions.",
        ) from error


def _parse_entry(entry: dict[str, Any], files: Mapping[str, Artifact]) -> Locked:
    sections = {}
    for source in PACKAGE_SOURCES:
        if part := entry.get(source.name):
            wanted = {group: tuple(specs) for group, specs in part["wanted"].items()}
            sections[source.name] = Section(
                encoding.decode_request(source, Encoded(dict(part["given"]), wanted)),
                {
                    encoding.package_group(group): tuple(files[key] for key in keys)
                    for group, keys in part["files"].items()
                },
            )
    inputs = {}
    if part := entry.get(_INPUTS):
        for group, lines in part["wanted"].items():
            (key,) = part["files"][group]
            inputs[encoding.input_group(group)] = LockedInput(encoding.decode_file_request(lines), files[key])
    base: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in entry.get("base", {}).items()
    }
    return Locked(sections, entry["recipe"], entry["made_by"], BaseImage(**base) if base else None, inputs)


def _key(file: Artifact) -> str:
    """Return the key under which the lock lists a file."""
    key = f"{file.filename} {file.sha256[:12]}"
    # The same bytes may come from two repositories, or be installed in two ways.
    usual = file.repository in (DEFAULT_INDEX, CONDA_FORGE) or source_of(file) in (DEBIAN, URL)
    details = () if usual else (file.repository, file.ref, file.subdirectory, "editable" * file.editable)
    return " ".join(filter(None, (key, *details)))


def _parts(locked: Locked) -> Iterator[tuple[str, Encoded, Groups]]:
    """Yield the name, request and groups of each source's section, and then those of the inputs."""
    for source in PACKAGE_SOURCES:
        section = locked.section(source.name)
        yield source.name, encoding.encode_request(section.request), section.groups
    requests = encoding.encode_file_requests(locked.input_requests)
    yield _INPUTS, requests, {group: (one.file,) for group, one in locked.inputs.items()}


def dumps(lock: Mapping[str, Locked]) -> str:
    environments: dict[str, Any] = {}
    files: dict[str, Artifact] = {}
    for name, locked in sorted(lock.items()):
        environments[name] = {"recipe": locked.recipe, "made_by": locked.made_by}
        if locked.base:
            environments[name]["base"] = asdict(locked.base)
        for title, request, groups in _parts(locked):
            if request.wanted:
                keys = {encoding.group_name(group): sorted(map(_key, some)) for group, some in groups.items()}
                environments[name][title] = {**request._asdict(), "files": dict(sorted(keys.items()))}
        for _, file in locked.entries():
            files.setdefault(_key(file), file)
    head = json.dumps({"version": FORMAT, "environments": environments}, indent=1).removesuffix("\n}")
    lines = ",\n".join(
        f"  {json.dumps(key)}: {json.dumps(file.model_dump(exclude_defaults=True))}"
        for key, file in sorted(files.items())
    )
    return f'{head},\n "files": {{\n{lines}\n }}\n}}\n'
