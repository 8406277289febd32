"""List the package changes between two locks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from envbuild.lock.encoding import group_name
from envbuild.lock.model import Locked
from envbuild.sources.model import Role
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class Change:
    """One difference between two locks. `old` is None for an addition, and `new` for a removal."""

    environment: str
    package: str
    old: str | None
    new: str | None


def changes(old: Mapping[str, Locked], new: Mapping[str, Locked]) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old:
            yield Change(name, "(environment)", None, "locked")
        elif name not in new:
            yield Change(name, "(environment)", "locked", None)
        else:
            yield from _changes_of_entry(name, old[name], new[name])


def _changes_of_entry(name: str, old: Locked, new: Locked) -> Iterator[Change]:
    before, after = _packages(old), _packages(new)
    for package in sorted(before.keys() | after.keys()):
        one, other = before.get(package), after.get(package)
        if not (one and other and one.sha256 == other.sha256):
            same_version = bool(one and other and one.version == other.version)
            yield Change(name, package, _label(one, same_version), _label(other, same_version))
    if old.recipe != new.recipe:
        yield Change(name, "(recipe)", old.recipe[:12], new.recipe[:12])


def _packages(locked: Locked) -> dict[str, Artifact]:
    packages: dict[str, Artifact] = {}
    for name, data in locked.data.items():
        packages |= {f"data {name}/{path}": file for path, file in data.by_path.items()}
    for group, file in locked.entries():
        if group.role is Role.INSTALLED:
            packages[f"{file.kind} {file.name}"] = file
        elif group.role is not Role.DATA:
            packages[f"{file.kind} {file.name} (for {group_name(group)})"] = file
    return packages


def _label(file: Artifact | None, same_version: bool) -> str | None:
    """Return the file's version, or its name and hash if the version would not show the change."""
    if file is None:
        return None
    return f"{file.filename} ({file.sha256[:12]})" if same_version or not file.version else file.version
