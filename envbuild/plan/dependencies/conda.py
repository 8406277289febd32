"""Merge an environment's conda packages and channels with those of its dependency files."""

import re
from dataclasses import replace
from functools import cached_property

from envbuild.base.parsing.text import as_text, located, place_of
from envbuild.errors import Place
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.matrix.tools import toolchain
from envbuild.plan import version_ranges
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.dependencies.skips import Skips
from envbuild.plan.naming import RepositoryNames
from envbuild.project.conda_file import CondaFile
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import CondaRequirement, listed_package, parse_conda


class CondaMerger:
    """Merges the conda packages of any number of one matrix's environments."""

    def __init__(self, matrix: Matrix, names: RepositoryNames) -> None:
        self._matrix = matrix
        self._names = names

    def merge(
        self, result: Dependencies, spec: EnvironmentSpec, files: list[CondaFile], skips: Skips
    ) -> None:
        own = [(parse_conda(text), place_of(text)) for text in spec.specs(CONDA)]
        replaced = {line.name for line, _ in own}
        listed = [
            (line, place)
            for file in files
            for line, place in file.packages
            if not skips.match(line.name) and line.name not in replaced
        ]
        exact = {name: one for file in files for name, one in file.listed.items()}
        # Another channel's build of a package has another hash.
        unchanged = [
            line.name for line, place in listed if line.name in exact and not self._is_replaced(line, place)
        ]
        hashed = [exact[name] for name in dict.fromkeys(unchanged) if spec.conda_pins == "builds"]
        for text, (line, place) in zip(spec.specs(CONDA), own, strict=True):
            if (package := listed_package(text, place)) and not self._is_replaced(line, place):
                hashed.append(package)
        listed = [
            (_relax_pin(line, spec.conda_pins), place)
            for line, place in listed
            if not self._chooses_component(result, spec, line, place)
        ]
        written = [name for file in files for name in file.channels if name != "nodefaults"]
        if files and not any(file.channels for file in files):
            written = [as_text("defaults")]
        written += [as_text(name) for name in self._matrix.spec.channels]
        for line, place in (*own, *listed):
            if line.channel:
                written.append(located(line.channel, place))
                line = replace(line, channel=self._names.channel(written[-1]))
            result.conda.append(located(str(line), place))
        names = {name: self._names.channel(name) for name in written}
        result.repositories = replace(
            result.repositories,
            channels=tuple(dict.fromkeys([*names.values(), CONDA_FORGE])),
            conda_files=tuple(hashed),
            conda_limits=tuple(
                located(str(line), place)
                for file in files
                for line, place in file.constraints
                if not skips.match(line.name) and line.name not in replaced
            ),
            replaced_channels=tuple(old for old, new in names.items() if old != new and ":" not in old),
        )
        for file in files:
            result.variables |= file.variables
        interpreter = toolchain().interpreter
        if files and result.needs_python and interpreter not in result.components:
            # As in conda itself, the file's other packages decide the Python version.
            result.components[located(interpreter, result.needs_python)] = version_ranges.LATEST

    def _is_replaced(self, line: CondaRequirement, place: Place) -> bool:
        written = located(line.channel, place)
        return ":" not in written and self._names.channel(written) != written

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
            result.components.setdefault(located(name, place), located(version_ranges.LATEST, place))
        return False

    @cached_property
    def _component_by_package(self) -> dict[str, str]:
        """Map each conda package name to the component that it selects."""
        catalogue, interpreter = self._matrix.components, toolchain().interpreter
        return {interpreter: interpreter} | {
            p: name for name in catalogue for p in catalogue[name].stands_for
        }


def _relax_pin(line: CondaRequirement, pins: str) -> CondaRequirement:
    """Return the requirement with only as much of its pin as the `conda_pins` setting keeps."""
    if pins == "names":
        return replace(line, bounds="")
    return replace(line, bounds=f"={line.version}") if pins == "versions" and line.build else line
