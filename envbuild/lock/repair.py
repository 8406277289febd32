"""Make a sound lock from one that a merge has damaged, with the versions of both sides.

Git merges lines, so even the parts without conflict markers may not fit together: a list may have lines from
both sides, or name a file that the other side took out of the table. Such a section is resolved again, and
the resolver is told to prefer the files that either side had, ours first.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envbuild.base.diagnostics import warn
from envbuild.errors import InputError
from envbuild.lock import encoding
from envbuild.lock import file as lock_file
from envbuild.lock.file import CHECKSUMS, CONFLICT_MARKER, DATA, INPUTS, Damage, DamagedLockError, Table
from envbuild.lock.model import Locked, LockedData, LockedInput
from envbuild.plan.model import Environment
from envbuild.sources.model import Group, Groups, Request, Role, Section
from envbuild.sources.protocol import PackageSource
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact

# The names of conda packages, wheels and source distributions, each with the spec that pins it. Debian has
# one version of a package in each suite, so there is nothing to choose.
_PINS = (
    (r"([\w.+-]+)-([^-]+)-([^-]+)\.(?:conda|tar\.bz2)", r"\1=\2=\3", "conda"),
    (r"([\w.]+)-(\d[^-]*)-.+\.whl", r"\1==\2", "pypi"),
    (r"([\w.-]+)-(\d[\w.!+]*?)\.(?:tar\.\w+|tgz|zip)", r"\1==\2", "pypi"),
)
# The name of an environment or a file, and the text up to the next one.
_MEMBER = re.compile(r'(?ms)^  ("(?:[^"\\\n]|\\["\\]|\\u[0-9a-f]{4})*"): (\{.*?)(?=^  "|\Z)')
# A line of a list of files.
_LISTED_KEY = re.compile(r'(?m)^ +("\S.* [0-9a-f]{12}(?: .*)?"),?$')


@dataclass(frozen=True)
class Fragment:
    """What one side of a merge has of a section."""

    request: Request | None
    files: tuple[Artifact, ...]
    lost: tuple[str, ...] = ()
    """The names of the listed files whose lines in the table are gone."""

    def is_within(self, section: Section) -> bool:
        """Return whether a section has every one of these files."""
        names = {file.filename for file in section.files()}
        return names.issuperset(self.lost) and set(section.files()).issuperset(self.files)


Fragments = Mapping[str, Sequence[Fragment]]
"""The fragments of an entry's sections, by source."""

Relock = Callable[[Environment, Locked, Sequence[Locked], Fragments], Locked]
"""Locks an environment, given the sound parts of its entry, other entries to reuse, and the fragments."""


@dataclass(frozen=True)
class _Entry:
    """An environment's entry on one side of a merge."""

    name: str
    fields: Mapping[str, Any]
    """Its JSON, which is empty if the merge has broken that."""
    keys: Sequence[str]
    """The keys of all the files that it lists."""

    def whole(self, table: Table) -> Locked | None:
        """Return its value, if it is sound."""
        return _parsed(self.name, self.fields, table)

    def sound_parts(self, table: Table) -> Locked:
        titles = [source.name for source in PACKAGE_SOURCES]
        fields = {key: self.fields[key] for key in ("base", "limits") if key in self.fields}
        fields |= {"recipe": "", "made_by": ""}
        for title in (*titles, DATA):
            if self._is_sound(title, table):
                fields[title] = self.fields[title]
        locked = _parsed(self.name, fields, table) or Locked({})
        inputs: dict[Group, LockedInput] = {}
        for group, lines in _wanted(self.fields, INPUTS).items():
            part = {**self.fields[INPUTS], "wanted": {group: lines}}
            if alone := _parsed(self.name, {"recipe": "", "made_by": "", INPUTS: part}, table):
                inputs.update(alone.inputs)
        return replace(locked, inputs=inputs, data=locked.data or self._partial_data(table))

    def fragment(self, source: PackageSource, table: Table) -> Fragment:
        request = None
        with suppress(Damage):
            request = lock_file.parse_request(self.name, self.fields, source)
        files = tuple(table[key] for key in self.keys if key in table and table[key].kind == source.file_kind)
        lost = (key.partition(" ")[0] for key in self.keys if key not in table)
        return Fragment(request, files, tuple(name for name in lost if _pin(source, name)))

    def _is_sound(self, title: str, table: Table) -> bool:
        if title not in self.fields:
            return False
        alone = {"recipe": "", "made_by": "", title: self.fields[title]}
        if isinstance(checksums := self.fields.get(CHECKSUMS), dict):
            alone[CHECKSUMS] = {title: checksums.get(title)}
        return _parsed(self.name, alone, table) is not None

    def _partial_data(self, table: Table) -> dict[str, LockedData]:
        """Return each model and data set with the files that are left of it, which still give its version."""
        data = {}
        for title, lines in _wanted(self.fields, DATA).items():
            with suppress(ValueError, TypeError, AttributeError):
                request = encoding.decode_data_request(lines)
                listed = (table[key] for key in self.fields[DATA]["files"].get(title, ()) if key in table)
                if files := tuple(listed):
                    data[title] = LockedData(request, files, is_whole=False)
        return data


