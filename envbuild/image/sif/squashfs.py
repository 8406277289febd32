"""Write a SquashFS file system with a hash-locked mksquashfs. The same files always give the same bytes."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from envbuild.base import logs, progress
from envbuild.errors import HostError, as_envbuild_error
from envbuild.image.tar import EPOCH, Tar
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.layout import TOOLS
from envbuild.store.programs import LockProgram, Program
from envbuild.store.tree import Entry

MKSQUASHFS = Program(
    name="mksquashfs",
    title="envbuild's mksquashfs",
    specs=("squashfs-tools=4.7",),
    unused=("libstdcxx", "libstdcxx-ng", "libgomp", "_openmp_mutex"),
    oldest_glibc="2.17",
    alternative="Apptainer",
)
_OPTIONS = (
    *("-tar", "-noappend", "-exit-on-error", "-quiet", "-no-progress", "-no-xattrs"),
    *("-all-root", "-root-mode", "755", "-root-time", str(EPOCH), "-mkfs-time", str(EPOCH)),
    # gzip is what Apptainer itself writes, since not every cluster's kernel reads the others.
    *("-comp", "gzip", "-Xcompression-level", "6"),
    # The default is a quarter of the machine's memory, which a shared login node does not allow.
    *("-mem", "512M"),
)


def install_mksquashfs(store: Store, fetcher: Fetcher, lock: LockProgram) -> Path:
    """Install the locked mksquashfs if necessary, and return its path. Raise HostError if it cannot run."""
    if reason := MKSQUASHFS.why_unsupported():
        raise HostError(reason)
    with store.exclusive(MKSQUASHFS.name):
        program = MKSQUASHFS.install(fetcher, store.folder(TOOLS), lock) / "bin/mksquashfs"
    try:
        subprocess.run([program, "-version"], env={}, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        detail = as_envbuild_error(error).cause if isinstance(error, OSError) else str(error).rstrip(".")
        raise HostError(
            f"{MKSQUASHFS.title} does not run here: {detail}",
            "Put ENVBUILD_CACHE on a disk from which programs may run.",
        ) from error
    return program


def write_squashfs(program: Path, files: Mapping[str, Entry], path: Path, offset: int, label: str) -> None:
    """Write the files as a file system that starts at `offset` in the file `path`.

    They are streamed as a tar, so nothing is unpacked onto this machine. A log is left beside the file.
    """
    tar, log = Tar(files), path.with_suffix(".log")
    command = [str(program), "-", str(path.absolute()), "-offset", str(offset), *_OPTIONS]
    # It gets no variables, since SOURCE_DATE_EPOCH or LD_LIBRARY_PATH would change what it does.
    with (
        log.open("wb") as output,
        progress.bar(label, tar.size) as report,
        # If it stops reading, its log says why.
        suppress(BrokenPipeError),
        subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=output, stderr=output) as process,
    ):
        assert process.stdin
        sent = 0
        for chunk in tar.chunks():
            sent += process.stdin.write(chunk)
            report(sent)
    if process.wait():
        log_tail = "".join(f"\n  | {line}" for line in logs.last_lines(log, 10))
        raise HostError(
            f"mksquashfs could not write {label} (exit status {process.returncode}){log_tail}",
            "Check the free space and your quota where the output goes.",
        )
