"""Write a SIF file: by envbuild itself, or with the host's Apptainer where the locked tools cannot run."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from envbuild.base import logs, progress
from envbuild.base.diagnostics import warn
from envbuild.base.hashing import digest
from envbuild.errors import HostError
from envbuild.image.exporters import Exporter
from envbuild.image.flat import FlatImage
from envbuild.image.sif import metadata
from envbuild.image.sif.header import Header
from envbuild.image.sif.squashfs import write_squashfs
from envbuild.image.stack import key_of

_NAME = "image.sif"


def choose_writer(install_mksquashfs: Callable[[], Path]) -> "DirectWriter | ApptainerWriter":
    """Return envbuild's own writer, or else one that uses the apptainer or singularity on PATH."""
    try:
        return DirectWriter(install_mksquashfs())
    except HostError as error:
        if program := shutil.which("apptainer") or shutil.which("singularity"):
            instead = f"Using {program} instead, so the file will not be reproducible."
            warn("sif-not-reproducible", f"{error.cause}\n{instead}")
            return ApptainerWriter(os.path.abspath(program))
        otherwise = (
            "You can also put apptainer on PATH; or export with --format oci, and on the cluster run "
            "`apptainer build IMAGE.sif oci-archive:FILE`."
        )
        raise HostError(error.cause, f"{error.way_out} {otherwise}".strip()) from error


@dataclass(frozen=True)
class DirectWriter:
    """Needs no privileges, and always writes the same bytes for the same image."""

    mksquashfs: Path

    def write(self, image: Exporter, folder: Path) -> tuple[Path, FlatImage]:
        """Write an image in a temporary folder. Return the file, and the image's files and config."""
        path, flat = folder / _NAME, image.flat(folder)
        stack = flat.stack.with_layer("apptainer", metadata.added_files(flat))
        # A SIF has one owner and stores equal files once, so the store and an engine give it the same bytes.
        files = {path: one._replace(owner=(0, 0), link_group="") for path, one in stack.files.items()}
        header = Header(flat.platform, bytes.fromhex(digest(key_of(files)))[:16], metadata.documents(flat))
        progress.say(f"{image.reference}: compressing it")
        # mksquashfs keeps the mode of a file that exists. Apptainer's own files are executable too.
        path.touch(0o777)
        write_squashfs(self.mksquashfs, files, path, header.size, image.reference)
        with path.open("r+b") as file:
            file.write(header.encode(path.stat().st_size))
            file.flush()
            os.fsync(file.fileno())
        return path, flat


@dataclass(frozen=True)
class ApptainerWriter:
    """Converts an OCI archive with `apptainer build`, which unpacks it and records the time."""

    program: str

    def write(self, image: Exporter, folder: Path) -> tuple[Path, FlatImage]:
        image.write_oci(folder / "image.tar")
        progress.say(f"{image.reference}: converting with {self.program}")
        # Use names relative to the folder, since a colon in a path would be read as the start of a tag.
        command = [self.program, "build", "--disable-cache", _NAME, "oci-archive:image.tar"]
        with (folder / "log").open("wb") as log:
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if done.returncode:
            log_tail = "".join(f"\n  | {line}" for line in logs.last_lines(folder / "log", 10))
            raise HostError(
                f"{self.program} could not convert {image.reference}{log_tail}",
                "If it ran out of space, set APPTAINER_TMPDIR to a larger disk.",
            )
        (folder / "image.tar").unlink()
        return folder / _NAME, image.flat(folder)
