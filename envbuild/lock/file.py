"""Read and write the lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from envbuild.base.hashing import digest
from envbuild.errors import InputError
from envbuild.lock import encoding
from envbuild.lock.encoding import Encoded
from envbuild.lock.model import BaseImage, Locked, LockedData, LockedInput, Nvcc
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.debian import DEBIAN
from envbuild.sources.model import Group, Groups, Request, Section
from envbuild.sources.protocol import PackageSource
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.registry import PACKAGE_SOURCES, source_of
from envbuild.sources.url import URL
from envbuild.store.artifact import Artifact, is_relative_path

FORMAT = 1
INPUTS = "inputs"
DATA = "data"
CHECKSUMS = "checksums"
CONFLICT_MARKER = re.compile(r"(?m)^(?:<{7,}|={7,}|>{7,}|\|{7,})(?: .*)?\r?$")

Table = Mapping[str, Artifact]
"""The lock's table of files, by the keys that the environments list."""

M = TypeVar("M", bound=BaseModel)
_WITH_CHECKSUMS = (*(source.name for source in PACKAGE_SOURCES), DATA)
PARTS = (*_WITH_CHECKSUMS, INPUTS)


class Damage(Exception):
    """A lock is not as envbuild wrote it. The message says what is wrong."""


class MergeDamage(Damage):
    """Damage of a kind that merging two sound locks can cause, with or without conflicts."""


class DamagedLockError(InputError):
    """A lock cannot be read."""

    may_be_allowed = False

    def __init__(self, origin: str, damage: Damage) -> None:
        self.is_repairable = isinstance(damage, MergeDamage)
        if self.is_repairable:
            way_out = "Run `envbuild lock` on its matrix to repair it, which keeps the locked versions."
        else:
            way_out = (
                "Restore it from version control; or move it away and run `envbuild lock`, which may pick "
                "newer versions."
            )
        super().__init__(f"{origin} is damaged: {damage}", way_out)


class _Document(BaseModel, defer_build=True):
    environments: dict[str, dict[str, Any]]
    files: dict[str, Any]


class _Header(BaseModel, defer_build=True):
    """What an entry has besides its parts."""

    recipe: str
    made_by: str
    own_components: str = ""
    limits: tuple[str, ...] = ()
    base: BaseImage | None = None
    nvcc: Nvcc | None = None
    checksums: dict[str, str] | None = None


class Part(BaseModel, defer_build=True):
    """An entry's requests and the keys of their files, for one source, for the inputs or for the data."""

    given: dict[str, str] = Field(default_factory=dict)
    wanted: dict[str, tuple[str, ...]]
    files: dict[str, tuple[str, ...]]

    @property
    def checksum(self) -> str:
        """A hash of the lists, which shows later whether they have been changed."""
        lists = [{name: sorted(items) for name, items in one.items()} for one in (self.wanted, self.files)]
        return digest(json.dumps(lists, sort_keys=True))[:12]


def lock_path(matrix: Path) -> Path:
    return matrix.with_suffix(".lock")


def read_lock(path: Path) -> dict[str, Locked]:
    """Return a lock's entries, or none if there is no file."""
    try:
        return loads(path.read_bytes(), str(path))
    except FileNotFoundError:
        return {}


def read_table(path: Path) -> Table:
    """Return a lock's table of files, for `dumps` to keep its keys."""
    return _parse(path.read_bytes(), str(path))[1] if path.exists() else {}


def inherited(parents: Sequence[Path]) -> dict[str, Locked]:
    """Return the entries locked by the matrices that this one extends.

    Starting from those entries lets unchanged layers stay the same as the parents'.
    """
    return {name: one for path in reversed(parents) for name, one in read_lock(lock_path(path)).items()}


def loads(data: bytes | str, origin: str) -> dict[str, Locked]:
    """Return the entries in a lock's text, or raise DamagedLockError. `origin` names it in messages."""
    return _parse(data, origin)[0]


def dumps(lock: Mapping[str, Locked], old: Table | None = None) -> str:
    """Return a lock's text. `old` is the table of files in the lock that it replaces."""
    entries = {name: lock[name].stored for name in sorted(lock)}
    keys = _keys((file for one in entries.values() for _, file in one.entries()), old or {})
    environments = {name: _entry(one, keys) for name, one in entries.items()}
    head = json.dumps({"version": FORMAT, "environments": environments}, indent=1).removesuffix("\n}")
    lines = ",\n".join(
        f"  {json.dumps(keys[file])}: {_line(file)}" for file in sorted(keys, key=keys.__getitem__)
    )
    return f'{head},\n "files": {{\n{lines}\n }}\n}}\n'


def to_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def _parse(data: bytes | str, origin: str) -> tuple[dict[str, Locked], Table]:
    try:
        text = data if isinstance(data, str) else to_text(data)
        document = validated(_Document, _parse_json(text, origin), "lock")
        table = {key: parse_file(key, record) for key, record in document.files.items()}
        return {name: parse_entry(name, one, table) for name, one in document.environments.items()}, table
    except Damage as damage:
        raise DamagedLockError(origin, damage) from damage


