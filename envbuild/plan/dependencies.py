"""Merge the packages that an environment lists with those in its dependency files."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild import paths
from envbuild.errors import InputError, MatrixError, Place, Problem, suggest
from envbuild.logins import quote_logins
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.matrix.tools import toolchain
from envbuild.net.urls import has_token, strip_from_file
from envbuild.parsing.text import Text, file_named, located, place_of
from envbuild.plan import version_ranges
from envbuild.plan.axes import Choice
from envbuild.plan.naming import RepositoryNames
from envbuild.plan.repositories import Repositories
from envbuild.project.conda_file import CondaFile, read_conda_file
from envbuild.project.python_project import local_project, metadata_files
from envbuild.project.requirements_file import RequirementLine, Requirements, read_requirements
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import CondaRequirement, parse_conda
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.project import LocalProject
from envbuild.sources.pypi.spec import ARCHIVES, parse_pip


@dataclass
class Dependencies:
    """What an environment's own package lists and its dependency files ask for, once merged."""

    pip: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    projects: dict[str, LocalProject] = field(default_factory=dict)
    components: Choice = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    needs_python: Place | None = None
    """The location of the first pip requirement, if there is one."""
    repositories: Repositories = field(default_factory=Repositories)


class _Skips:
    """An environment's `skip` patterns. Tracks which of them have not matched anything."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = {pattern: _normalised(pattern) for pattern in patterns}
        self.unused = set(self._patterns)
        self.seen: set[str] = set()

    def match(self, *names: str) -> bool:
        """Return whether any pattern matches one of the names, and mark the matching patterns as used."""
        self.seen.update(names)
        used = {
            written
            for written, pattern in self._patterns.items()
            if any(fnmatchcase(_normalised(name), pattern) for name in names)
        }
        self.unused -= used
        return bool(used)


def _normalised(name: str) -> str:
    return name if name == "." else canonicalize_name(name)


class DependencyReader:
    """Reads the dependency files of a matrix's environments, each file only once."""

    def __init__(self, matrix: Matrix, problems: list[Problem]) -> None:
        self._matrix = matrix
        self._problems = problems
        self._names = RepositoryNames(matrix.spec, problems)
        self._requirements: dict[tuple[str, str], Requirements] = {}
        self._conda_files: dict[tuple[str, str], CondaFile] = {}
        self._files: dict[str, bool] = {}
        own_components = (file for file in matrix.components.files if not file.is_relative_to(paths.MATRICES))
        self._note_files([matrix.path, *matrix.parents, *own_components])
        self._note_tokens([*self._names.addresses.values()])

    def gather(self, spec: EnvironmentSpec) -> Dependencies:
        """Return an entry's dependencies. A package listed in the matrix replaces the same one in a file."""
        result, skips = Dependencies(), _Skips(spec.skip)
        conda_files = [self._conda_file(_text(name)) for name in spec.conda_file]
        pip_files = [file.pip for file in conda_files] + [self._pip_file(_text(n)) for n in spec.requirements]
        refused = [file.refused for file in conda_files] + [file.refused for file in pip_files]
        for text, problem in itertools.chain(*refused):
            if not skips.match(*re.findall(r"[\w.-]+", strip_from_file(text))):
                self._problems.append(problem)
        self._note_tokens([*spec.specs(PYPI), *spec.specs(CONDA)])
        self._gather_pip(result, spec, pip_files, skips)
        self._gather_conda(result, spec, conda_files, skips)
        # A pattern in `defaults` may be meant for only some of the environments.
        for pattern in skips.unused - set(self._matrix.spec.defaults.skip):
            cause = f"'skip' names '{pattern}', which no dependency file lists"
            self._problems.append(Problem(place_of(pattern), cause, suggest(pattern, skips.seen)))
        addresses = {name: quote_logins(address) for name, address in self._names.addresses.items()}
        result.repositories = replace(
            result.repositories, apt=self._names.apt, addresses=addresses, files=self._files
        )
        return result

    def _note_files(self, files: Iterable[Path]) -> None:
        for file in files:
            self._files.setdefault(os.path.realpath(file), False)

    def _note_tokens(self, texts: Iterable[str]) -> None:
        """Note the files in which any of the texts has an address with a token."""
        for text in texts:
            if "://" in text and has_token(text):
                self._files[os.path.realpath(place_of(text).file)] = True

    def _note_requirements(self, read: Requirements) -> None:
        self._note_files(read.files)
        self._note_tokens(value for _, value in read.options)
        self._note_tokens(one.written for one in (*read.requirements, *read.constraints))

    def _conda_file(self, name: Text) -> CondaFile:
        if (key := (name.place.file, name)) not in self._conda_files:
            self._conda_files[key] = read = read_conda_file(name, self._problems)
            self._note_files([file_named(name)])
            self._note_tokens([*read.channels, *(located(line.channel, at) for line, at in read.packages)])
            self._note_requirements(read.pip)
        return self._conda_files[key]

    def _pip_file(self, name: Text) -> Requirements:
        if (key := (name.place.file, name)) not in self._requirements:
            self._requirements[key] = read_requirements(name, self._problems)
            self._note_requirements(self._requirements[key])
        return self._requirements[key]

    def _gather_pip(
        self, result: Dependencies, spec: EnvironmentSpec, files: list[Requirements], skips: _Skips
    ) -> None:
        own = [RequirementLine(parse_pip(text), _text(text)) for text in spec.specs(PYPI)]
        replaced = {requirement.line.display_name for requirement in own}

        def kept(requirements: Iterable[RequirementLine]) -> list[RequirementLine]:
            wanted = (
                requirement for requirement in requirements if not skips.match(requirement.line.display_name)
            )
            return [requirement for requirement in wanted if requirement.line.display_name not in replaced]

        requirements = kept(requirement for file in files for requirement in file.requirements)
        constraints = kept(requirement for file in files for requirement in file.constraints)
        # A constraint may say where a package comes from.
        asked = {requirement.line.name for requirement in requirements}
        requirements += [
            requirement
            for requirement in constraints
            if requirement.line.is_direct and requirement.line.name in asked
        ]
        for requirement in (*own, *requirements):
            result.needs_python = result.needs_python or requirement.written.place
            try:
                self._add_pip(result, requirement, lambda name: name in replaced or skips.match(name))
            except MatrixError as error:
                self._problems += error.problems
            except InputError as error:
                self._problems.append(Problem(requirement.written.place, error.cause, error.way_out))
        result.pip = [text for text in result.pip if parse_pip(text).name not in result.projects]
        hashes = {(one.line.name, sha256) for one in (*requirements, *constraints) for sha256 in one.hashes}
        bounds = {
            located(str(replace(one.line, extras=())), one.written.place)
            for one in constraints
            if not one.line.is_direct
        }
        options = self._names.pip_options(option for file in files for option in file.options)
        options = replace(
            options, constraints=tuple(sorted(bounds)), hashes=tuple(sorted(hashes, key="=".join))
        )
        result.repositories = replace(result.repositories, pip=options)

    def _add_pip(
        self, result: Dependencies, requirement: RequirementLine, is_skipped: Callable[[str], bool]
    ) -> None:
        line, place = requirement.line, requirement.written.place
        if not line.is_direct:
            result.pip.append(requirement.written)
            return
        path = file_named(located(line.path, place))
        if line.path and not path.exists():
            raise InputError(
                f"{line.display_name} cannot be locked: there is no {path}",
                f"If that was a path on its author's machine, list {line.display_name} under the matrix's "
                "'pip', which replaces this line, or under 'skip'.",
            )
        if line.path and not line.path.endswith(ARCHIVES):
            project, requires = local_project(line, path / line.subdirectory)
            result.projects[project.name] = project
            self._note_files(files := metadata_files(project.folder).values())
            self._note_tokens(located(text, Place(str(file), 1)) for text in requires for file in files)
            for text in requires:
                if not is_skipped((needed := parse_pip(text)).name):
                    self._add_pip(result, RequirementLine(needed, located(text, place)), is_skipped)
        else:
            result.pip.append(located(str(self._names.direct(line, requirement.written)), place))

    def _gather_conda(
        self, result: Dependencies, spec: EnvironmentSpec, files: list[CondaFile], skips: _Skips
    ) -> None:
        own = [(parse_conda(text), place_of(text)) for text in spec.specs(CONDA)]
        replaced = {line.name for line, _ in own}
        listed = [
            (line, place)
            for file in files
            for line, place in file.packages
            if not skips.match(line.name) and line.name not in replaced
        ]
        listed = [
            (_relax_pin(line, spec.conda_pins), place)
            for line, place in listed
            if not self._chooses_component(result, spec, line, place)
        ]
        written = [name for file in files for name in file.channels if name != "nodefaults"]
        if files and not any(file.channels for file in files):
            written = [_text("defaults")]
        written += [_text(name) for name in self._matrix.spec.channels]
        for line, place in (*own, *listed):
            if line.channel:
                written.append(located(line.channel, place))
                line = replace(line, channel=self._names.channel(written[-1]))
            result.conda.append(located(str(line), place))
        names = {name: self._names.channel(name) for name in written}
        result.repositories = replace(
            result.repositories,
            channels=tuple(dict.fromkeys([*names.values(), CONDA_FORGE])),
            replaced_channels=tuple(old for old, new in names.items() if old != new and ":" not in old),
        )
        for file in files:
            result.variables |= file.variables
        interpreter = toolchain().interpreter
        if files and result.needs_python and interpreter not in result.components:
            # As in conda itself, the file's other packages decide the Python version.
            result.components[located(interpreter, result.needs_python)] = version_ranges.LATEST

    def _chooses_component(
        self, result: Dependencies, spec: EnvironmentSpec, line: CondaRequirement, place: Place
    ) -> bool:
        """Select the component that a conda entry stands for, and return whether it replaces the entry.

        An entry with a version range is not replaced, so that it still constrains the component.
        """
        if not (name := self._component_by_package.get(line.name)):
            return False
        if spec.components.get(name):
            return True
        if re.fullmatch(r"\d[\d.]*", line.version):
            version = line.version if spec.conda_pins != "names" else ".".join(line.version.split(".")[:2])
            result.components[located(name, place)] = located(version, place)
            return True
        if name == toolchain().interpreter:
            result.components[located(name, place)] = located(version_ranges.LATEST, place)
        return False

    @cached_property
    def _component_by_package(self) -> dict[str, str]:
        """Map each conda package name to the component that it selects."""
        catalogue, interpreter = self._matrix.components, toolchain().interpreter
        return {interpreter: interpreter} | {
            p: name for name in catalogue for p in catalogue[name].stands_for
        }


def _text(value: str) -> Text:
    return located(value, place_of(value))


def _relax_pin(line: CondaRequirement, pins: str) -> CondaRequirement:
    """Return the requirement with only as much of its pin as the `conda_pins` setting keeps."""
    if pins == "names":
        return replace(line, bounds="")
    return replace(line, bounds=f"={line.version}") if pins == "versions" and line.build else line
