"""Avoid an old package that would overwrite the library which was later split off from it.

conda-forge moved SQLite's library from `sqlite` into `libsqlite`, and likewise for others. An old `sqlite`
still holds the library and puts no bound on `libsqlite`. So a solver may pair it with the newest `libsqlite`,
and whichever is installed last wins.
"""

from collections.abc import Iterator, Sequence

import rattler

from envbuild.sources.conda.microarch import Records
from envbuild.sources.conda.spec import package_name


def bounds_after_splits(records: Records, indexes: Sequence[rattler.SparseRepoData]) -> Iterator[str]:
    """Yield a bound, such as `sqlite >=3.39.2`, for each record that is older than its split."""
    names = {record.name.normalized for record in records}
    for record in records:
        library = f"lib{record.name.normalized}"
        if library not in names or _needs(record, library):
            continue
        builds = (build for index in indexes for build in index.load_records(record.name))
        first = min((build.version for build in builds if _needs(build, library)), default=None)
        if first is not None and first > record.version:
            yield f"{record.name.normalized} >={first}"


def _needs(record: rattler.RepoDataRecord, name: str) -> bool:
    return name in map(package_name, record.depends)
