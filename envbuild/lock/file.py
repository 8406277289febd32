"""The lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from envbuild.base.hashing import digest
from envbuild.errors import InputError
from envbuild.lock import document, encoding
from envbuild.lock.completeness import Completeness
from envbuild.lock.document import CHECKSUMS, DATA, FORMAT, INPUTS, Damage, Table
from envbuild.lock.encoding import Encoded
from envbuild.lock.model import Locked
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import Group, Groups
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.registry import PACKAGE_SOURCES, source_of
from envbuild.sources.url import URL
from envbuild.store.artifact import Artifact


class DamagedLockError(InputError):
    """A lock cannot be used until it is mended."""


def lock_path(matrix: Path) -> Path:
    return matrix.with_suffix(".lock")


def read_lock(path: Path, environments: Collection[str] = ()) -> dict[str, Locked]:
    """Return a lock's entries, or none if there is no file. Raise DamagedLockError if it is not sound.

    `environments` names all those of its matrix, if they are known. This reveals more kinds of damage.
    """
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return {}
    return loads_sound(data, str(path), environments)


def read_table(path: Path) -> Table:
    """Return the table of files of a sound lock, for `dumps` to keep its keys."""
    return _parse(path.read_bytes(), str(path))[2] if path.exists() else {}


def inherited(parents: Iterable[Path]) -> dict[str, Locked]:
    """Return the entries locked by the matrices that this one extends.

    Starting from those entries lets unchanged layers stay the same as the parents'.
    """
    return {name: one for path in reversed([*parents]) for name, one in read_lock(lock_path(path)).items()}


def loads(data: bytes | str, origin: str) -> dict[str, Locked]:
    """Return the entries in a lock's text, without looking for missing packages."""
    return _parse(data, origin)[1]


def loads_sound(data: bytes | str, origin: str, environments: Collection[str] = ()) -> dict[str, Locked]:
    entries, lock, table = _parse(data, origin)
    examined = Completeness(entries, lock, table)
    with _reporting_damage(origin):
        for name in lock:
            for source in PACKAGE_SOURCES:
                if why := examined.why_damaged(name, source.name):
                    raise Damage(why)
        if environments and lock.keys() >= {*environments} and examined.may_lack_wheels():
            raise Damage(f"{examined.unlisted()[0].filename} is under 'files', but no environment lists it")
    return lock


def _parse(data: bytes | str, origin: str) -> tuple[dict[str, Any], dict[str, Locked], Table]:
    """Return each environment's JSON, its values, and the table of files."""
    with _reporting_damage(origin):
        whole = document.parse_json(data if isinstance(data, str) else document.to_text(data), origin)
        table = document.parse_table(whole)
        entries = document.typed(whole.get("environments"), dict, "'environments'")
        return entries, {name: document.parse_entry(name, one, table) for name, one in entries.items()}, table


@contextmanager
def _reporting_damage(origin: str) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        raise DamagedLockError(
            f"{origin} is damaged: {damage}",
            "Run `envbuild lock` on its matrix to mend it, which keeps the versions that it can; or "
            "restore it from version control.",
        ) from damage


def _plain_key(file: Artifact) -> str:
    key = f"{file.filename} {file.sha256[:12]}"
    # The same bytes may come from two repositories, or be installed in two ways.
    usual = file.repository in (DEFAULT_INDEX, CONDA_FORGE) or source_of(file) in (DEBIAN, URL)
    details = () if usual else (file.repository, file.ref, file.subdirectory, "editable" * file.editable)
    return " ".join(filter(None, (key, *details)))


def _line(file: Artifact) -> str:
    return json.dumps(file.model_dump(exclude_defaults=True))


def _keys(files: Iterable[Artifact], old: Table) -> dict[Artifact, str]:
    """Return the key under which the lock lists each file. Those in the `old` table keep theirs.

    Two environments may record one file differently, as when they locked it on different days. Each record
    then gets a line of its own, so that neither changes the other's image.
    """
    used = dict.fromkeys(files)
    keys = {file: key for key, file in old.items() if file in used}
    taken = set(keys.values())
    for file in (file for file in used if file not in keys):
        key = _plain_key(file)
        keys[file] = f"{key} {digest(_line(file))[:8]}" if key in taken else key
        taken.add(keys[file])
    return keys


def _parts(locked: Locked) -> Iterator[tuple[str, Encoded, Groups]]:
    """Yield the name, request and groups of each source's section, and then of the inputs and the data."""
    for source in PACKAGE_SOURCES:
        section = locked.section(source.name)
        yield source.name, encoding.encode_request(section.request), section.groups
    requests = encoding.encode_file_requests(locked.input_requests)
    yield INPUTS, requests, {group: (one.file,) for group, one in locked.inputs.items()}
    requests = encoding.encode_data_requests(locked.data_requests)
    yield DATA, requests, {Group.data(name): one.files for name, one in locked.data.items()}


def _entry(locked: Locked, keys: Mapping[Artifact, str]) -> dict[str, Any]:
    entry: dict[str, Any] = {"recipe": locked.recipe, "made_by": locked.made_by}
    if locked.own_components:
        entry["own_components"] = locked.own_components
    if locked.limits:
        entry["limits"] = list(locked.limits)
    if locked.base:
        entry["base"] = asdict(locked.base)
    for title, request, groups in _parts(locked):
        if request.wanted:
            lists = {
                encoding.group_name(group): sorted(keys[f] for f in some) for group, some in groups.items()
            }
            entry[title] = {**request._asdict(), "files": dict(sorted(lists.items()))}
    if locked.has_checksums:
        titles = (*(source.name for source in PACKAGE_SOURCES), DATA)
        entry[CHECKSUMS] = {title: document.checksum(entry[title]) for title in titles if title in entry}
    return entry


def dumps(lock: Mapping[str, Locked], old: Table | None = None) -> str:
    """Return a lock's text. `old` is the table of files in the lock that it replaces."""
    keys = _keys((file for name in sorted(lock) for _, file in lock[name].entries()), old or {})
    environments = {name: _entry(lock[name], keys) for name in sorted(lock)}
    head = json.dumps({"version": FORMAT, "environments": environments}, indent=1).removesuffix("\n}")
    lines = ",\n".join(
        f"  {json.dumps(keys[file])}: {_line(file)}" for file in sorted(keys, key=keys.__getitem__)
    )
    return f'{head},\n "files": {{\n{lines}\n }}\n}}\n'
