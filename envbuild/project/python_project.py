"""Read a Python project that is installed from a local folder, as with `-e .`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envbuild.base.logins import quote_logins
from envbuild.base.parsing.text import read_text
from envbuild.errors import InputError, Place, Problem
from envbuild.project.project_mistakes import check_project_files
from envbuild.sources.pypi.extras import unknown_extra
from envbuild.sources.pypi.project import (
    BUILD_FILES,
    LocalProject,
    ProjectMetadata,
    is_metadata_file,
    read_project,
)
from envbuild.sources.pypi.spec import PipRequirement

_EXTRA = re.compile(r"extra == \"([^\"]+)\"")


@dataclass(frozen=True)
class ProjectFolder:
    """What installing a local folder amounts to."""

    name: str
    package: LocalProject | None
    """The package to build, or None if the project is only a list of requirements."""
    requires: list[str]
    """Its requirements, with those of the extras that were asked for. Paths are relative to its folder."""
    python: str
    """The Pythons that it supports, as a PEP 440 specifier."""
    metadata: ProjectMetadata

    def unknown_extras(self, line: PipRequirement, place: Place) -> Iterator[Problem]:
        """Yield a problem for each of the line's extras that the project is not known to have."""
        metadata = self.metadata
        for extra in sorted({*map(canonicalize_name, line.extras)} - metadata.extras):
            problem = unknown_extra(
                self.name, extra, place, metadata.extras, is_certain=metadata.has_all_extras
            )
            if extra in metadata.groups:
                file = PurePosixPath(line.path, "pyproject.toml")
                way_out = f"It is a dependency group: list '{file}[{extra}]' under 'requirements'."
                problem = Problem(place, f"{self.name} has no extra '{extra}'", way_out)
            yield problem


def local_project(line: PipRequirement, folder: Path) -> ProjectFolder:
    """Read the project in a folder, with the extras that `line` asks for."""
    if not any((folder / name).is_file() for name in BUILD_FILES):
        raise InputError(
            f"{folder} is not a Python project: it has no setup.py or pyproject.toml",
            f"To copy it into the image, list it under 'files' and write 'skip: [{line.display_name}]'.",
        )
    files = {name: quote_logins(read_text(path)) for name, path in metadata_files(folder).items()}
    extras = set(map(canonicalize_name, line.extras))
    check_project_files(folder, files, extras, is_built=True)
    project = read_project(files)
    name = project.name or line.name or "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower()))
    package = LocalProject(
        name or "project", folder, line.editable, project.build_requires, project.version_from_git
    )
    texts = with_project_extras(project.requires, name, extras)
    requires = [
        f"-e {text}"
        if "@" in text and canonicalize_name(Requirement(text).name) in project.editable
        else text
        for text in texts
    ]
    return ProjectFolder(
        package.name, package if project.is_package else None, requires, project.requires_python, project
    )


def metadata_files(folder: Path) -> dict[str, Path]:
    """Return the files that a project's metadata is read from, by their paths under its folder."""
    paths = itertools.chain(folder.glob("*"), folder.glob("req*/*"))
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return {name: path for name, path in named.items() if is_metadata_file(name) and path.is_file()}


def with_project_extras(requires: Sequence[str], own_name: str, extras: Iterable[str]) -> list[str]:
    """Return the requirements that apply with the extras, without their markers for extras."""
    positions: dict[str, list[int]] = defaultdict(list)
    for position, text in enumerate(requires):
        positions[canonicalize_name(extra[1]) if (extra := _EXTRA.search(text)) else ""].append(position)
    found, pending = {}, ["", *extras]
    while pending:
        for position in positions.pop(pending.pop(), ()):
            requirement = Requirement(re.sub(rf"( and|;) {_EXTRA.pattern}$", "", requires[position]).strip())
            if canonicalize_name(requirement.name) == own_name:  # One extra may be made of others.
                pending += map(canonicalize_name, requirement.extras)
            else:
                found[position] = str(requirement)
    return [found[position] for position in sorted(found)]
