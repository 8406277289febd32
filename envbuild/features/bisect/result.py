"""The result of a bisection."""

from dataclasses import asdict, dataclass
from typing import Any

from envbuild.features.bisect.changes import Package, packages
from envbuild.features.bisect.days import Boundary
from envbuild.lock.model import Locked
from envbuild.sources.conda import CONDA
from envbuild.sources.pypi import PYPI
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class PackageChange:
    """A package's version and file in a good lock and in a bad one. They are None where it is absent."""

    name: str
    good: str | None
    bad: str | None
    source: str
    good_file: str | None
    bad_file: str | None
    builds: str | None
    """The package that it is a build requirement of, if it is not in the image."""

    @classmethod
    def of(cls, package: Package, good: Locked, bad: Locked) -> "PackageChange":
        files = _file(package, good), _file(package, bad)
        old, new = ((file.version or file.commit or file.sha256) if file else None for file in files)
        old_file, new_file = ((file.commit or file.filename) if file else None for file in files)
        return cls(package.name, old, new, package.source, old_file, new_file, package.builds or None)

    def __str__(self) -> str:
        old, new = (self.good_file, self.bad_file) if self.good == self.bad else (self.good, self.bad)
        role = f", for building {self.builds}" if self.builds else ""
        return f"{self.name} {old or '(absent)'} -> {new or '(absent)'} ({self.source}{role})"


def _file(package: Package, locked: Locked) -> Artifact | None:
    """Return the package's file. One that pip does not install may come from conda, as setuptools does."""
    files = packages(locked)
    from_conda = package._replace(source=CONDA.name) if package.source == PYPI.name else package
    return files.get(package) or files.get(from_conda)


@dataclass(frozen=True)
class Bisection:
    """The days between which an environment broke, and the packages that broke it."""

    boundary: Boundary
    culprits: tuple[PackageChange, ...]
    required: tuple[PackageChange, ...]
    """The changes that the culprits require, and that are harmless without them."""
    check: str | None
    reason: str
    """How the lock with only those changes fails."""
    others_fail: bool
    """Whether the day's other changes fail too, without the culprits."""
    is_minimal: bool
    """False if a part of the culprits could not be built or checked, and so may be enough."""
    left_out: tuple[str, ...]
    """The checks that did not count, because the good day skipped them."""
    builds: int

    def as_json(self) -> dict[str, Any]:
        return {
            "last_good": self.boundary.last_good.isoformat(),
            "first_bad": self.boundary.first_bad.isoformat(),
            "culprits": list(map(asdict, self.culprits)),
            "required": list(map(asdict, self.required)),
            "check": self.check,
            "reason": self.reason,
            "others_fail": self.others_fail,
            "minimal": self.is_minimal,
            "skipped": [
                {"first": one.first.isoformat(), "last": one.last.isoformat(), "reason": one.reason}
                for one in self.boundary.skipped
            ],
            "skipped_checks": list(self.left_out),
            "builds": self.builds,
        }
