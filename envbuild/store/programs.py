"""Install hash-locked programs from conda-forge that envbuild runs on the host, such as Podman."""

import json
import platform
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from envbuild.base import atomic, paths, scratch
from envbuild.base.hashing import digest
from envbuild.base.platforms import LINUX_AMD64, Platform, host_platform
from envbuild.base.versions import major_minor
from envbuild.errors import HostError
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

LockProgram = Callable[["Program", Platform], str]
"""Resolves a program's packages for a platform, and returns the text of their lock."""


@dataclass(frozen=True)
class Program:
    """A program and the conda packages that it needs. Its locks are shipped in dockerfiles/."""

    name: str
    """The stem of its locks' names."""
    title: str
    """The name in messages."""
    specs: tuple[str, ...]
    """The program's own package, and then any that it needs without declaring them."""
    unused: tuple[str, ...]
    """Dependencies to leave out of the lock."""
    oldest_glibc: str
    alternative: str
    """What a user can install instead."""

    def lock_name(self, target: Platform) -> str:
        return f"{self.name}.lock" if target == LINUX_AMD64 else f"{self.name}-{target.architecture}.lock"

    def why_unsupported(self) -> str | None:
        """Return why the program cannot run on this machine, or None if it can."""
        if sys.platform != "linux" or not host_platform():
            return f"{self.title} runs only on Linux, on x86-64 or 64-bit Arm"
        name, version = platform.libc_ver()
        if name != "glibc" or major_minor(version) < major_minor(self.oldest_glibc):
            return f"{self.title} needs glibc {self.oldest_glibc} or later"
        return None

    def shipped_files(self, target: Platform) -> list[Artifact]:
        """Return the program's packages, or none if no lock is shipped for the platform."""
        return _read_lock(paths.DOCKERFILES / self.lock_name(target))

    def files(self, home: Path, target: Platform, lock: LockProgram | None) -> list[Artifact]:
        """Return the program's packages. If no lock of them is shipped, one is made and kept in `home`."""
        own = home / self.lock_name(target)
        if files := self.shipped_files(target) or _read_lock(own):
            return files
        if not lock:
            raise HostError(f"{self.title} is not installed", "Build an environment first.")
        atomic.write_text(own, lock(self, target))
        return _read_lock(own)

    def install(self, fetcher: Fetcher, home: Path, lock: LockProgram | None) -> Path:
        """Install the program into a folder in `home` unless it is there, and return that folder.

        The caller must keep other processes out of `home`.
        """
        files = self.files(home, host_platform() or LINUX_AMD64, lock)
        package = self.specs[0].partition("=")[0]
        prefix = home / f"{package}-{digest(*(file.sha256 for file in files))[:12]}"
        if not prefix.exists():
            fetcher.start(files)
            self._link({file: fetcher.path(file) for file in files}, prefix.absolute())
        return prefix

    def _link(self, packages: Mapping[Artifact, Path], prefix: Path) -> None:
        """Have rattler install the store's verified copies. `prefix` appears only once it is complete."""
        import rattler
        import rattler.exceptions

        from envbuild.base import event_loop

        with scratch.beside(prefix) as folder:
            records = []
            for file, stored in packages.items():
                # rattler tells an archive's format by its name.
                (archive := folder / file.filename).symlink_to(stored.absolute())
                build, subdir = rattler.BuildString("0"), file.path.partition("/")[0]
                package = rattler.PackageRecord(file.name, file.version, build, 0, subdir)
                records.append(
                    rattler.RepoDataRecord(package, file.filename, archive.as_uri(), folder.as_uri())
                )
            installing = rattler.install(
                records,
                folder / "prefix",
                cache_dir=folder / "unpacked",
                alternative_target_prefix=prefix,
                execute_link_scripts=False,
                show_progress=False,
            )
            try:
                event_loop.run(installing)
            except rattler.exceptions.InstallerError as error:
                raise HostError(
                    f"{self.title} cannot be installed in {prefix}: {error}",
                    "Check that the disk has room. If that path is very long, shorten ENVBUILD_CACHE.",
                ) from error
            (folder / "prefix").rename(prefix)


def _read_lock(path: Path) -> list[Artifact]:
    return (
        [Artifact.model_validate(entry) for entry in json.loads(path.read_bytes())] if path.exists() else []
    )
