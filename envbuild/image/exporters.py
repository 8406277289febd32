"""Export an image to a file: for `docker load`, as an OCI layout, or as Apptainer's SIF."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO, Protocol

from envbuild import atomic, logs, progress
from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.image.lookup import Image
from envbuild.image.stored import StoredImage
from envbuild.image.tar import Tar
from envbuild.platforms import Platform
from envbuild.scratch import folder as scratch_folder
from envbuild.store import tarstream


class Exporter(Protocol):
    """Writes one image to a file, reading it from the store or from an engine."""

    @property
    def reference(self) -> str: ...
    def write_docker(self, path: Path) -> None: ...
    def write_oci(self, path: Path) -> None: ...


@dataclass(frozen=True)
class StoreExporter:
    """Exports an image from the store, without an engine."""

    stored: StoredImage
    reference: str
    platform: Platform

    def write_docker(self, path: Path) -> None:
        names = [f"{digest.removeprefix('sha256:')}.tar" for digest in self.stored.digests]
        with atomic.replacing(path) as file:
            self._write_layers(names, file)
            file.write(archive.docker_ending(self.stored.config, [self.reference], names))

    def write_oci(self, path: Path) -> None:
        pairs = zip(self.stored.digests, self.stored.stack.layers, strict=True)
        layers = [archive.layer_descriptor(digest, Tar(layer.entries).size) for digest, layer in pairs]
        with atomic.replacing(path) as file:
            file.writelines(archive.oci_index(self.stored.config, layers, self.reference, self.platform))
            self._write_layers(list(map(archive.blob_name, self.stored.digests)), file)
            file.write(tarstream.END)

    def _write_layers(self, names: list[str], file: BinaryIO) -> None:
        layers = dict(zip(names, self.stored.stack.layers, strict=True))
        with progress.bar(self.reference, sum(layer.size for layer in layers.values())) as report:
            for name, layer in layers.items():
                for chunk in archive.layer_member(name, layer, []):
                    file.write(chunk)
                    report(file.tell())


@dataclass(frozen=True)
class EngineExporter:
    """Exports an image from the engine, for when it was pulled or the store no longer has its layers."""

    engine: Engine
    image: Image
    platform: Platform

    @property
    def reference(self) -> str:
        return self.image.reference

    def write_docker(self, path: Path) -> None:
        # The archive records a tag only if the image is saved by that tag. Another matrix may have moved the
        # tag, so set it again.
        self.engine.tag(self.image.engine_id, self.reference)
        with atomic.replacing(path) as file:
            self._save(self.reference, file)

    def write_oci(self, path: Path) -> None:
        with _scratch_beside(path) as scratch, (scratch / "saved.tar").open("w+b") as saved:
            self._save(self.image.engine_id, saved)
            saved.seek(0)
            with atomic.replacing(path) as file:
                file.writelines(as_oci(saved, self.reference, self.platform))

    def _save(self, name: str, file: BinaryIO) -> None:
        progress.say(f"{self.reference}: reading it from the engine")
        size = self.image.size
        with self.engine.save(name) as saved, progress.bar(self.reference, size) as report:
            while chunk := saved.read(1 << 20):
                file.write(chunk)
                report(min(file.tell(), size))


def write_apptainer(image: Exporter, path: Path) -> None:
    """Write an image as a SIF file, by converting an OCI archive with apptainer or singularity."""
    program = shutil.which("apptainer") or shutil.which("singularity")
    if not program:
        raise HostError(
            "a SIF file is made by apptainer or singularity, and neither is on PATH",
            "Install one (conda-forge has apptainer); or export with --format oci, and on the cluster run "
            "`apptainer build IMAGE.sif oci-archive:FILE`.",
        )
    with _scratch_beside(path) as scratch:
        image.write_oci(scratch / "image.tar")
        progress.say(f"{image.reference}: converting with {program}")
        # Use names relative to the scratch folder, since a colon in a path would be read as the start of a
        # tag.
        command = [program, "build", "--disable-cache", "image.sif", "oci-archive:image.tar"]
        with (scratch / "log").open("wb") as log:
            done = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if done.returncode:
            log_tail = "".join(f"\n  | {line}" for line in logs.last_lines(scratch / "log", 10))
            raise HostError(
                f"{program} could not convert {image.reference}{log_tail}",
                "If it ran out of space, set APPTAINER_TMPDIR to a larger disk.",
            )
        os.replace(scratch / "image.sif", path)


def as_oci(saved: IO[bytes], reference: str, platform: Platform) -> Iterator[bytes]:
    """Convert an archive that any engine saved to an OCI layout.

    The config is kept byte for byte, so the image ID does not change.
    """
    with tarfile.open(fileobj=saved, mode="r:") as tar:
        (entry,) = json.load(_member(tar, "manifest.json"))
        layers = {name: _descriptor(_member(tar, name)) for name in entry["Layers"]}
        config = _member(tar, entry["Config"]).read()
        yield from archive.oci_index(config, map(layers.__getitem__, entry["Layers"]), reference, platform)
        for digest, name in {layer["digest"]: name for name, layer in layers.items()}.items():
            yield from tarstream.stream(archive.blob_name(digest), layers[name]["size"], _member(tar, name))
        yield tarstream.END


def _scratch_beside(path: Path) -> AbstractContextManager[Path]:
    """Make a temporary folder beside `path`, since the system's is often too small for an image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return scratch_folder(path.parent)


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    try:
        file = tar.extractfile(name)
    except (KeyError, tarfile.TarError):
        file = None
    if file is None:
        raise HostError(f"the engine saved an archive without {name}", "Check its free disk, and try again.")
    return file


def _descriptor(file: IO[bytes]) -> archive.Descriptor:
    start = file.read(4)
    hasher = hashlib.sha256(start)
    while chunk := file.read(1 << 20):
        hasher.update(chunk)
    return archive.layer_descriptor(f"sha256:{hasher.hexdigest()}", file.tell(), start)
