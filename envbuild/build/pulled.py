"""Load a published image into an engine, while the layers that the engine lacks are downloaded."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from envbuild.base.hashing import digest
from envbuild.base.platforms import PLATFORMS
from envbuild.build.loader import Loader
from envbuild.engine.client import Engine
from envbuild.errors import BuildError, HostError, as_envbuild_error
from envbuild.image import archive
from envbuild.image.config import LAYER_REPOSITORY
from envbuild.image.contents import FileState
from envbuild.image.lookup import Image, inspect_image
from envbuild.image.pulled import PulledImage, PulledLayer
from envbuild.store import tarstream
from envbuild.store.leases import build_lease
from envbuild.store.tree_cache import TreeCache

_MANIFESTS_ASKED_FOR = 3


@contextmanager
def loaded(engine: Engine, pulled: PulledImage) -> Iterator[Image]:
    """Load the image, and yield it for the caller to tag. It keeps a tag of its own until the block ends."""
    puller, published = pulled.puller, pulled.published
    if not (platform := PLATFORMS.get(pulled.image.platform)):
        raise BuildError(f"{pulled.reference} is for a platform that envbuild does not support")
    related = _related_images(engine, published.diff_ids)
    for engine_id, shared in related:
        same = inspect_image(engine, engine_id) if shared == len(published.layers) else None
        if same and same.id == published.id:
            yield replace(same, reference=pulled.reference)
            return
    if engine.uses_containerd_store:
        present = _count_present_blobs(pulled, related)
    else:
        present = related[0][1] if related else 0
    name = digest(str(puller.store.root), puller.name)[:16] + published.id[-8:]
    scratch = f"{LAYER_REPOSITORY}:pull-{name}-"
    loader = Loader(engine, TreeCache(puller.store), puller.name, platform, scratch, puller.cancellation)
    manifest = archive.Document(published.descriptor.media_type, published.manifest_text)
    layers = [_Member(layer, engine.uses_containerd_store) for layer in pulled.layers]
    is_resumable = True
    with build_lease(puller.store):
        try:
            image = loader.load(layers, published.config_text, manifest, published.diff_ids[:present])
            is_resumable = False
            yield replace(image, reference=pulled.reference)
        except BuildError:
            is_resumable = False
            raise
        finally:
            loader.close(finished=not is_resumable)


def _related_images(engine: Engine, layers: Sequence[str]) -> list[tuple[str, int]]:
    """Return each image that starts with some of these layers, and with how many, from most to fewest."""
    found = (engine.image(one["Id"]) for one in engine.list_images())
    counts = {one["Id"]: _count_shared(one["RootFS"].get("Layers") or (), layers) for one in found if one}
    return sorted((pair for pair in counts.items() if pair[1]), key=lambda pair: -pair[1])


def _count_present_blobs(pulled: PulledImage, related: Sequence[tuple[str, int]]) -> int:
    """Return how many of the image's lowest blobs containerd's store has.

    It may have the same layer in another blob. It names an image by its manifest, so the registry can tell
    which blobs an image has that came from there.
    """
    counts, wanted = [0], [blob.digest for blob in pulled.published.layers]
    for engine_id, shared in related[:_MANIFESTS_ASKED_FOR]:
        with suppress(HostError):
            if (
                pulled.repository
                and shared > max(counts)
                and (found := pulled.repository.manifest(engine_id))
            ):
                counts.append(
                    min(shared, _count_shared([one.digest for one in found.manifest.layers], wanted))
                )
    return max(counts)


def _count_shared(first: Sequence[str], second: Sequence[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


@dataclass(frozen=True)
class _Member:
    """A pulled layer as the loader sends it."""

    layer: PulledLayer
    as_blob: bool
    """Whether it goes as it is. Only containerd's store keeps blobs, and Docker 20.10 reads no zstd."""

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def size(self) -> int:
        return self.layer.blob.size

    @property
    def digest(self) -> str:
        return self.layer.digest

    def descriptor(self, digest: str) -> archive.Descriptor:
        return self.layer.blob.as_json()

    def prepare(self) -> None:
        self.layer.prepare()

    def member(self, name: str, digests: list[str]) -> Iterator[bytes]:
        try:
            yield from tarstream.file(name, self.layer.path) if self.as_blob else self.layer.member(name)
        except OSError as error:
            # In the body of a request, a full disk would pass for a broken connection.
            raise as_envbuild_error(error) from error
        digests.append(self.digest)


@dataclass
class PulledEvidence:
    """The files of a published image. If it has to be loaded, it stays in the engine until `cleanup` ends."""

    pulled: PulledImage
    engine: Callable[[], Engine]
    cleanup: ExitStack

    def read(self, path: str) -> bytes | None:
        return self.pulled.read(path)

    def layer(self, index: int) -> Mapping[str, FileState]:
        return self.pulled.layers[index].files()

    def in_engine(self) -> str:
        return self._loaded.engine_id

    @cached_property
    def _loaded(self) -> Image:
        return self.cleanup.enter_context(loaded(self.engine(), self.pulled))
