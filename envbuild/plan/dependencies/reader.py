"""Read an environment's dependency files, and merge them with what the matrix lists."""

import re
from dataclasses import replace

from envbuild.base import paths
from envbuild.base.logins import quote_logins
from envbuild.base.parsing.text import as_text, place_of
from envbuild.base.platforms import Platform
from envbuild.errors import Problem, suggest
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.net.urls import redact, strip_from_file
from envbuild.plan.dependencies.conda import CondaMerger
from envbuild.plan.dependencies.input_files import InputFiles
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.dependencies.pip import PipMerger
from envbuild.plan.dependencies.python import limit_python
from envbuild.plan.dependencies.skips import Skips
from envbuild.plan.naming import RepositoryNames
from envbuild.project.conda_file import CondaFile
from envbuild.project.dependency_files import read_dependency_file
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI


class DependencyReader:
    """Reads the dependency files of a matrix's environments, each file once for each platform."""

    def __init__(self, matrix: Matrix, problems: list[Problem]) -> None:
        self._matrix = matrix
        self._problems = problems
        self._names = RepositoryNames(matrix.spec, problems)
        self._conda = CondaMerger(matrix, self._names)
        self._read: dict[tuple[str, str, Platform, bool], CondaFile] = {}
        self._inputs = InputFiles()
        self._notices: set[str] = set()
        own_components = (file for file in matrix.components.files if not file.is_relative_to(paths.MATRICES))
        self._inputs.note([matrix.path, *matrix.parents, *own_components])
        self._inputs.note_tokens([*self._names.addresses.values()])

    def gather(self, spec: EnvironmentSpec, platform: Platform) -> Dependencies:
        """Return an entry's dependencies. A package listed in the matrix replaces the same one in a file."""
        result, skips = Dependencies(platform), Skips(spec.skip)
        files = [self._file(name, platform, conda=True) for name in spec.conda_file]
        files += [self._file(name, platform, conda=False) for name in spec.requirements]
        for text, problem in (one for file in files for one in (*file.refused, *file.pip.refused)):
            if not skips.match(*re.findall(r"[\w.-]+", strip_from_file(text))):
                self._problems.append(problem)
        for file in files if spec.conda_pins == "builds" else ():
            # One line stands for the rest of its file.
            self._problems += [problem for name, problem in file.foreign if not skips.match(name)][:1]
        self._inputs.note_tokens([*spec.specs(PYPI), *spec.specs(CONDA), *spec.skip])
        skips.match(*(name for file in files for name in file.names))
        pip = PipMerger(result, spec, skips, self._names, self._inputs, self._problems, self._notices)
        pip.merge([file.pip for file in files])
        self._conda.merge(result, spec, [file for file in files if file.uses_conda], skips)
        self._problems += limit_python(result, self._matrix, spec, files, pip)
        # A pattern in `defaults` may be meant for only some of the environments.
        for pattern in skips.unused - set(self._matrix.spec.defaults.skip):
            cause = f"'skip' names '{redact(pattern)}', which no dependency file lists"
            self._problems.append(Problem(place_of(pattern), cause, suggest(pattern, skips.seen)))
        addresses = {name: quote_logins(address) for name, address in self._names.addresses.items()}
        result.repositories = replace(
            result.repositories, apt=self._names.apt, addresses=addresses, files=self._inputs.has_token
        )
        return result

    def _file(self, name: str, platform: Platform, *, conda: bool) -> CondaFile:
        if (key := (place_of(name).file, name, platform, conda)) not in self._read:
            self._read[key] = read_dependency_file(as_text(name), self._problems, platform, conda=conda)
            self._inputs.note_contents(self._read[key])
        return self._read[key]