def repaired(path: Path, environments: Mapping[str, Environment], relock: Relock) -> str:
    """Return the text to replace a damaged lock with. Only the damaged sections are resolved again."""
    entries, table = _read_sides(lock_file.to_text(path.read_bytes()))
    if not entries:
        raise DamagedLockError(str(path), Damage("it holds no environment"))
    listed = {key for sides in entries.values() for entry in sides for key in entry.keys}
    unlisted = _Entry("", {}, [key for key in table if key not in listed])
    lock = {}
    for name, sides in entries.items():
        ours, *theirs = (entry.whole(table) for entry in sides)
        if ours and all(one == ours for one in theirs):
            lock[name] = ours
    for name, sides in entries.items():
        if name in environments and name not in lock:
            fragments = {
                source.name: [entry.fragment(source, table) for entry in (*sides, unlisted)]
                for source in PACKAGE_SOURCES
            }
            own, *other_side = (entry.sound_parts(table) for entry in sides)
            lock[name] = relock(environments[name], own, [*lock.values(), *other_side], fragments)
    return lock_file.dumps(lock, table)


def files_to_keep(
    fragments: Sequence[Fragment],
    source: PackageSource,
    request: Request,
    resolve: Callable[[Request, list[Artifact]], Groups],
) -> list[Artifact]:
    """Return the files to prefer for `request`. A lost one is looked up by the version in its name."""
    usable = [one for one in fragments if one.request is None or request.keeps_versions_of(one.request)]
    files = [file for one in usable for file in one.files]
    pins: dict[str, str] = {}
    for pin in (_pin(source, name) for one in usable for name in one.lost):
        pins.setdefault(pin.partition("=")[0], pin)
    installed = [group for group in request.specs if group.role is Role.INSTALLED]
    if not pins or not installed:
        return files
    group = installed[-1]
    met: list[str] = []
    found: Groups = {}
    # A pin that cannot be met is found by halving, so that it costs the others nothing.
    batches = [list(pins.values())]
    while batches:
        batch = batches.pop()
        specs = {**request.specs, group: (*request.specs[group], *met, *batch)}
        try:
            found = resolve(replace(request, specs=specs), files)
            met += batch
        except InputError:
            if half := len(batch) // 2:
                batches += batch[half:], batch[:half]
            else:
                warn("version-not-kept", f"{batch[0]} was in the lock, but cannot be kept")
    return [*Section(request, found).files(), *files]


def _pin(source: PackageSource, filename: str) -> str:
    """Return the spec that pins a source's file, or an empty string if there is none."""
    for pattern, pin, name in _PINS:
        if name == source.name and (found := re.fullmatch(pattern, filename)):
            return found.expand(pin)
    return ""


def _read_sides(text: str) -> tuple[dict[str, list[_Entry]], Table]:
    """Return each environment's entries, with ours first, and the files in the table of either side."""
    entries: dict[str, list[_Entry]] = {}
    table: dict[str, Artifact] = {}
    for side in _sides(text):
        for name, fields, lines in _members(side):
            if "kind" in fields:
                with suppress(Damage):
                    table.setdefault(name, lock_file.parse_file(name, fields))
            elif keys := _LISTED_KEY.findall(lines):
                entries.setdefault(name, []).append(_Entry(name, fields, _installed_first(keys, fields)))
    return entries, table


def _installed_first(quoted: Sequence[str], fields: Mapping[str, Any]) -> list[str]:
    """Return the keys with those of installed packages first, since a build may use another version."""
    keys = []
    for text in quoted:
        with suppress(ValueError):
            keys.append(json.loads(text))
    installed = set()
    for source in PACKAGE_SOURCES:
        with suppress(KeyError, TypeError, AttributeError):
            lists = fields[source.name]["files"]
            installed |= {key for group, listed in lists.items() if "/" not in group for key in listed}
    return sorted(keys, key=lambda key: key not in installed)


def _sides(text: str) -> list[str]:
    """Return the text as each side of its merge conflicts has it, ours first."""
    ours, theirs = [], []
    last_marker = ">"
    for line in text.splitlines():
        if CONFLICT_MARKER.match(line):
            last_marker = line[0]
            continue
        if last_marker in "<>":
            ours.append(line)
        if last_marker in "=>":
            theirs.append(line)
    return list(dict.fromkeys(map("\n".join, (ours, theirs))))


def _members(side: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the name, JSON and text of each environment and file. Each starts a line, at the same depth."""
    # A formatter may have laid the lock out differently.
    with suppress(ValueError, RecursionError):
        side = json.dumps(json.loads(side), indent=1)
    # Merging lines leaves commas in the wrong places.
    side = re.sub(r'(["\]}\d])(\n +")', r"\1,\2", side)
    side = re.sub(r",(\n *[\]}])", r"\1", side)
    for name, text in _MEMBER.findall(side):
        yield json.loads(name, strict=False), _object_in(text), text


def _object_in(text: str) -> dict[str, Any]:
    """Return the JSON object that a member's text starts with, or nothing if its braces do not match."""
    try:
        fields, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return {}
    return dict(fields) if re.fullmatch(r'[\s,}]*("files": \{\s*)?', text[end:]) else {}


def _parsed(name: str, fields: Mapping[str, Any], table: Table) -> Locked | None:
    try:
        return lock_file.parse_entry(name, fields, table)
    except Damage:
        return None


def _wanted(fields: Mapping[str, Any], title: str) -> Mapping[str, Any]:
    part = fields.get(title)
    wanted = part.get("wanted") if isinstance(part, dict) else None
    return wanted if isinstance(wanted, dict) else {}
