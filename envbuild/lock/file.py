"""Read and write the lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from envbuild.base.hashing import digest
from envbuild.errors import InputError
from envbuild.lock import encoding
from envbuild.lock.encoding import Encoded
from envbuild.lock.model import BaseImage, Locked, LockedData, LockedInput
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

T = TypeVar("T")
_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
_WITH_CHECKSUMS = (*(source.name for source in PACKAGE_SOURCES), DATA)


class Damage(Exception):
    """A lock is not as envbuild wrote it. The message says what is wrong."""


class MergeDamage(Damage):
    """Damage of a kind that merging two sound locks can cause, with or without conflicts."""


class DamagedLockError(InputError):
    """A lock cannot be read."""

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
        document = _parse_json(data if isinstance(data, str) else to_text(data), origin)
        records = _typed(document.get("files"), dict, "'files'")
        table = {key: parse_file(key, record) for key, record in records.items()}
        entries = _typed(document.get("environments"), dict, "'environments'")
        return {name: parse_entry(name, entry, table) for name, entry in entries.items()}, table
    except Damage as damage:
        raise DamagedLockError(origin, damage) from damage


def _parse_json(text: str, origin: str) -> dict[str, Any]:
    """Return the JSON object of a lock in the current format."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        _refuse_newer_format(text, origin)
        raise _not_json(text, error) from error
    version = _typed(document, dict, "the lock").get("version")
    if version != FORMAT:
        _refuse_newer_format(json.dumps({"version": version}), origin)
        raise Damage(f"its version should be the number {FORMAT}")
    return dict(document)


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


