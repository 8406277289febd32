"""Export an image to a file: for `docker load`, or as an OCI layout."""

import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from envbuild.base import atomic, progress, scratch
from envbuild.base.hashing import sha256_of_stream
from envbuild.base.platforms import Platform
from envbuild.engine.client import Engine
from envbuild.errors import BuildError
from envbuild.image import archive
from envbuild.image.flat import FlatImage, flatten, flatten_tars
from envbuild.image.lookup import Image
from envbuild.image.pulled import PulledImage
from envbuild.image.saved import read_saved
from envbuild.image.stack import StoredImage
from envbuild.image.tar import Tar
from envbuild.store import tarstream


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

    def flat(self, folder: Path) -> FlatImage:
        return FlatImage(self.stored.stack, self.stored.config, self.platform)

    def _write_layers(self, names: list[str], file: BinaryIO) -> None:
        layers = dict(zip(names, self.stored.stack.layers, strict=True))
        with progress.bar(self.reference, sum(layer.size for layer in layers.values())) as report:
            for name, layer in layers.items():
                for chunk in archive.layer_member(name, layer, []):
                    file.write(chunk)
                    report(file.tell())


@dataclass(frozen=True)
class EngineExporter:
    """Exports an image from the engine, for when the store lacks its layers."""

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
        with scratch.beside(path) as folder, (folder / "saved.tar").open("w+b") as saved:
            self._save(self.image.engine_id, saved)
            saved.seek(0)
            with atomic.replacing(path) as file:
                file.writelines(as_oci(saved, self.reference, self.platform))

    def flat(self, folder: Path) -> FlatImage:
        """Return the image's files and config. Their contents are kept in the temporary `folder`."""
        with (folder / "saved.tar").open("wb") as saved:
            self._save(self.image.engine_id, saved)
        return flatten(folder / "saved.tar", self.platform)

    def _save(self, name: str, file: BinaryIO) -> None:
        progress.say(f"{self.reference}: reading it from the engine")
        size = self.image.size
        with self.engine.save(name) as saved, progress.bar(self.reference, size) as report:
            while chunk := saved.read(1 << 20):
                file.write(chunk)
                report(min(file.tell(), size))


@dataclass(frozen=True)
class PulledExporter:
    """Exports an image that `pull` left in the store, without an engine."""

    pulled: PulledImage
    reference: str
    platform: Platform

    def write_docker(self, path: Path) -> None:
        # Its layers are plain tars, which every Docker reads.
        names = archive.layer_names(len(self.pulled.layers))
        with atomic.replacing(path) as file, self._activity():
            for name, layer in zip(names, self.pulled.prepared(), strict=True):
                file.writelines(layer.member(name))
            file.write(archive.docker_ending(self.pulled.published.config_text, [self.reference], names))

    def write_oci(self, path: Path) -> None:
        with atomic.replacing(path) as file, self._activity():
            paths, descriptors = {}, []
            for layer in self.pulled.prepared():
                paths[layer.blob.digest] = layer.path
                with layer.path.open("rb") as blob:
                    size = layer.path.stat().st_size
                    descriptors.append(archive.layer_descriptor(layer.blob.digest, size, blob.read(4)))
            config = self.pulled.published.config_text
            file.writelines(archive.oci_index(config, descriptors, self.reference, self.platform))
            for digest, blob_path in paths.items():
                file.writelines(tarstream.file(archive.blob_name(digest), blob_path))
            file.write(tarstream.END)

    def flat(self, folder: Path) -> FlatImage:
        """Return the image's files and config. Their contents are kept in the temporary `folder`."""
        paths = [folder / name for name in archive.layer_names(len(self.pulled.layers))]
        with self._activity():
            for path, layer in zip(paths, self.pulled.prepared(), strict=True):
                with path.open("wb") as file:
                    file.writelines(layer.chunks())
            try:
                return flatten_tars(paths, self.pulled.published.config_text, self.platform)
            except tarfile.TarError as error:
                cause = f"a layer of {self.pulled.reference} is not a sound tar: {error}"
                raise BuildError(cause, "Tell whoever published it.") from error

    def _activity(self) -> AbstractContextManager[None]:
        return progress.activity(f"{self.reference}: reading it from the store")


Exporter = StoreExporter | EngineExporter | PulledExporter


def as_oci(stream: IO[bytes], reference: str, platform: Platform) -> Iterator[bytes]:
    """Convert a seekable archive that any engine saved to an OCI layout.

    The config is kept byte for byte, so the image ID does not change.
    """
    with read_saved(stream) as saved:
        layers = saved.layers()
        descriptors = {}
        for info in set(layers):
            digest = f"sha256:{sha256_of_stream(saved.open(info))}"
            descriptors[info] = archive.layer_descriptor(digest, info.size, saved.open(info).read(4))
        yield from archive.oci_index(
            saved.config(), [descriptors[one] for one in layers], reference, platform
        )
        for digest, info in {descriptors[one]["digest"]: one for one in layers}.items():
            yield from tarstream.stream(archive.blob_name(digest), info.size, saved.open(info))
        yield tarstream.END
