"""An image as a file: for `docker load`, as an OCI layout, or as Apptainer's SIF."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from envbuild import atomic, logs, progress
from envbuild.build.seal import Image
from envbuild.engine.client import Engine, engine_errors
from envbuild.errors import HostError
from envbuild.store import tarstream

_OCI = "application/vnd.oci.image"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5\x2f\xfd": "+zstd"}


def write_docker(engine: Engine, image: Image, path: Path) -> None:
    with atomic.replacing(path) as file:
        _save(engine, image, file)


def write_oci(engine: Engine, image: Image, path: Path) -> None:
    with _scratch_beside(path) as scratch, (scratch / "saved.tar").open("w+b") as saved:
        _save(engine, image, saved)
        saved.seek(0)
        with atomic.replacing(path) as file:
            file.writelines(as_oci(saved, image.reference))


def write_apptainer(engine: Engine, image: Image, path: Path) -> None:
    program = shutil.which("apptainer") or shutil.which("singularity")
    if not program:
        raise HostError(
            "a SIF file is made by apptainer or singularity, and neither is on PATH",
            "Install one (conda-forge has apptainer); or export with --format oci, and on the cluster run "
            "`apptainer build IMAGE.sif oci-archive:FILE`.",
        )
    with _scratch_beside(path) as scratch:
        write_oci(engine, image, scratch / "image.tar")
        progress.say(f"{image.reference}: converting with {program}")
        # Names relative to the scratch folder, since a colon in a path would be read as the start of a tag.
        command = [program, "build", "--disable-cache", "image.sif", "oci-archive:image.tar"]
        with (scratch / "log").open("wb") as log:
            done = subprocess.run(command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if done.returncode:
            said = "".join(f"\n  | {line}" for line in logs.last_lines(scratch / "log", 10))
            raise HostError(
                f"{program} could not convert {image.reference}{said}",
                "If it ran out of space, set APPTAINER_TMPDIR to a larger disk.",
            )
        os.replace(scratch / "image.sif", path)


def as_oci(saved: IO[bytes], reference: str) -> Iterator[bytes]:
    """From what any engine saves. The config is kept byte for byte, and with it the image's ID."""
    with tarfile.open(fileobj=saved, mode="r:") as tar:
        (entry,) = json.load(_member(tar, "manifest.json"))
        names = {name: _descriptor(_member(tar, name)) for name in (entry["Config"], *entry["Layers"])}
        config = names[entry["Config"]] | {"mediaType": f"{_OCI}.config.v1+json"}
        manifest = _document("manifest", config=config, layers=[names[name] for name in entry["Layers"]])
        pointer = {
            "mediaType": f"{_OCI}.manifest.v1+json",
            "digest": f"sha256:{hashlib.sha256(manifest).hexdigest()}",
            "size": len(manifest),
            "platform": {"os": "linux", "architecture": "amd64"},
            "annotations": {
                "org.opencontainers.image.ref.name": reference.rpartition(":")[2],
                "io.containerd.image.name": reference,
            },
        }
        yield tarstream.data("oci-layout", b'{"imageLayoutVersion":"1.0.0"}')
        yield tarstream.data("index.json", _document("index", manifests=[pointer]))
        yield tarstream.folder("blobs") + tarstream.folder("blobs/sha256")
        yield tarstream.data(_blob(pointer), manifest)
        for blob, name in {_blob(descriptor): name for name, descriptor in names.items()}.items():
            yield from tarstream.stream(blob, names[name]["size"], _member(tar, name))
        yield tarstream.END


def _save(engine: Engine, image: Image, file: BinaryIO) -> None:
    progress.say(f"{image.reference}: reading it from the engine")
    with (
        engine_errors(),
        engine.save(image.reference) as saved,
        progress.bar(image.reference, image.size) as report,
    ):
        while chunk := saved.read(1 << 20):
            file.write(chunk)
            report(min(file.tell(), image.size))


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """The system's temporary folder is often too small for an image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".envbuild-", dir=path.parent) as scratch:
        yield Path(scratch)


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    try:
        file = tar.extractfile(name)
    except (KeyError, tarfile.TarError):
        file = None
    if file is None:
        raise HostError(f"the engine saved an archive without {name}", "Check its free disk, and try again.")
    return file


def _descriptor(file: IO[bytes]) -> dict[str, Any]:
    chunk = file.read(1 << 20)
    suffix = next((suffix for magic, suffix in _COMPRESSIONS.items() if chunk.startswith(magic)), "")
    total = hashlib.sha256()
    while chunk:
        total.update(chunk)
        chunk = file.read(1 << 20)
    kind = f"{_OCI}.layer.v1.tar{suffix}"
    return {"mediaType": kind, "digest": f"sha256:{total.hexdigest()}", "size": file.tell()}


def _document(kind: str, **fields: object) -> bytes:
    return json.dumps({"schemaVersion": 2, "mediaType": f"{_OCI}.{kind}.v1+json", **fields}).encode()


def _blob(descriptor: dict[str, Any]) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")