def _typed(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        raise Damage(f"{where} is missing" if value is None else f"{where} should be {_TYPE_NAMES[kind]}")
    return value


def _lists(value: object, where: str) -> dict[str, tuple[str, ...]]:
    lists = _typed(value, dict, where)
    for name, items in lists.items():
        if not all(isinstance(item, str) for item in _typed(items, list, f"{where}.{name}")):
            raise Damage(f"{where}.{name} should hold only strings")
    return {name: tuple(items) for name, items in lists.items()}


def _invalid(error: ValidationError, where: str) -> Damage:
    first = error.errors()[0]
    return Damage(f"{'.'.join([where, *map(str, first['loc'])])} is wrong ({first['msg']})")


def parse_file(key: str, record: object) -> Artifact:
    try:
        file = Artifact.model_validate(record)
    except ValidationError as error:
        raise _invalid(error, f"files['{key}']") from error
    source_of(file)  # Refuses a file of an unknown kind.
    return file


def parse_entry(name: str, entry: object, table: Table) -> Locked:
    fields = _typed(entry, dict, f"the entry of {name}")
    sections = {
        source.name: _parse_section(name, fields, source, table)
        for source in PACKAGE_SOURCES
        if source.name in fields
    }
    limits = _typed(fields.get("limits", []), list, f"{name}.limits")
    locked = Locked(
        sections,
        recipe=_typed(fields.get("recipe"), str, f"{name}.recipe"),
        made_by=_typed(fields.get("made_by"), str, f"{name}.made_by"),
        base=_parse_base(name, fields),
        inputs=_parse_inputs(name, fields, table),
        has_checksums=CHECKSUMS in fields,
        data=_parse_data(name, fields, table),
        own_components=_typed(fields.get("own_components", ""), str, f"{name}.own_components"),
        limits=tuple(_typed(limit, str, f"each of {name}.limits") for limit in limits),
    )
    if locked.has_checksums:
        _verify_checksums(name, fields)
    return locked


def _verify_checksums(name: str, entry: Mapping[str, Any]) -> None:
    recorded, found = _typed(entry[CHECKSUMS], dict, f"{name}.{CHECKSUMS}"), _checksums(entry)
    for title in _WITH_CHECKSUMS:
        if title in recorded and title not in found:
            raise MergeDamage(f"{name}.{title} is missing")
        if recorded.get(title) != found.get(title):
            raise MergeDamage(f"the lists of {name}.{title} do not match their checksum")


def parse_request(name: str, entry: Mapping[str, Any], source: PackageSource) -> Request:
    where = f"{name}.{source.name}"
    part = _typed(entry.get(source.name), dict, where)
    given = _typed(part.get("given"), dict, f"{where}.given")
    options = {key: _typed(value, str, f"{where}.given.{key}") for key, value in given.items()}
    wanted = _lists(part.get("wanted"), f"{where}.wanted")
    try:
        return encoding.decode_request(source, Encoded(options, wanted))
    except KeyError as error:
        raise Damage(f"{where}.given lacks {error}") from error
    except ValueError as error:
        raise Damage(f"{where}.given has a value that cannot be read ({error})") from error


def _parse_section(name: str, entry: Mapping[str, Any], source: PackageSource, table: Table) -> Section:
    request, where = parse_request(name, entry, source), f"{name}.{source.name}.files"
    groups = {
        encoding.package_group(group): tuple(_file(key, table, f"{where}.{group}") for key in keys)
        for group, keys in _lists(entry[source.name].get("files"), where).items()
    }
    return Section(request, groups)


def _parse_inputs(name: str, entry: Mapping[str, Any], table: Table) -> dict[Group, LockedInput]:
    if INPUTS not in entry:
        return {}
    where = f"{name}.{INPUTS}"
    part = _typed(entry[INPUTS], dict, where)
    wanted, listed = (_lists(part.get(key), f"{where}.{key}") for key in ("wanted", "files"))
    inputs = {}
    for group, lines in wanted.items():
        try:
            parsed, request = encoding.input_group(group), encoding.decode_file_request(lines)
        except ValueError as error:
            raise Damage(f"{where}.wanted.{group} cannot be read") from error
        if len(keys := listed.get(group, ())) != 1:
            raise Damage(f"{where}.files.{group} should list one file")
        inputs[parsed] = LockedInput(request, _file(keys[0], table, f"{where}.files.{group}"))
    return inputs


def _parse_data(name: str, entry: Mapping[str, Any], table: Table) -> dict[str, LockedData]:
    if DATA not in entry:
        return {}
    where = f"{name}.{DATA}"
    part = _typed(entry[DATA], dict, where)
    wanted, listed = (_lists(part.get(key), f"{where}.{key}") for key in ("wanted", "files"))
    data = {}
    for title, lines in wanted.items():
        try:
            request = encoding.decode_data_request(lines)
        except ValueError as error:
            raise Damage(f"{where}.wanted.{title} cannot be read") from error
        files = tuple(_file(key, table, f"{where}.files.{title}") for key in listed.get(title, ()))
        data[title] = LockedData(request, files)
        if not files:
            raise MergeDamage(f"{where}.files.{title} lists no files")
        if not all(map(is_relative_path, [title, *data[title].by_path])):
            raise Damage(f"{where}.files.{title} should list files with relative paths")
    return data


def _parse_base(name: str, entry: Mapping[str, Any]) -> BaseImage | None:
    try:
        return TypeAdapter(BaseImage).validate_python(entry["base"]) if "base" in entry else None
    except ValidationError as error:
        raise _invalid(error, f"{name}.base") from error


def _file(key: str, table: Table, where: str) -> Artifact:
    if key not in table:
        raise MergeDamage(f"{where} lists '{key}', which is not under 'files'")
    return table[key]


def _checksums(entry: Mapping[str, Any]) -> dict[str, str]:
    """Return a hash of each section's lists, which shows later whether they have been changed."""
    checksums = {}
    for title in _WITH_CHECKSUMS:
        if part := entry.get(title):
            lists = [
                {name: sorted(items) for name, items in part[key].items()} for key in ("wanted", "files")
            ]
            checksums[title] = digest(json.dumps(lists, sort_keys=True))[:12]
    return checksums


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
    for title, request, groups in _parts(locked):
        if request.wanted:
            lists = {
                encoding.group_name(group): sorted(keys[f] for f in some) for group, some in groups.items()
            }
            entry[title] = {**request._asdict(), "files": dict(sorted(lists.items()))}
    if locked.has_checksums:
        entry[CHECKSUMS] = _checksums(entry)
    return entry
