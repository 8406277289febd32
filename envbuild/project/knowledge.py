"""What envbuild knows about well-known packages. The data is in matrices/components/reviving/."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from pydantic import Field

from envbuild.base import paths
from envbuild.base.parsing.document import read_document
from envbuild.base.parsing.fields import Line, Many, Model
from envbuild.sources.debian.spec import AptSpec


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


class Knowledge(Model):
    """The contents of all the data files. Their comments explain each key."""

    modules: dict[Line, Many[Line]]
    same_name: Many[Line]
    unmapped: Many[Line]
    foreign_modules: Many[Line]
    frameworks: Many[Line]
    module_names: dict[Line, Line]
    pypi_names: dict[Line, Line]
    foreign_packages: Many[Line]
    not_from_pip: Many[Line]
    conda_runtime: Many[Line]
    installers: Many[Line]
    apt_replaced: Many[Line]
    slow_builds: Many[Line]
    archives: dict[Line, Line]
    images: Many[Line]
    public_addresses: Many[Line]
    public_channels: Many[Line]
    public_labels: Many[Line]
    rules: Many[Rule]
    symptoms: Many[Symptom]
    beyond_repair: Many[Line]

    def is_well_known(self, top: str) -> bool:
        return top in self.modules or top in self.same_name

    def is_for_another_system(self, name: str) -> bool:
        return any(fnmatchcase(name + ".", one + ".*") for one in self.foreign_modules)

    def pypi_name(self, name: str) -> str:
        """Return PyPI's name for a conda package."""
        return self.pypi_names.get(canonicalize_name(name), canonicalize_name(name))

    def meant_by(self, name: str) -> str:
        """Return the package that a person means by a name that they give to pip."""
        return self.module_names.get(canonicalize_name(name)) or self.pypi_name(name)


def is_among(package: str, patterns: Iterable[str]) -> bool:
    """Return whether a package's name matches one of the patterns, however its dashes are written."""
    return any(fnmatchcase(canonicalize_name(package), canonicalize_name(one)) for one in patterns)


@cache
def knowledge() -> Knowledge:
    merged: dict[str, Any] = {}
    for path in sorted((paths.MATRICES / "components" / "reviving").glob("*.yaml")):
        merged |= read_document(path, [])
    return Knowledge.model_validate(merged)
