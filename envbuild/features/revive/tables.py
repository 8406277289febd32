"""What `init` and `revive` know about packages. The data is in matrices/components/reviving/."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import Field

from envbuild.base.parsing.fields import Line, Many, Model
from envbuild.project.knowledge import knowledge, read_tables
from envbuild.sources.debian.spec import AptSpec
from envbuild.sources.pypi.spec import PipRequirement


class Remedy(Model):
    """What to add to a matrix."""

    apt: Many[AptSpec] = ()
    conda: Many[Line] = ()
    build_apt: Many[AptSpec] = ()
    optional_libraries: Many[Line] = ()
    components: dict[Line, Line] = Field(default_factory=dict)
    env: dict[Line, Line] = Field(default_factory=dict)
    limit: Line = ""
    """A pip requirement that holds if its package is installed."""


class Rule(Remedy):
    """What some versions of a package need."""

    packages: Many[Line]
    versions: Line = ""
    python: Line = ""
    uses: Many[Line] = ()
    keep: Line = ""
    instead: Line = ""
    why: Line

    def covers(self, version: str | None) -> bool:
        """Return whether the rule is about a version. None stands for one that is not known yet."""
        return not self.versions or bool(version and SpecifierSet(self.versions).contains(version, True))


class Symptom(Remedy):
    """What an error message asks for."""

    match: Line


class Tables(Model):
    """The contents of the data files. Their comments explain each key."""

    less_known: Many[Line]
    unmapped: Many[Line]
    frameworks: Many[Line]
    module_names: dict[Line, Line]
    pypi_names: dict[Line, Line]
    foreign_packages: Many[Line]
    not_from_pip: Many[Line]
    conda_runtime: Many[Line]
    installers: Many[Line]
    apt_replaced: Many[Line]
    slow_builds: Many[Line]
    images: Many[Line]
    public_labels: Many[Line]
    rules: Many[Rule]
    symptoms: Many[Symptom]
    beyond_repair: Many[Line]

    def pypi_name(self, name: str) -> str:
        """Return PyPI's name for a conda package."""
        return self.pypi_names.get(canonicalize_name(name), canonicalize_name(name))

    def meant_by(self, name: str) -> str:
        """Return the package that a person means by a name that they give to pip."""
        return self.module_names.get(canonicalize_name(name)) or self.pypi_name(name)


@cache
def tables() -> Tables:
    return Tables.model_validate(read_tables("imports.yaml", "packages.yaml", "rules.yaml"))


def is_among(package: str, patterns: Iterable[str]) -> bool:
    """Return whether a package's name matches one of the patterns, however its dashes are written."""
    return any(fnmatchcase(canonicalize_name(package), canonicalize_name(one)) for one in patterns)


def distribution_of(name: str) -> str | None:
    """Return the distribution to install for a dotted name, or None if no table has it. No index is asked."""
    if vetted := _vetted_providers(name):
        return canonicalize_name(vetted[0])
    top = name.partition(".")[0]
    return canonicalize_name(top) if top in tables().less_known else None


def likely_names(name: str) -> list[str]:
    """Return the names that the distribution of a dotted name is likely to have, if no table tells."""
    stem = canonicalize_name(name.partition(".")[0])
    return list(dict.fromkeys((stem, stem.replace("-", ""), f"python-{stem}", f"py{stem}", f"{stem}-python")))


def provides(package: str, name: str) -> bool:
    """Return whether a pip or conda package provides a dotted name, by the tables or by its own name."""
    return is_among(package, _vetted_providers(name) or likely_names(name))


def is_vetted(name: str) -> bool:
    """Return whether a dotted name is so well known that only the public package can be meant."""
    return bool(_vetted_providers(name))


def _vetted_providers(name: str) -> tuple[str, ...]:
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        if found := knowledge().modules.get(".".join(parts[:end])):
            return found
    return (parts[0],) if parts[0] in knowledge().same_name else ()


def is_known_package(package: str) -> bool:
    """Return whether the tables have a package as the provider of some module."""
    return is_well_known(package) or is_among(package, tables().less_known)


def is_well_known(package: str) -> bool:
    """Return whether a package is so well known that the public one is no stranger's."""
    name = tables().pypi_name(package)
    listed = any(is_among(name, names) for names in knowledge().modules.values())
    return listed or is_vetted(name.replace("-", "_"))


def is_public_build(line: PipRequirement) -> bool:
    """Return whether the label in a version, such as +cu113, marks a build of a package that PyPI has too."""
    labels = re.findall(r"\+([^,]*)", line.specifier.lower())
    is_usual = all(any(fnmatchcase(label, one) for one in tables().public_labels) for label in labels)
    return is_usual or is_well_known(line.name)
