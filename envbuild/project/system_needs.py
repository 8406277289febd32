"""Look up the system libraries that Python packages are known to need."""

from collections.abc import Collection

from envbuild import paths
from envbuild.parsing.fields import Line, Many, Model
from envbuild.parsing.validate import read_strictly
from envbuild.sources.debian.spec import AptSpec


class _Entry(Model):
    names: Many[Line]
    apt: Many[AptSpec] = ()
    optional_libraries: Many[Line] = ()


class _NeedsFile(Model):
    packages: Many[_Entry]


def system_needs(names: Collection[str]) -> tuple[list[str], list[str]]:
    """Return the Debian packages that these Python packages need, and the libraries that may be missing."""
    known = read_strictly(_NeedsFile, paths.DOCKERFILES / "system-needs.yaml")
    entries = [entry for entry in known.packages if any(name in names for name in entry.names)]
    return (
        sorted({package for entry in entries for package in entry.apt}),
        sorted({library for entry in entries for library in entry.optional_libraries}),
    )
