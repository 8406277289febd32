"""What a draft asks of a package, and the edits that drop or move it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.base.parsing.text import place_of
from envbuild.features.revive.attempt import python_packages
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.guess.declared import as_pip
from envbuild.features.revive.rules import pinned_version
from envbuild.features.revive.tables import tables
from envbuild.lock.model import Locked
from envbuild.plan.edits import name_in
from envbuild.plan.model import Environment
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import PipRequirement, parse_pip
from envbuild.sources.registry import PACKAGE_SOURCES


@dataclass(frozen=True)
class Entry:
    """A package that the environment lists, in the matrix or in a dependency file."""

    key: str
    """`pip`, `conda`, `apt` or `build_apt`."""
    spec: str

    @property
    def name(self) -> str:
        return name_in(self.key, self.spec)


def entries(environment: Environment | None) -> Iterator[Entry]:
    """Yield the environment's own packages. Those of its components are not for `revive` to change."""
    if not environment:
        return
    for layer in (one for one in environment.layers[1:] if not one.version):
        for source in PACKAGE_SOURCES:
            yield from (Entry(source.matrix_key, spec) for spec in layer.settings.specs(source))
        yield from (Entry("build_apt", spec) for spec in layer.settings.build_apt)


def entry_for(environment: Environment | None, package: str) -> Entry | None:
    """Return the pip or conda entry that asks for a distribution."""
    listed = (one for one in entries(environment) if one.key in ("pip", "conda"))
    return next((one for one in listed if tables().pypi_name(one.name) == canonicalize_name(package)), None)


def line_for(environment: Environment | None, package: str) -> PipRequirement:
    """Return what the environment asks of a distribution, in pip's terms."""
    if not (entry := entry_for(environment, package)):
        return PipRequirement(package)
    return parse_pip(entry.spec) if entry.key == "pip" else as_pip(parse_conda(entry.spec))


def without(draft: Draft, entry: Entry, why: str) -> Draft:
    """Return the draft with an entry left out, wherever it is listed."""
    draft = replace(draft, tried=draft.tried | {(entry.key, entry.name)})
    if not any(name_in(entry.key, one) == entry.name for one in draft.values(entry.key)):
        return draft.add("skip", [entry.name], why)
    draft = draft.unlist(entry.key, entry.name).note(f"{entry.spec} is left out. {why}")
    # It may have replaced a file's entry. If not, planning refuses the skip, and it is taken out again.
    has_files = draft.values("requirements") or draft.values("conda_file")
    return draft.add("skip", [entry.name], "") if has_files and entry.key in ("pip", "conda") else draft


def with_pip(draft: Draft, environment: Environment | None, line: PipRequirement, why: str) -> Draft:
    """Return the draft with a pip requirement, in place of any entry for the same distribution."""
    if (entry := entry_for(environment, line.name)) and entry.key == "conda":
        draft = without(draft, entry, f"pip's {line.name} takes its place.")
    return draft.require("pip", str(line), why)


def holding_versions(
    draft: Draft, environment: Environment, locked: Locked, moving: Collection[str]
) -> Draft:
    """Return the draft with its other pip entries pinned as locked, so that a later date keeps them."""
    versions = python_packages(locked)
    for line in (parse_pip(one.spec) for one in entries(environment) if one.key == "pip"):
        is_free = not (pinned_version(line) or line.is_direct or line.marker or line.name in moving)
        if is_free and versions.get(line.name):
            spec = str(replace(line, specifier=f"=={versions[line.name]}"))
            draft = draft.require("pip", spec, f"This is its version as of {environment.as_of}.")
    return draft


def where(entry: Entry) -> str:
    """Return an entry with the name of the file that lists it."""
    return f"{entry.spec} in {Path(place_of(entry.spec).file).name}"
