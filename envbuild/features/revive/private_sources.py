"""Keep every repair from exchanging what may be a private package for a public one of the same name."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from envbuild.errors import InputError
from envbuild.features.revive.entries import Entry, entries
from envbuild.features.revive.guess.declared import DependencyFile, read_files
from envbuild.features.revive.guess.instructions.follow import read_instructions
from envbuild.features.revive.guess.instructions.model import Kind, private_source
from envbuild.features.revive.guess.survey import survey
from envbuild.features.revive.tables import is_public_build, is_well_known
from envbuild.matrix.load import LOCAL_MATRIX
from envbuild.plan.model import Environment
from envbuild.project.code.codebase import Codebase, project_files
from envbuild.project.public_sources import is_public_address, is_public_channel
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.locate import DEFAULT_INDEX
from envbuild.sources.pypi.spec import PipRequirement, parse_pip


class NamesakeError(InputError):
    """A draft would take a package from another place than the one that the user chose."""


def namesakes(first: Environment, later: Environment) -> Iterator[str]:
    """Yield each way in which a later draft's environment departs from the private sources of the first."""
    before, after = set(entries(first)), set(entries(later))
    urls = {parse_pip(one.spec).url for one in after if one.key == "pip"}
    for entry in before:
        if entry.key == "pip" and (url := parse_pip(entry.spec).url):
            if url not in urls and not is_public_address(first.repositories.addresses.get(url, url)):
                yield f"{entry.name} comes from {url}"
        elif entry.key == "pip" and entry not in after and not is_public_build(parse_pip(entry.spec)):
            yield f"{entry.spec} is a build that may be private"
        elif entry.key == "pip" and _indexes(first, entry.name) - _indexes(later, entry.name):
            yield f"{entry.name} comes from an index that may be private"
        elif entry.key == "conda" and (channels := _channels(first, entry)):
            others = [one for one in after - before if one.name == entry.name and one.key in ("pip", "conda")]
            is_tied = bool(parse_conda(entry.spec).channel)
            if any(one.key == "pip" or _channels(later, one) != channels for one in others) and (
                is_tied or not is_well_known(entry.name)
            ):
                yield f"{entry.name} comes from a channel that may be private"
    listed = {one.name for one in before if one.key == "conda"}
    for entry in (one for one in after if one.key == "conda" and one.name not in listed):
        is_tied = any(fnmatchcase(entry.name, pattern) for pattern, _ in first.repositories.pip.routes)
        if _indexes(first, entry.name) and (is_tied or not is_well_known(entry.name)):
            yield f"{entry.name} comes from an index that may be private"


def has_private_source(environment: Environment) -> bool:
    """Return whether any of an environment's packages may come from a private index, channel or address."""
    repositories = environment.repositories
    options = repositories.pip
    indexes = (*options.index, *options.extra_indexes, *(index for _, index in options.routes))
    urls = (parse_pip(one.spec).url for one in entries(environment) if one.key == "pip")
    return (
        any(is_private_index(environment, name) for name in indexes)
        or any(is_private_channel(environment, name) for name in repositories.channels)
        or any(url and not is_public_address(repositories.addresses.get(url, url)) for url in urls)
    )


def mentions_private_source(code: Codebase) -> bool:
    """Return whether a repository's instructions or dependency files name a source that may be private.

    A file counts even if the matrix does not use it, since the code may need its packages.
    """
    found = survey(code.root, project_files(code.root))
    for statement in read_instructions(code.root, found, code):
        with suppress(InputError):
            if statement.sources or (statement.kind is Kind.PIP and _is_private(parse_pip(statement.value))):
                return True
    return any(_has_private_entry(file, code.root) for file in read_files(code.root / LOCAL_MATRIX, found))


def _has_private_entry(file: DependencyFile, root: Path) -> bool:
    content, pip = file.content, file.content.pip
    channels = [*content.channels, *(line.channel for line, _ in content.packages)]
    indexes = [*(value for _, value in pip.options), *(tie.index for tie in pip.ties)]
    lines = [one.line for one in pip.requirements]
    # A path that is not here was on its author's machine.
    lost = [one for one in lines if one.path and not os.path.exists((root / file.name).parent / one.path)]
    return (
        any(private_source("channel", one) for one in channels if one != "nodefaults")
        or any(private_source("index", one) for one in indexes)
        or any(map(_is_private, lines))
        or not all(is_well_known(one.display_name) for one in lost)
    )


def _is_private(line: PipRequirement) -> bool:
    if line.url and not is_well_known(line.display_name):
        return not is_public_address(line.url)
    return not is_public_build(line)


def is_private_index(environment: Environment, name: str) -> bool:
    return name != DEFAULT_INDEX and not is_public_address(environment.repositories.addresses.get(name, ""))


def is_private_channel(environment: Environment, name: str) -> bool:
    return not is_public_channel(environment.repositories.addresses.get(name, name))


def _indexes(environment: Environment, package: str) -> set[str]:
    """Return the private indexes that a package may come from."""
    options = environment.repositories.pip
    tied = [index for pattern, index in options.routes if fnmatchcase(package, pattern)][:1]
    names = tied or (*options.extra_indexes, *options.index)
    return {name for name in names if is_private_index(environment, name)}


def _channels(environment: Environment, entry: Entry) -> set[str]:
    """Return the private channels that a conda entry may come from."""
    tied = parse_conda(entry.spec).channel
    names = [tied] if tied else environment.repositories.channels
    return {name for name in names if is_private_channel(environment, name)}
