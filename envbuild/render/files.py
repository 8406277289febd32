"""List and hash the files that a recipe copies: the user's own files and generated ones."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from envbuild.base import paths
from envbuild.base.parsing.text import file_named
from envbuild.errors import InputError
from envbuild.plan.extras import PROJECT_FOLDER
from envbuild.plan.model import Environment, FilePattern
from envbuild.project.files import secrets, verdicts
from envbuild.project.files.contents import Contents
from envbuild.project.files.listing import ProjectFiles, keeps_a_file
from envbuild.project.files.verdicts import Entry
from envbuild.render.left_out import shown, shown_entry
from envbuild.sources.steps import CopiedFile

_Placed = list[tuple[str, Entry]]
"""Entries, each after its path in the image."""
Row = dict[str, str | bool | None]
"""What `show --files` says of one file."""

_COMPONENT = "a component"


class FileCollector:
    """Lists the files of one recipe, and records where to find the content of each."""

    def __init__(self, environment: Environment, hashes: Path | None = None) -> None:
        """Create a collector. `hashes` is a folder that caches file hashes between runs."""
        self.contents: dict[str, bytes | str] = {}
        """Maps each SHA-256 to the content itself, or to the path of a file that has it."""
        self.left_out: dict[Entry, None] = {}
        """What was left out for a reason that the user has not written down."""
        self._environment = environment
        self._hashes = hashes
        self._root = os.path.realpath(environment.origin.matrix.path.parent if environment.origin else ".")
        self._patterns = {where: one for layer in environment.layers for where, one in layer.patterns.items()}
        self._listings: dict[tuple[str, bool], list[Entry]] = {}

    def text(self, path: str, content: bytes | str, mode: int = 0o644) -> CopiedFile:
        """Record a file whose content is in memory, and return its description."""
        data = content.encode() if isinstance(content, str) else content
        sha256 = hashlib.sha256(data).hexdigest()
        self.contents[sha256] = data
        return CopiedFile(path, mode, sha256, len(data))

    def copies(self, copies: Mapping[str, Path], *, projects: bool = False) -> Iterator[CopiedFile]:
        """Yield every file, folder and link to copy. `copies` maps paths in the image to local paths.

        With `projects`, the paths are local Python projects, whose untracked data and output are left out.
        """
        if not copies:
            return
        written = (self._patterns.get(where, source) for where, source in copies.items())
        names = [self._root, *map(str, dict.fromkeys(written)), str(projects)]
        contents = Contents(self._hashes, "\0".join(names))
        for folder, pattern, placed in self._selections(copies, contents, projects):
            entries = [entry for _, entry in placed]
            _refuse_if_all_ignored(folder, pattern, entries)
            _refuse_secrets_in_code(entries)
            self.left_out |= dict.fromkeys(_to_name(entries))
            for where, entry in placed:
                if entry.verdict.is_in and where:
                    yield self._copied(where, entry, contents)
        contents.save()

    def for_checks(self) -> Iterator[CopiedFile]:
        """Yield what a check with `project: true` starts with, by the paths under the `project_root`."""
        contents = Contents(self._hashes, f"{self._root}\0checks")
        entries = self.check_entries(contents)
        _refuse_secrets_in_code(entries)
        self.left_out |= dict.fromkeys(_to_name(entries))
        yield from (self._copied(one.name, one, contents) for one in entries if one.verdict.is_in)
        contents.save()

    def check_entries(self, contents: Contents) -> list[Entry]:
        """Return all that `for_checks` considers, in or out."""
        checks = (check for check in self._environment.checks if check.project)
        named = {os.path.realpath(file_named(name)) for check in checks for name in check.files}
        # A test may read whatever is committed. The matrix and lock change with other environments, though.
        own = {path: kind for path, kind in self._project.own.items() if kind != _COMPONENT}
        files = replace(self._project, named={*self._project.named, *named}, own=own, keeps_committed=True)
        return files.for_checks(str(project_root(self._environment)), contents)

    def entries(self, copies: Mapping[str, Path], *, projects: bool = False) -> Iterator[tuple[str, Entry]]:
        """Yield all that `copies` considers, in or out, each after its path in the image."""
        for _, _, placed in self._selections(copies, Contents(), projects):
            yield from placed

    def _selections(
        self, copies: Mapping[str, Path], contents: Contents, projects: bool
    ) -> Iterator[tuple[str, str, _Placed]]:
        """Yield the real path that each entry of the matrix names, its pattern, and what it selects."""
        groups: dict[FilePattern | str, dict[str, Path]] = {}
        for where, source in copies.items():
            groups.setdefault(self._patterns.get(where, where), {})[where] = source
        for key, group in groups.items():
            if isinstance(key, FilePattern):
                path = os.path.realpath(key.folder)
                names = {
                    one.relative_to(key.folder).as_posix(): where.strip("/") for where, one in group.items()
                }
                yield path, key.text, list(self._matched(path, names, contents))
            else:
                path = os.path.realpath(group[key])
                yield path, "", list(self._named(key.strip("/"), path, contents, projects))

    def _named(
        self, where: str, path: str, contents: Contents, is_project: bool
    ) -> Iterator[tuple[str, Entry]]:
        if not os.path.isdir(path):
            yield where, Entry("", path, "file", verdicts.NAMED)
            return
        yield where, Entry("", path, "folder", verdicts.NAMED)
        # A recipe with too many layers is rendered again, and asks for the same projects.
        if (path, is_project) not in self._listings:
            if is_project and path in self._tested:
                listing = self._project.without_tests(path, contents, editable=self._tested[path])
            else:
                listing = self._project.folder(path, contents, is_project=is_project)
            self._listings[path, is_project] = listing
        for entry in self._listings[path, is_project]:
            yield f"{where}/{entry.name}" if where else entry.name, entry

    def _matched(
        self, folder: str, names: Mapping[str, str], contents: Contents
    ) -> Iterator[tuple[str, Entry]]:
        """Yield the matches of a pattern, with all that is in them. `names` gives each one's target."""
        match = ""
        for entry in self._project.matched(folder, names, contents):
            match = entry.name if entry.name in names else match
            where = names[match] + entry.name.removeprefix(match)
            is_link = entry.kind == "link" and entry.verdict.is_in
            if entry.name == match and is_link and os.path.exists(entry.path):
                # A match may be copied elsewhere, where a link would lead nowhere.
                for target in self._project.behind_link(entry.path, contents):
                    yield f"{where}/{target.name}".rstrip("/"), target
            else:
                yield where, entry

    def _copied(self, where: str, entry: Entry, contents: Contents) -> CopiedFile:
        source = entry.path
        if entry.kind == "link":
            return CopiedFile(where, 0o777, target=Path(source).readlink().as_posix())
        if entry.kind == "folder":
            return CopiedFile(where)
        content = contents.of(source)
        mode = 0o755 if content.is_executable else 0o644
        # A usual name counts even if no environment reads the file, so that adding one changes no other.
        is_input = source in self._read_files or (content.secret and secrets.is_dependency_file(source))
        if is_input and (cleaned := secrets.cleaned(source, has_token=self._read_files.get(source, False))):
            return self.text(where, cleaned, mode)
        sha256 = contents.sha256(source)
        self.contents.setdefault(sha256, source)
        return CopiedFile(where, mode, sha256, content.size)

    @cached_property
    def _tested(self) -> dict[str, bool]:
        """For the folder of each local project whose tests a check brings along, whether it is editable."""
        environment = self._environment
        if not any(check.project for check in environment.checks):
            return {}
        root = project_root(environment)
        return {
            folder: project.editable
            for layer in environment.layers
            for project in layer.projects
            if Path(folder := os.path.realpath(project.folder)).is_relative_to(root)
            and not (project.editable and _uses_editable_folder(environment))
        }

    @cached_property
    def _read_files(self) -> Mapping[str, bool]:
        return {os.path.realpath(paths.config_file()): False, **self._environment.repositories.files}

    @cached_property
    def _project(self) -> ProjectFiles:
        environment = self._environment
        own = {os.path.realpath(paths.config_file()): "the settings"}
        root = Path()
        if environment.origin:
            matrix = environment.origin.matrix
            root = matrix.path.parent
            own |= dict.fromkeys(map(os.path.realpath, matrix.components.files), _COMPONENT)
            for path in (matrix.path, *matrix.parents):
                own |= {
                    os.path.realpath(path): "a matrix",
                    os.path.realpath(path.with_suffix(".lock")): "a lock",
                }
        # A file that is sent to a target of its own, such as a key for /root/.ssh, is wanted only there.
        named = {
            os.path.realpath(source)
            for layer in environment.layers
            for where, source in layer.files.items()
            if where not in layer.patterns
            and where == f"{PROJECT_FOLDER}/{Path(os.path.relpath(source, root)).as_posix()}"
        }
        return ProjectFiles(self._root, named, own, self._read_files)


