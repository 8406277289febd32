"""Merge an environment's conda packages and channels with those of its dependency files."""

import re
from collections.abc import Iterator
from dataclasses import replace

from envbuild.base.parsing.text import as_text, located, place_of
from envbuild.errors import Place
from envbuild.matrix.tools import toolchain
from envbuild.plan import version_ranges
from envbuild.plan.dependencies.model import Merge
from envbuild.project.conda_file import FileDependencies
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import CondaRequirement, listed_package, parse_conda
from envbuild.sources.model import ListedFile

_Entry = tuple[CondaRequirement, Place]


def merge_conda(merge: Merge, files: list[FileDependencies]) -> None:
    """Add the entry's conda packages and those of the files, with their channels and variables."""
    result, spec = merge.result, merge.spec
    own = [(parse_conda(text), place_of(text)) for text in spec.specs(CONDA)]
    replaced = {line.name for line, _ in own}

    def is_wanted(entry: _Entry) -> bool:
        return not merge.skips.match(entry[0].name) and entry[0].name not in replaced

    listed = [entry for file in files for entry in file.packages if is_wanted(entry)]
    constraints = [entry for file in files for entry in file.constraints if is_wanted(entry)]
    exact_files = _exact_files(merge, files, listed)
    listed = [(_relax_pin(line, spec.conda_pins), place) for line, place in _choose_components(merge, listed)]

    channels = [name for file in files for name in file.channels if name != "nodefaults"]
    if files and not any(file.channels for file in files):
        channels = [as_text("defaults")]
    channels += map(as_text, merge.matrix.spec.channels)
    for line, place in (*own, *listed):
        if line.channel:
            channels.append(located(line.channel, place))
            line = replace(line, channel=merge.names.channel(channels[-1]))
        result.conda.append(located(str(line), place))
    names = {channel: merge.names.channel(channel) for channel in channels}
    result.repositories = replace(
        result.repositories,
        channels=tuple(dict.fromkeys([*names.values(), CONDA_FORGE])),
        conda_files=exact_files,
        conda_limits=tuple(located(str(line), place) for line, place in constraints),
        replaced_channels=tuple(old for old, new in names.items() if old != new and ":" not in old),
    )
    for file in files:
        result.variables |= file.variables
    interpreter = toolchain().interpreter
    if files and result.needs_python and interpreter not in result.components:
        # As in conda itself, the file's other packages decide the Python version.
        result.components[located(interpreter, result.needs_python)] = version_ranges.LATEST


def _exact_files(merge: Merge, files: list[FileDependencies], listed: list[_Entry]) -> tuple[ListedFile, ...]:
    """Return the packages that the files or the matrix give with a file's name and hash."""

    def keeps_its_channel(channel: str, place: Place) -> bool:
        # Another channel's build of a package has another hash.
        return ":" in channel or merge.names.channel(located(channel, place)) == channel

    of_files = {name: one for file in files for name, one in file.listed.items()}
    unchanged = {
        line.name: of_files[line.name]
        for line, place in listed
        if line.name in of_files and keeps_its_channel(line.channel, place)
    }
    found = list(unchanged.values()) if merge.spec.conda_pins == "builds" else []
    for text in merge.spec.specs(CONDA):
        package = listed_package(text, place_of(text))
        if package and keeps_its_channel(parse_conda(text).channel, place_of(text)):
            found.append(package)
    return tuple(found)


def _choose_components(merge: Merge, entries: list[_Entry]) -> Iterator[_Entry]:
    """Select the components that conda entries stand for, and yield the entries that none replaces.

    An entry with a version range is not replaced, so that it still constrains the component.
    """
    if not entries:
        return  # No component's file need be read.
    interpreter, chosen = toolchain().interpreter, merge.result.components
    by_package = {interpreter: interpreter}
    for component_name, component in merge.matrix.components.items():
        by_package |= dict.fromkeys(component.stands_for, component_name)
    for line, place in entries:
        name = by_package.get(line.name)
        if not name:
            yield line, place
        elif merge.spec.components.get(name):
            continue
        elif re.fullmatch(r"\d[\d.]*", line.version):
            version = line.version
            if merge.spec.conda_pins == "names":
                version = ".".join(version.split(".")[:2])
            chosen[located(name, place)] = located(version, place)
        else:
            if name == interpreter:
                chosen.setdefault(located(name, place), located(version_ranges.LATEST, place))
            yield line, place


def _relax_pin(line: CondaRequirement, pins: str) -> CondaRequirement:
    """Return the requirement with only as much of its pin as the `conda_pins` setting keeps."""
    if pins == "names":
        return replace(line, bounds="")
    return replace(line, bounds=f"={line.version}") if pins == "versions" and line.build else line
