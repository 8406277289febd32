"""Propose edits for a draft that cannot be locked because an entry, an index or a channel is not there."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.base.parsing.text import place_of
from envbuild.errors import HostError, MatrixError, Place, Problem
from envbuild.features.revive.attempt import Attempt
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.entries import Entry, entries, where, without
from envbuild.features.revive.guess.survey import text_or_empty
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.private_sources import NamesakeError, is_private_channel, is_private_index
from envbuild.features.revive.tables import is_among, is_well_known, tables
from envbuild.matrix.tools import toolchain
from envbuild.net.urls import strip_credentials, strip_from_file
from envbuild.plan.model import Environment
from envbuild.project.public_sources import is_public_address
from envbuild.sources.conda.locate import CONDA_FORGE
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import parse_pip


def repairs(attempt: Attempt, packages: Packages, matrix: Path) -> Iterator[Draft]:
    """Yield the edits for an error other than a conflict."""
    draft, environment, error = attempt.draft, attempt.environment, attempt.error
    if isinstance(error, MatrixError):
        missing = {problem.place for problem in error.problems}
        listed = (one for one in entries(environment) if one.key == "conda" and place_of(one.spec) in missing)
        entry = next((one for one in listed if parse_conda(one.spec).build), None)
        if entry and not draft.values("conda_pins"):
            why = f"The channels do not have builds such as {entry.spec}."
            yield draft.set(["conda_pins"], "versions", why)
        for problem in error.problems:
            draft = _for_problem(draft, attempt, problem, packages, matrix)
        yield draft
    elif isinstance(error, HostError) and environment:
        yield from _for_unreachable(draft, environment, error, packages)
    elif error and not isinstance(error, NamesakeError):
        # The resolvers' other errors name the file or the package that they are about.
        words = set(re.findall(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", error.cause.lower()))
        for entry in entries(environment):
            if entry.name in words or any(re.match(rf"{re.escape(entry.name)}-\d", word) for word in words):
                yield unavailable(draft, environment, entry, f"{error.cause.splitlines()[0]}.", packages)


def _for_problem(draft: Draft, attempt: Attempt, problem: Problem, packages: Packages, matrix: Path) -> Draft:
    environment, why = attempt.environment, f"Locking found that {problem.cause}."
    here = [one for one in entries(environment) if place_of(one.spec) == problem.place]
    # All the requirements of a local project have the place of the line that lists the project.
    if len(here) > 1:
        here = [one for one in here if re.search(rf"[ ']{re.escape(one.name)}\b", why)]
    if here:
        entry = here[0]
        if entry.key == "pip" and (extra := re.search(r"extra '([^']+)'", problem.cause)):
            asked = parse_pip(entry.spec)
            others = tuple(one for one in asked.extras if canonicalize_name(one) != extra[1])
            return draft.require("pip", str(replace(asked, extras=others)), why)
        return unavailable(draft, environment, entry, why, packages)
    is_matrix = Path(problem.place.file) == matrix
    lines = (attempt.draft.text if is_matrix else text_or_empty(Path(problem.place.file))).split("\n")
    line = strip_from_file("".join(lines[problem.place.line - 1 : problem.place.line])).strip()
    if found := re.search(r"no package python=+(\d\.\d+)\.\d", problem.cause):
        return draft.python(found[1], f"{why} Another release of that series takes its place.")
    if is_matrix:
        return _without_matrix_line(draft, line, why, problem.way_out)
    return _without_file_line(draft, line, problem.place, why)


def _without_matrix_line(draft: Draft, line: str, why: str, way_out: str) -> Draft:
    """Return the draft without the component or the item on a line, or as it is if the line has neither."""
    name = line.partition(":")[0]
    if name != toolchain().interpreter and draft.values("components", name):
        return draft.unset(["components", name]).note(f"The component {line} is left out. {why} {way_out}")
    if line.startswith("- "):
        value = line[2:].strip("\"'")
        if value in draft.values("skip"):
            return draft.remove("skip", value)
        if value in draft.values("pip"):
            return draft.remove("pip", value).note(f"{value} is left out. {why}")
    return draft


def _without_file_line(draft: Draft, line: str, place: Place, why: str) -> Draft:
    """Return the draft with the package on a line of a dependency file skipped, if it can be."""
    file = Path(place.file).name
    found = re.search(r"(?<=egg=)[\w.-]+", line) or re.search(
        r"[A-Za-z_][\w.-]+", re.sub(r"^(- |-e )", "", line)
    )
    if not found or file in ("setup.py", "setup.cfg", "pyproject.toml"):
        return draft
    if re.search(r"(^|\s)(-[if]|--[\w-]*(index|links))", line):
        return draft  # Without its index, a private package would be looked for on PyPI.
    if "/" in line and not is_well_known(found[0]):
        draft = draft.withholding(found[0])
    return draft.add("skip", [found[0]], f"{file}:{place.line}: {why}")


def unavailable(
    draft: Draft, environment: Environment | None, entry: Entry, why: str, packages: Packages
) -> Draft:
    """Return the draft with an entry that cannot be had taken from elsewhere, loosened or left out."""
    if entry.key == "conda":
        line = parse_conda(entry.spec)
        if is_among(entry.name, tables().conda_runtime):
            return without(draft, entry, f"{why} conda-forge's Python brings its own.")
        if not draft.has_tried("pip", tables().pypi_name(entry.name)) and (
            other := packages.on_pypi(entry, environment)
        ):
            draft = without(draft, entry, why)
            return draft.require("pip", str(other), f"It takes the place of conda's {entry.name}.")
        if line.bounds:
            return draft.require("conda", entry.name, f"{why} The date now decides its version.")
    elif entry.key == "pip" and parse_pip(entry.spec).is_direct:
        if other := packages.on_pypi(entry, environment):
            draft = without(draft, entry, why) if other.name != entry.name else draft
            return draft.require("pip", str(other), f"{why} A release on PyPI takes its place.")
    elif entry.key == "pip" and packages.is_required(entry.name) and not draft.has_tried("conda", entry.name):
        return without(draft, entry, why).require("conda", entry.name, f"{why} conda-forge may have it.")
    if entry.key in ("pip", "conda"):
        use = packages.use_of(entry.name)
        why += f" {use.where} imports it." if use else " The code does not import it."
    return without(draft, entry, why)


def _for_unreachable(
    draft: Draft, environment: Environment, error: HostError, packages: Packages
) -> Iterator[Draft]:
    """Do without an index, a channel or an address, if it is one of the well-known public ones."""
    addresses = environment.repositories.addresses
    for channel in _channels_in(error, environment):
        if channel not in addresses and not is_private_channel(environment, channel):
            yield draft.channel(channel, CONDA_FORGE, f"The channel {channel} cannot be reached.")
    for name in _indexes_in(error, environment):
        if not is_private_index(environment, name):
            why = f"{addresses[name]} cannot be reached, so its packages come from PyPI."
            yield draft.add("skip", [addresses[name]], why)
    for entry in _urls_in(error, environment):
        if is_public_address(addresses.get(url := parse_pip(entry.spec).url, url)):
            yield unavailable(draft, environment, entry, f"{where(entry)} cannot be reached.", packages)


def with_way_out(error: HostError, environment: Environment | None, matrix: Path) -> HostError:
    """Return the error that ends `revive`, with the edit by which the user can give up the source."""
    if not environment:
        return error
    addresses = environment.repositories.addresses
    edits = [
        f"list {strip_credentials(addresses[name])} under 'skip'" for name in _indexes_in(error, environment)
    ]
    edits += (f"list {entry.name} under 'pip' or 'skip'" for entry in _urls_in(error, environment))
    edits += ("take the channel out" for _ in _channels_in(error, environment))
    if not edits:
        return error
    return HostError(
        error.cause,
        f"{error.way_out}\nThis source may be private, so no public package takes the place of its own. "
        f"If you know that you can do without it, {edits[0]} in {matrix}.".lstrip(),
    )


def _channels_in(error: HostError, environment: Environment) -> list[str]:
    heading, channels = error.cause.splitlines()[0], environment.repositories.channels
    return [one for one in channels if one != CONDA_FORGE and heading.endswith(f"the index of {one}")]


def _indexes_in(error: HostError, environment: Environment) -> list[str]:
    return [name for name in environment.repositories.addresses if f"'{name}'" in error.cause.splitlines()[0]]


def _urls_in(error: HostError, environment: Environment) -> list[Entry]:
    listed = (one for one in entries(environment) if one.key == "pip" and parse_pip(one.spec).url)
    return [one for one in listed if error.cause.startswith(f"{place_of(one.spec)}: ")]
