"""Apply the sources that Poetry's and uv's tables in a pyproject.toml give to its requirements."""

import os
from collections.abc import Mapping
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envbuild.errors import InputError, Place, suggest
from envbuild.parsing.text import read_text
from envbuild.project.lock_files.entries import Entries
from envbuild.project.lock_files.source import Located, Source, Table
from envbuild.sources.pypi import poetry
from envbuild.sources.pypi.project import read_project


class _Index(Table):
    name: str = ""
    url: str = ""
    default: bool = False
    explicit: bool = False
    priority: str = ""
    format: str = ""


class _UvSource(Located):
    index: str = ""
    workspace: bool = False
    marker: str = ""
    extra: str = ""
    group: str = ""


class _Workspace(Table):
    members: list[str] = []


class _Uv(Table):
    index: list[_Index] = []
    index_url: str = ""
    extra_index_url: list[str] = []
    find_links: list[str] = []
    constraint_dependencies: list[str] = []
    sources: dict[str, _UvSource | list[_UvSource]] = {}
    workspace: _Workspace | None = None


class _Poetry(Table):
    source: list[_Index] = []


class ToolSources:
    """Adds a project's indexes to `entries`, and then each requirement with its own source."""

    def __init__(self, source: Source, tables: Mapping[str, Any], entries: Entries) -> None:
        self._source = source
        self._entries = entries
        tool = tables.get("tool", {})
        self._uv = uv = source.shaped(_Uv, tool.get("uv", {}), "tool", "uv")
        indexes = source.shaped(_Poetry, tool.get("poetry", {}), "tool", "poetry").source
        self._addresses = {one.name.lower(): one.url for one in (_Index(name="pypi"), *indexes, *uv.index)}
        self._sources = {canonicalize_name(name): one for name, one in uv.sources.items()}
        for name, wanted in tool.get("poetry", {}).get("dependencies", {}).items():
            for detail in poetry.alternatives(wanted):
                if "source" in detail:
                    self._add_poetry_source(canonicalize_name(name), detail)
        # A primary source of Poetry's takes PyPI's place, unless that is listed too.
        primary = [
            one for one in indexes if one.priority in ("primary", "default") and all(i.url for i in indexes)
        ]
        for index in (*indexes, *uv.index):
            if index.url and not index.explicit and index.priority != "explicit":
                option = "--index-url" if index.default or index in primary[:1] else "--extra-index-url"
                entries.option("--find-links" if index.format == "flat" else option, index.url)
        lists = {
            "--index-url": [uv.index_url],
            "--extra-index-url": uv.extra_index_url,
            "--find-links": uv.find_links,
        }
        for option, addresses in lists.items():
            for address in filter(None, addresses):
                entries.option(option, address)
        for text in uv.constraint_dependencies:
            with entries.entry(text, place := source.place_of(text)):
                entries.constraint(text, place)

    def _add_poetry_source(self, name: Any, detail: Mapping[str, Any]) -> None:
        known = self._sources.setdefault(name, [])
        if isinstance(known, list):
            known.append(_UvSource(index=detail["source"], marker=poetry.marker(detail)))

    def add(self, requirement: Requirement, marker: str, place: Place, *, editable: bool) -> None:
        """Add a requirement, once for each of its sources and once for where none of them applies."""
        from poetry.core.version.markers import parse_marker

        name, selected = requirement.name, self._source.selected
        written = self._sources.get(canonicalize_name(name), [])
        sources = [
            one
            for one in (written if isinstance(written, list) else [written])
            if canonicalize_name(one.extra or one.group) in ("", *selected)
        ]
        if all(one.marker for one in sources):
            elsewhere = (f"({parse_marker(str(Marker(one.marker))).invert()})" for one in sources)
            sources.append(_UvSource(marker=" and ".join(elsewhere), editable=editable))
        for one in sources:
            if one.index and one.index.lower() not in self._addresses:
                raise InputError(f"there is no index {one.index!r}", suggest(one.index, self._addresses))
            detail = {"path": self._member(name)} if one.workspace else one.model_dump()
            location = poetry.location(detail) or requirement.url
            both = [text for text in (marker, one.marker) if text]
            self._entries.pip(
                name,
                f"@ {location}" if location else str(requirement.specifier),
                place,
                marker=" and ".join(f"({text})" for text in both),
                extras=requirement.extras,
                editable=one.editable or one.workspace,
                index=self._addresses.get(one.index.lower()) if one.index else None,
            )

    def _member(self, name: str) -> str:
        """Return the folder of one of the workspace's projects."""
        root = self._source.path.parent
        for pattern in self._uv.workspace.members if self._uv.workspace else ():
            for path in () if os.path.isabs(pattern) else sorted(root.glob(f"{pattern}/pyproject.toml")):
                if read_project({path.name: read_text(path)}).name == canonicalize_name(name):
                    return path.parent.relative_to(root).as_posix()
        raise InputError(f"{name} is not a member of this workspace", "Name the workspace's uv.lock instead.")