def project_root(environment: Environment) -> Path:
    """Return the matrix's folder, or the outermost local project that holds it, as `-e ..` does."""
    matrix = Path(os.path.realpath(environment.origin.matrix.path.parent if environment.origin else "."))
    folders = (Path(os.path.realpath(one.folder)) for layer in environment.layers for one in layer.projects)
    return min((matrix, *filter(matrix.is_relative_to, folders)), key=lambda folder: len(folder.parts))


def _uses_editable_folder(environment: Environment) -> bool:
    """Return whether a command may look for tests in the image's own copy of an editable project."""
    texts = [check.run for check in environment.checks if not check.project]
    texts += [command for layer in environment.layers for command in layer.commands]
    texts += [*environment.startup.command, *environment.startup.entrypoint, *environment.variables.values()]
    return any("/opt/src" in text or "--pyargs" in text for text in texts)


def _refuse_if_all_ignored(folder: str, pattern: str, entries: Sequence[Entry]) -> None:
    """Raise InputError if the matrix asks for files, and an ignore file leaves out every one of them.

    A folder's own ignore file may empty it, since that is how one keeps an empty folder in git.
    """
    if keeps_a_file(entries):
        return
    for entry in entries:
        rule = entry.verdict.rule
        if rule and (pattern or not Path(rule.file).is_relative_to(folder)):
            raise InputError(
                f"{pattern or shown(folder)} has only ignored files, such as {shown(entry.path)}"
                f" ({shown(rule.file)}:{rule.line})",
                "List the files that the image needs one by one under 'files', or stop ignoring them.",
            )


