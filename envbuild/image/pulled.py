"""Download a published image's blobs into the store, verify them, and read them.

Each local name has one folder, with the blobs of the image that is being pulled under it. They stay only if
there is no engine to take them. Folders share blobs by hard links, so any of them can be deleted alone.
"""

import hashlib
import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from pydantic import TypeAdapter, ValidationError

from envbuild.base import atomic, progress
from envbuild.base.cancellation import Cancellation
from envbuild.base.hashing import digest, sha256_of
from envbuild.base.threads import ThreadPool
from envbuild.errors import BuildError, HostError
from envbuild.image.config import DOCKERFILE
from envbuild.image.contents import FileState, layer_files
from envbuild.image.lookup import Image, as_image
from envbuild.image.saved import decompressed, decompression_errors
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.known import KnownBlobs
from envbuild.registry.manifests import Descriptor, ImageConfig, Manifest, describe
from envbuild.render.final_files import LOCK_IN_IMAGE
from envbuild.store import tarstream
from envbuild.store.blobs import Store
from envbuild.store.layout import PULLED
from envbuild.store.tree import CHUNK

_RECORD = "image.json"
_UNFINISHED = ".part"
_DOWNLOADS_AT_ONCE = 4
_MOST_TOP_BYTES = 64 << 20
"""How much of an image's top layers is read into memory. They hold the lock and a few small files."""
_OWN_FOLDERS = ("usr/share/envbuild/", "etc/profile.d/")


@dataclass(frozen=True)
class _Record:
    reference: str
    media_type: str
    manifest: str
    config: str


