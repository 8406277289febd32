"""Get an image's layers into a repository, with as little compressing and uploading as can be.

No blob enters a manifest on the registry's word that it holds a layer, since the publisher goes on to sign
that manifest. This machine has either made the blob, or read it.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import closing, nullcontext
from tempfile import TemporaryFile
from typing import BinaryIO, TypeVar

from envbuild.base import progress
from envbuild.base.cancellation import Cancellation
from envbuild.base.hashing import digest
from envbuild.base.threads import ThreadPool
from envbuild.image.pulled import pulling
from envbuild.publish.compression import Compression, Compressor
from envbuild.publish.local import Layer, LocalImage
from envbuild.registry.client import PublishedImage, Repository
from envbuild.registry.known import KnownBlobs
from envbuild.registry.manifests import Descriptor
from envbuild.registry.upload import LIMITS, Upload, require_fit
from envbuild.store.blobs import Store
from envbuild.store.layout import KNOWN_BLOBS, PARTIAL
from envbuild.store.tree import read_range

T = TypeVar("T")

_AT_ONCE = 5
_MOUNTS_TRIED = 3
_MOST_KEPT_BYTES = 1 << 30
"""A larger layer is compressed once for its digest and again to be sent, which needs no room on the disk."""
_LARGE_BYTES = 200_000_000


def verify_blobs(repository: Repository, store: Store, published: PublishedImage, reference: str) -> None:
    """Raise BuildError unless an image's blobs hold its layers. Those that are not known are downloaded."""
    known = KnownBlobs(store)
    with pulling(store, reference) as puller:
        unknown = [
            layer
            for layer in puller.image(repository, published, reference).layers
            if layer.blob.digest not in (one.blob.digest for one in known.find(layer.digest))
        ]
        for layer in unknown:
            layer.prepare()
        for layer in unknown:
            _ = layer.tar_size


class LayerPusher:
    """Pushes the layers of one image."""

    def __init__(
        self, repository: Repository, store: Store, local: LocalImage, compression: Compression, title: str
    ) -> None:
        self.uploaded: set[str] = set()
        """The layers that had to be sent."""
        self._repository = repository
        self._store = store
        self._local = local
        self._compression = compression
        self._title = title
        self._known = KnownBlobs(store)
        self._compressor = Compressor(compression)
        self._cancellation = Cancellation()
        self._line = threading.Lock()

    def push(self) -> list[Descriptor]:
        """Return the blob of each layer, once the repository has them all."""
        diff_ids = self._local.image.layers
        with closing(self._compressor):
            blobs = self._each(self._find, list(dict.fromkeys(diff_ids)))
            # The largest would otherwise be left to finish alone.
            missing = [self._local.layer(diff_id) for diff_id, blob in blobs.items() if not blob]
            by_id = {one.diff_id: one for one in sorted(missing, key=lambda one: -one.size)}
            blobs |= self._each(lambda diff_id: self._send(by_id[diff_id]), list(by_id))
        return [blob for diff_id in diff_ids if (blob := blobs[diff_id])]

    def _each(self, work: Callable[[str], T], diff_ids: Sequence[str]) -> dict[str, T]:
        """Work on several layers at once. After a failure, those under way finish, and no other starts."""
        pool = ThreadPool(_AT_ONCE, thread_name_prefix="push")
        try:
            jobs = {diff_id: pool.submit(work, diff_id) for diff_id in diff_ids}
            done = wait(jobs.values(), return_when=FIRST_EXCEPTION).done
            pool.shutdown(cancel_futures=True)
        except KeyboardInterrupt:
            self._cancellation.cancel()
            pool.shutdown(wait=False, cancel_futures=True)
            raise
        return {diff_id: job.result() for diff_id, job in jobs.items() if job in done}

    def _find(self, diff_id: str) -> Descriptor | None:
        """Return a blob of the layer that the repository has, or can take from another in its registry."""
        repository = self._repository
        seen = [one for one in self._known.find(diff_id) if self._compression.is_format_of(one.blob)]
        nearby = [one for one in seen if one.repository.partition("/")[0] == repository.host]
        others = [one for one in nearby if one.repository != repository.name][:_MOUNTS_TRIED]
        blobs = {one.blob.digest: one.blob for one in seen}.values()
        found = next((blob for blob in blobs if repository.has_blob(blob.digest)), None)
        found = found or next(
            (one.blob for one in others if repository.mount(one.blob.digest, one.repository)), None
        )
        if not found:
            return None
        self._known.add(diff_id, found, repository.name)
        return found.model_copy(update={"media_type": self._compression.layer_type})

    def _send(self, layer: Layer) -> Descriptor:
        repository, label = self._repository, f"{self._title}, {layer.name}"
        is_kept = layer.size <= _MOST_KEPT_BYTES
        with TemporaryFile(dir=self._store.folder(PARTIAL)) if is_kept else nullcontext() as kept:
            blob = self._compress(layer, kept, label)

            def content(offset: int) -> Iterator[bytes]:
                return read_range(kept, offset, blob.size) if kept else self._compressed_from(layer, offset)

            self._known.add(layer.diff_id, blob, repository.name)
            key = digest("upload", repository.name, blob.digest)
            # Where an upload has a time limit, large ones must not share the line.
            takes_turns = repository.host in LIMITS and blob.size >= _LARGE_BYTES
            with self._line if takes_turns else nullcontext(), self._store.exclusive(key, self._cancellation):
                if not repository.has_blob(blob.digest):
                    with progress.bar(f"{label}: uploading", blob.size) as report:
                        Upload(repository, blob, content, self._store.folder(KNOWN_BLOBS) / key, report).run()
                    self.uploaded.add(layer.diff_id)
        return blob

    def _compress(self, layer: Layer, kept: BinaryIO | None, label: str) -> Descriptor:
        hasher, size = hashlib.sha256(), 0
        with progress.activity(f"{label}: compressing"):
            for chunk in self._compressed_from(layer, 0):
                hasher.update(chunk)
                size += kept.write(chunk) if kept else len(chunk)
                require_fit(self._repository, f"the layer '{layer.name}'", size)
        return Descriptor(
            media_type=self._compression.layer_type, digest=f"sha256:{hasher.hexdigest()}", size=size
        )

    def _compressed_from(self, layer: Layer, offset: int) -> Iterator[bytes]:
        for chunk in self._compressor.compressed(layer.chunks()):
            self._cancellation.check()
            if offset < len(chunk):
                yield chunk[offset:]
            offset = max(0, offset - len(chunk))