def _refuse_secrets_in_code(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if entry.verdict.code == "secret-in-code":
            raise InputError(
                f"{shown(entry.path)} is part of the project's code, and {entry.verdict.reason}",
                "Read the secret from a variable at run time. To have the file in the image as it is,"
                " list it under 'files'. To do without it, list it in .dockerignore.",
            )


def _to_name(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Yield what the user should be told is left out. A folder of nothing but data stands for its files."""
    emptied = {one.path: one for one in entries if one.verdict is verdicts.EMPTIED}
    for entry in entries:
        if entry.verdict.code in ("secret", "own"):
            yield entry
        elif entry.verdict.code == "data":
            while parent := emptied.get(os.path.dirname(entry.path)):
                entry = parent._replace(verdict=verdicts.DATA)
            yield entry


def file_report(environment: Environment) -> list[Row]:
    """Return a row for each file, and for each folder that is empty or left out whole. No lock is needed."""
    files = FileCollector(environment)
    found: list[tuple[str, str, Entry]] = []
    for layer in environment.layers:
        for project in layer.projects:
            entries = files.entries({"": project.folder}, projects=True)
            found += ((f"pip: {project.name}", "", entry) for _, entry in entries)
        found += (("files", f"/{where}", entry) for where, entry in files.entries(layer.files))
    if any(check.project for check in environment.checks):
        found += (("checks", "", entry) for entry in files.check_entries(Contents()))
    has_rows_inside = (verdicts.NAMED, verdicts.HOLDS_FILES, verdicts.EMPTIED)
    return [
        _row(purpose, where, entry)
        for purpose, where, entry in found
        if entry.kind != "folder" or entry.verdict not in has_rows_inside
    ]


def _row(purpose: str, where: str, entry: Entry) -> Row:
    verdict = entry.verdict
    rule = f" by {shown(verdict.rule.file)}:{verdict.rule.line}" if verdict.rule else ""
    return {
        "path": shown_entry(entry),
        "included": verdict.is_in,
        "for": purpose,
        "target": where if where and verdict.is_in else None,
        "code": verdict.code,
        "reason": verdict.reason + rule,
    }