class Puller:
    """The folder of one local name, and the downloads into it. Get one from `pulling`."""

    def __init__(self, store: Store, name: str) -> None:
        self.store = store
        self.name = name
        self.folder = store.root / PULLED / digest(name)
        self.cancellation = Cancellation()
        self._pool = ThreadPool(_DOWNLOADS_AT_ONCE, thread_name_prefix="pull")
        self._started: dict[str, Future[Path]] = {}
        self._has_changed = False

    def image(self, repository: Repository, published: PublishedImage, reference: str) -> "PulledImage":
        """Return an image whose layers are downloaded as they are needed."""
        if not published.layers or len(published.layers) != len(published.diff_ids):
            raise BuildError(
                f"{reference} is not an image: its manifest lists {len(published.layers)} layers, "
                f"and its config {len(published.diff_ids)}",
                "Check the name, and tell whoever published it.",
            )
        return PulledImage(self, published, reference, repository)

    def kept(self) -> "PulledImage | None":
        """Return the image that `keep` left in the store, if there is one."""
        with suppress(OSError, ValidationError):
            record = TypeAdapter(_Record).validate_json((self.folder / _RECORD).read_bytes())
            text, config_text = record.manifest.encode(), record.config.encode()
            manifest, config = (
                Manifest.model_validate_json(text),
                ImageConfig.model_validate_json(config_text),
            )
            if manifest.config and manifest.config.digest == describe("", config_text).digest:
                descriptor, identity = describe(record.media_type, text), manifest.config.digest
                published = PublishedImage(descriptor, text, identity, config, config_text, manifest.layers)
                return PulledImage(self, published, record.reference, None)
        return None

    def keep(self, image: "PulledImage") -> int:
        """Download and verify a whole image, keep it in place of any other, and return its unpacked size."""
        size, published = sum(layer.tar_size for layer in image.prepared()), image.published
        texts = published.manifest_text.decode(), published.config_text.decode()
        record = _Record(image.reference, published.descriptor.media_type, *texts)
        atomic.write_text(self.folder / _RECORD, TypeAdapter(_Record).dump_json(record).decode())
        return size

    def forget(self) -> None:
        """Stop keeping an image."""
        self._has_changed = True
        (self.folder / _RECORD).unlink(missing_ok=True)

    def path(self, blob: Descriptor) -> Path:
        return self.folder / blob.digest.partition(":")[2]

    def start(self, blob: Descriptor, repository: Repository | None, label: str) -> Future[Path]:
        """Start getting a blob, unless that has begun."""
        name = self.path(blob).name
        if name not in self._started:
            self._has_changed |= repository is not None
            self._started[name] = self._pool.submit(self._get, blob, repository, label)
        return self._started[name]

    def close(self, *, resumable: bool) -> None:
        """Stop downloading, and delete what no image needs. With `resumable`, this attempt's blobs stay."""
        self.cancellation.cancel()
        # After Ctrl-C, a download may be waiting for a server that has stalled.
        self._pool.shutdown(wait=not resumable, cancel_futures=True)
        if self._has_changed:
            self._delete_all_but(self._started if resumable else ())

    def _delete_all_but(self, names: Collection[str]) -> None:
        needed = set(names)
        if kept := self.kept():
            needed |= {_RECORD, *(self.path(blob).name for blob in kept.published.layers)}
        with suppress(OSError):
            for path in list(self.folder.iterdir()):
                if path.name.removesuffix(_UNFINISHED) not in needed and path.is_file():
                    path.unlink()
            self.folder.rmdir()

    def _get(self, blob: Descriptor, repository: Repository | None, label: str) -> Path:
        path = self.path(blob)
        if not self._is_stored(path):
            if not repository:
                raise HostError(f"the store's copy of {self.name} is damaged", "Pull it again.")
            unfinished = path.with_suffix(_UNFINISHED)
            unfinished.touch()
            disk = shutil.disk_usage(self.folder)
            # Some network file systems report no sizes at all.
            if disk.total and blob.size - unfinished.stat().st_size > disk.free:
                size, free = map(progress.human_size, (blob.size, disk.free))
                raise HostError(
                    f"a layer of {self.name} takes {size}, and {free} are free in {self.store.root}",
                    "Free some disk, or set ENVBUILD_CACHE to a larger one.",
                )
            with unfinished.open("r+b") as file, progress.bar(label, blob.size) as show:

                def report(done: int) -> None:
                    self.cancellation.check()
                    show(done)

                file.seek(0, os.SEEK_END)
                repository.download(blob, file, report)
            unfinished.replace(path)
        return path

    def _is_stored(self, path: Path) -> bool:
        """Return whether the folder has an intact blob, after taking it from another folder if need be."""
        folders = self.store.folder(PULLED)
        self.folder.mkdir(exist_ok=True)
        for found in (path, *folders.glob(f"*/{path.name}")):
            with suppress(FileNotFoundError):
                if sha256_of(found) == path.name:
                    if found != path:
                        _share(found, path)
                    return True
        return False


class _ShortReads(io.BufferedReader):
    """tarfile reads an extended header whole, whatever its size, and a small blob can hold gigabytes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MOST_TOP_BYTES:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


def _share(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def pulling(store: Store, name: str) -> Iterator[Puller]:
    """Yield the puller for a local name, such as an environment's image. One process at a time has it."""
    with store.exclusive(
        digest(PULLED, name), waiting=f"{name}: waiting for another envbuild that has it open"
    ):
        puller, resumable = Puller(store, name), True
        try:
            yield puller
            resumable = False
        except BuildError:
            resumable = False
            raise
        finally:
            puller.close(resumable=resumable)