def _parse_json(text: str, origin: str) -> dict[str, Any]:
    """Return the JSON object of a lock in the current format."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        _refuse_newer_format(text, origin)
        raise _not_json(text, error) from error
    if not isinstance(document, dict):
        raise Damage("the lock should be an object")
    version = document.get("version")
    if version != FORMAT:
        _refuse_newer_format(json.dumps({"version": version}), origin)
        raise Damage(f"its version should be the number {FORMAT}")
    return document


def _refuse_newer_format(text: str, origin: str) -> None:
    """Raise InputError if the text, which need not be whole, starts a lock of a later format."""
    # The versions of files are not matched, since they are not first on their line or in their object.
    for version in re.findall(r'(?m)(?:\A\s*\{\s*|^ ?)"version":\s*"?(\d+(?:\.\d+)?)', text):
        if float(version) > FORMAT:
            cause = f"{origin} has lock format {version}, and this envbuild reads format {FORMAT}"
            raise InputError(cause, "Upgrade envbuild.")


def _not_json(text: str, error: Exception) -> Damage:
    if marker := CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        return MergeDamage(f"line {line} has the conflict marker of an unfinished merge")
    if not text.strip():
        return Damage("it is empty")
    if not isinstance(error, json.JSONDecodeError):
        return Damage("it is nested too deeply")
    if text.count("{") > text.count("}") and "\n" not in text[error.pos :].strip():
        return Damage(f"it is cut short at line {error.lineno}")
    return Damage(f"line {error.lineno} is not valid JSON ({error.msg})")


def validated(model: type[M], value: object, where: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise Damage(f"{'.'.join([where, *map(str, first['loc'])])} is wrong ({first['msg']})") from error


def parse_file(key: str, record: object) -> Artifact:
    file = validated(Artifact, record, f"files['{key}']")
    source_of(file)  # Refuses a file of an unknown kind.
    return file


def parse_entry(name: str, entry: Mapping[str, Any], table: Table) -> Locked:
    header = validated(_Header, entry, name)
    parts = {title: validated(Part, entry[title], f"{name}.{title}") for title in PARTS if title in entry}
    sections = {
        source.name: parse_section(source, parts[source.name], table, f"{name}.{source.name}")
        for source in PACKAGE_SOURCES
        if source.name in parts
    }
    locked = Locked(
        sections,
        recipe=header.recipe,
        made_by=header.made_by,
        base=header.base,
        inputs=parse_inputs(parts[INPUTS], table, f"{name}.{INPUTS}") if INPUTS in parts else {},
        has_checksums=header.checksums is not None,
        data=parse_data(parts[DATA], table, f"{name}.{DATA}") if DATA in parts else {},
        own_components=header.own_components,
        limits=header.limits,
        nvcc=header.nvcc,
    )
    if header.checksums is not None:
        for title in _WITH_CHECKSUMS:
            if title in header.checksums and title not in parts:
                raise MergeDamage(f"{name}.{title} is missing")
            if title in parts and header.checksums.get(title) != parts[title].checksum:
                raise MergeDamage(f"the lists of {name}.{title} do not match their checksum")
    return locked


def parse_request(source: PackageSource, part: Part, where: str) -> Request:
    try:
        return encoding.decode_request(source, Encoded(part.given, part.wanted))
    except KeyError as error:
        raise Damage(f"{where}.given lacks {error}") from error
    except ValueError as error:
        raise Damage(f"{where}.given has a value that cannot be read ({error})") from error


def parse_section(source: PackageSource, part: Part, table: Table, where: str) -> Section:
    groups = {encoding.package_group(group): _listed(part, group, table, where) for group in part.files}
    return Section(parse_request(source, part, where), groups)


def parse_inputs(part: Part, table: Table, where: str) -> dict[Group, LockedInput]:
    inputs = {}
    for name, lines in part.wanted.items():
        try:
            group, request = encoding.input_group(name), encoding.decode_file_request(lines)
        except ValueError as error:
            raise MergeDamage(f"{where}.wanted.{name} cannot be read") from error
        if len(files := _listed(part, name, table, where)) != 1:
            raise MergeDamage(f"{where}.files.{name} should list one file")
        inputs[group] = LockedInput(request, files[0])
    return inputs


def parse_data(part: Part, table: Table, where: str) -> dict[str, LockedData]:
    data = {}
    for name, lines in part.wanted.items():
        try:
            request = encoding.decode_data_request(lines)
        except ValueError as error:
            raise MergeDamage(f"{where}.wanted.{name} cannot be read") from error
        if not (files := _listed(part, name, table, where)):
            raise MergeDamage(f"{where}.files.{name} lists no files")
        data[name] = LockedData(request, files)
        if any(source_of(file).name != request.source for file in files):
            raise Damage(f"{where}.files.{name} should list files from {request.source}")
        # A model's repository and commit, which are in its files' paths, become folders of the cache.
        in_repositories = (file.path for file in files if source_of(file) is not URL)
        if not all(map(is_relative_path, [name, *data[name].by_path, *in_repositories])):
            raise Damage(f"{where}.files.{name} should list files with relative paths")
    return data


def _listed(part: Part, group: str, table: Table, where: str) -> tuple[Artifact, ...]:
    try:
        return tuple(table[key] for key in part.files.get(group, ()))
    except KeyError as error:
        raise MergeDamage(f"{where}.files.{group} lists {error}, which is not under 'files'") from error


def _plain_key(file: Artifact) -> str:
    key = f"{file.filename} {file.sha256[:12]}"
    if file.repository in (DEFAULT_INDEX, CONDA_FORGE) or source_of(file) in (DEBIAN, URL):
        return key
    # The same bytes may come from two repositories, or be installed in two ways.
    details = (file.repository, file.ref, file.subdirectory, "editable" if file.editable else None)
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
    for file in used:
        if file not in keys:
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
    if locked.nvcc:
        entry["nvcc"] = asdict(locked.nvcc)
    for title, request, groups in _parts(locked):
        if request.wanted:
            lists = {
                encoding.group_name(group): sorted(keys[f] for f in some) for group, some in groups.items()
            }
            entry[title] = {**request._asdict(), "files": dict(sorted(lists.items()))}
    if locked.has_checksums:
        entry[CHECKSUMS] = {
            title: Part(**entry[title]).checksum for title in _WITH_CHECKSUMS if title in entry
        }
    return entry
