"""Map a module to the distribution that provides it, by tables alone. No index is asked."""

import importlib.metadata
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from envbuild.project.knowledge import is_among, knowledge

# pigar's own functions would import its copy of pip, and may write to the file.
_TABLE = "pigar/.db.sqlite3"
_QUERY = """
    SELECT distribution.name FROM top_level_module_names module
    JOIN distributions distribution ON distribution.id = module.distribution_id WHERE module.name = ?
"""


def distribution_of(name: str) -> str | None:
    """Return the distribution to install for a dotted name, or None if no table can tell.

    pigar's table lists all of PyPI, where many packages ship copies of others. So an entry counts only if the
    distribution is named after the module.
    """
    if own := _own_entry(name):
        return canonicalize_name(own[0])
    top = name.partition(".")[0]
    if top in knowledge().unmapped:
        return None
    stem, shipping = canonicalize_name(top), _shipping(top)
    named = (stem, stem.replace("-", ""), f"python-{stem}", f"py{stem}", f"{stem}-python")
    return next((one for one in named if one in shipping), None)


def is_known_package(package: str) -> bool:
    """Return whether the tables have a package as the provider of some module."""
    listed = any(is_among(package, names) for names in knowledge().modules.values())
    return listed or bool(distribution_of(package.replace("-", "_")))


def is_vetted(name: str) -> bool:
    """Return whether envbuild's own data, and not only pigar's table, maps a dotted name."""
    return bool(_own_entry(name))


def provides(package: str, name: str) -> bool:
    """Return whether a pip or conda package is known to provide a dotted name."""
    if own := _own_entry(name):
        return is_among(package, own)
    top = name.partition(".")[0]
    return canonicalize_name(package) in (canonicalize_name(top), *_shipping(top))


def _own_entry(name: str) -> tuple[str, ...]:
    parts = name.split(".")
    for end in range(len(parts), 0, -1):
        if found := knowledge().modules.get(".".join(parts[:end])):
            return found
    return (parts[0],) if parts[0] in knowledge().same_name else ()


@cache
def _shipping(top: str) -> tuple[str, ...]:
    """Return the distributions that ship a top-level module, by pigar's table."""
    path = Path(str(importlib.metadata.distribution("pigar").locate_file(_TABLE)))
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as table:
        return tuple(sorted(canonicalize_name(row[0]) for row in table.execute(_QUERY, (top,))))