@dataclass(frozen=True)
class PulledImage:
    """A published image, inside a `pulling` block. Without a repository, its layers are all in the store."""

    puller: Puller
    published: PublishedImage
    reference: str
    repository: Repository | None

    @cached_property
    def image(self) -> Image:
        return as_image(self.published, self.reference)

    @cached_property
    def layers(self) -> list["PulledLayer"]:
        published, names = self.published, self.image.layer_names
        if len(names) != len(published.layers) or not "".join(names).isprintable():
            names = [f"layer {number}" for number in range(1, len(published.layers) + 1)]
        return [
            PulledLayer(self, *one) for one in zip(names, published.layers, published.diff_ids, strict=True)
        ]

    def prepared(self) -> list["PulledLayer"]:
        """Return the layers, after starting on all of them."""
        for layer in self.layers:
            layer.prepare()
        return self.layers

    def read(self, path: str) -> bytes | None:
        """Return one of the small files that envbuild puts in the top layers, which alone are downloaded."""
        return self._top_files.get(path)

    @cached_property
    def _top_files(self) -> dict[str, bytes]:
        files: dict[str, bytes] = {}
        room = _MOST_TOP_BYTES
        # None of these files is below the lock's layer.
        for layer in reversed(self.layers):
            if LOCK_IN_IMAGE in files or layer.name.rpartition("+")[2] not in ("image", DOCKERFILE):
                break
            with (
                layer.reading() as path,
                path.open("rb") as file,
                _ShortReads(cast(io.RawIOBase, decompressed(file))) as plain,
                tarfile.open(fileobj=plain, mode="r:") as tar,
            ):
                while info := tar.next():
                    # Otherwise tarfile keeps every header.
                    tar.members.clear()  # type: ignore[attr-defined]
                    name = info.name.removeprefix("./")
                    # A top layer may have been merged with one that holds the user's files.
                    is_wanted = name.startswith(_OWN_FOLDERS) and info.isreg() and info.size <= room
                    if is_wanted and (content := tar.extractfile(info)):
                        room -= max(info.size, tarfile.BLOCKSIZE) + len(name)
                        files.setdefault(name, content.read())
        return files


@dataclass(frozen=True)
class PulledLayer:
    """One layer of a published image."""

    of: PulledImage
    name: str
    blob: Descriptor
    digest: str
    """The digest of its plain tar, which the image's config gives."""

    def prepare(self) -> Future[Path]:
        """Start downloading it."""
        label = f"{self.of.puller.name}, {self.name}: downloading"
        return self.of.puller.start(self.blob, self.of.repository, label)

    def chunks(self) -> Iterator[bytes]:
        """Yield its plain tar. If that is not the right one, this raises BuildError after the last chunk."""
        puller, hasher = self.of.puller, hashlib.sha256()
        with (
            self.prepare().result().open("rb") as file,
            suppress(*decompression_errors()),
            decompressed(file) as plain,
        ):
            while chunk := plain.read(CHUNK):
                puller.cancellation.check()
                hasher.update(chunk)
                yield chunk
            if f"sha256:{hasher.hexdigest()}" == self.digest:
                if self.of.repository:
                    KnownBlobs(puller.store).add(self.digest, self.blob, self.of.repository.name)
                return
        raise self._wrong("does not hold the layer that the image's config names")

    @cached_property
    def tar_size(self) -> int:
        return sum(map(len, self.chunks()))

    @property
    def path(self) -> Path:
        """The file of its blob, as the registry has it, once that is known to hold this layer."""
        _ = self.tar_size
        return self.prepare().result()

    def member(self, name: str) -> Iterator[bytes]:
        """Yield its plain tar as a member of an archive, once all of it is verified."""
        # The member's header needs the size, and a temporary file is quicker than decompressing twice.
        with tempfile.TemporaryFile(dir=self.of.puller.store.folder(PULLED)) as tar:
            tar.writelines(self.chunks())
            size = tar.tell()
            tar.seek(0)
            yield from tarstream.stream(name, size, tar)

    def files(self) -> Mapping[str, FileState]:
        with self.reading() as path, path.open("rb") as file:
            return layer_files(file)

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """Yield `path`, for a block that reads the tar in it."""
        try:
            yield self.path
        except (tarfile.TarError, LookupError) as error:
            raise self._wrong("does not hold a sound tar") from error

    def _wrong(self, why: str) -> BuildError:
        return BuildError(
            f"{self.of.reference} is damaged: its blob {self.blob.digest[:19]} {why}",
            "Tell whoever published it. It has to be pushed again.",
        )
