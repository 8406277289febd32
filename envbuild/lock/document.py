"""Turn a lock's JSON into typed values, and say exactly where it is damaged."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from envbuild.base.hashing import digest
from envbuild.errors import InputError
from envbuild.lock import encoding
from envbuild.lock.encoding import Encoded
from envbuild.lock.model import BaseImage, Locked, LockedData, LockedInput
from envbuild.sources.model import Group, Request, Section
from envbuild.sources.protocol import PackageSource
from envbuild.sources.registry import PACKAGE_SOURCES, source_of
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


class Damage(Exception):
    """A lock is not as envbuild wrote it. The message says what is wrong."""


def to_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def parse_json(text: str, origin: str) -> dict[str, Any]:
    """Return the JSON object of a lock in the current format."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        refuse_newer_format(text, origin)
        raise Damage(_why_not_json(text, error)) from error
    version = typed(document, dict, "the lock").get("version")
    if version != FORMAT:
        refuse_newer_format(json.dumps({"version": version}), origin)
        raise Damage(f"its version is {json.dumps(version)[:40]}, which should be the number {FORMAT}")
    return dict(document)


def refuse_newer_format(text: str, origin: str) -> None:
    """Raise InputError if the text, which need not be whole, starts a lock of a later format."""
    # The versions of files are not matched, since they are not first on their line or in their object.
    for version in re.findall(r'(?m)(?:\A\s*\{\s*|^ ?)"version":\s*"?(\d+(?:\.\d+)?)', text):
        if float(version) > FORMAT:
            cause = f"{origin} has lock format {version}, and this envbuild reads format {FORMAT}"
            raise InputError(cause, "Upgrade envbuild.")


def _why_not_json(text: str, error: Exception) -> str:
    if marker := CONFLICT_MARKER.search(text):
        line = text.count("\n", 0, marker.start()) + 1
        return f"line {line} has the conflict marker of an unfinished merge"
    if not text.strip():
        return "it is empty"
    if not isinstance(error, json.JSONDecodeError):
        return "it is nested too deeply"
    if text.count("{") > text.count("}") and "\n" not in text[error.pos :].strip():
        return f"it is cut short at line {error.lineno}"
    return f"line {error.lineno} is not valid JSON ({error.msg})"


def typed(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        raise Damage(f"{where} is missing" if value is None else f"{where} should be {_TYPE_NAMES[kind]}")
    return value


def _lists(value: object, where: str) -> dict[str, tuple[str, ...]]:
    lists = typed(value, dict, where)
    for name, items in lists.items():
        if not all(isinstance(item, str) for item in typed(items, list, f"{where}.{name}")):
            raise Damage(f"{where}.{name} should hold only strings")
    return {name: tuple(items) for name, items in lists.items()}


def _invalid(error: ValidationError, where: str) -> Damage:
    first = error.errors()[0]
    return Damage(f"{'.'.join([where, *map(str, first['loc'])])} is wrong ({first['msg']})")


def checksum(part: Mapping[str, Any]) -> str:
    """Return a hash of a section's lists, which shows later whether they are still as they were written."""
    lists = ({name: sorted(items) for name, items in part[key].items()} for key in ("wanted", "files"))
    return digest(json.dumps([*lists], sort_keys=True))[:12]


def parse_file(key: str, record: object) -> Artifact:
    try:
        file = Artifact.model_validate(record)
    except ValidationError as error:
        raise _invalid(error, f"files['{key}']") from error
    source_of(file)  # Refuses a file of an unknown kind.
    return file


def parse_table(document: Mapping[str, Any]) -> dict[str, Artifact]:
    return {key: parse_file(key, one) for key, one in typed(document.get("files"), dict, "'files'").items()}


def parse_entry(name: str, entry: object, table: Table) -> Locked:
    fields = typed(entry, dict, f"the entry of {name}")
    sections = {
        one.name: found for one in PACKAGE_SOURCES if (found := parse_section(name, fields, one, table))
    }
    return Locked(
        sections,
        typed(fields.get("recipe"), str, f"{name}.recipe"),
        typed(fields.get("made_by"), str, f"{name}.made_by"),
        parse_base(name, fields),
        parse_inputs(name, fields, table),
        has_checksums=CHECKSUMS in fields,
        data=parse_data(name, fields, table),
        own_components=typed(fields.get("own_components", ""), str, f"{name}.own_components"),
        limits=parse_limits(name, fields),
    )


def parse_limits(name: str, entry: Mapping[str, Any]) -> tuple[str, ...]:
    limits = typed(entry.get("limits", []), list, f"{name}.limits")
    return tuple(typed(limit, str, f"each of {name}.limits") for limit in limits)


def parse_request(name: str, entry: Mapping[str, Any], source: PackageSource) -> Request:
    where = f"{name}.{source.name}"
    part = typed(entry.get(source.name), dict, where)
    given = typed(part.get("given"), dict, f"{where}.given")
    options = {key: typed(value, str, f"{where}.given.{key}") for key, value in given.items()}
    wanted = _lists(part.get("wanted"), f"{where}.wanted")
    try:
        return encoding.decode_request(source, Encoded(options, wanted))
    except KeyError as error:
        raise Damage(f"{where}.given lacks {error}") from error
    except ValueError as error:
        raise Damage(f"{where}.given has a value that cannot be read ({error})") from error


def parse_section(name: str, entry: Mapping[str, Any], source: PackageSource, table: Table) -> Section | None:
    if source.name not in entry:
        return None
    request, where = parse_request(name, entry, source), f"{name}.{source.name}.files"
    groups = {
        encoding.package_group(group): tuple(_file(key, table, f"{where}.{group}") for key in keys)
        for group, keys in _lists(entry[source.name].get("files"), where).items()
    }
    return Section(request, groups)


def parse_inputs(name: str, entry: Mapping[str, Any], table: Table) -> dict[Group, LockedInput]:
    if INPUTS not in entry:
        return {}
    where = f"{name}.{INPUTS}"
    part = typed(entry[INPUTS], dict, where)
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


def parse_data(name: str, entry: Mapping[str, Any], table: Table) -> dict[str, LockedData]:
    if DATA not in entry:
        return {}
    where = f"{name}.{DATA}"
    part = typed(entry[DATA], dict, where)
    wanted, listed = (_lists(part.get(key), f"{where}.{key}") for key in ("wanted", "files"))
    sums = entry.get(CHECKSUMS)
    # Nothing else would show that one of a model's files was taken off its list.
    if isinstance(sums, dict) and sums.get(DATA) != checksum(part):
        raise Damage(f"the lists of {where} do not match their checksum")
    data = {}
    for title, lines in wanted.items():
        try:
            request = encoding.decode_data_request(lines)
        except ValueError as error:
            raise Damage(f"{where}.wanted.{title} cannot be read") from error
        files = tuple(_file(key, table, f"{where}.files.{title}") for key in listed.get(title, ()))
        data[title] = LockedData(request, files)
        if not files or not all(map(is_relative_path, [title, *data[title].by_path])):
            raise Damage(f"{where}.files.{title} should list files with relative paths")
    return data


def parse_base(name: str, entry: Mapping[str, Any]) -> BaseImage | None:
    try:
        return TypeAdapter(BaseImage).validate_python(entry["base"]) if "base" in entry else None
    except ValidationError as error:
        raise _invalid(error, f"{name}.base") from error


def _file(key: str, table: Table, where: str) -> Artifact:
    if key not in table:
        raise Damage(f"{where} lists '{key}', which is not under 'files'")
    return table[key]
