"""Give an engine the layers that it lacks, so that steps can run on them and the image can be used."""

import json
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

from envbuild.base import progress
from envbuild.base.cancellation import Cancellation
from envbuild.base.platforms import Platform
from envbuild.base.threads import ThreadPool
from envbuild.engine.client import Engine, way_out_of
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.image.config import LAYER_LABEL, LAYERS_LABEL
from envbuild.image.lookup import Image, inspect_image
from envbuild.image.saved import read_saved
from envbuild.image.stack import ImageLayer, Stack
from envbuild.image.tar import Tar
from envbuild.store import tarstream
from envbuild.store.tree_cache import TreeCache

MakeConfig = Callable[[Sequence[str]], bytes]
"""A function that returns an image's config, given the digests of its layers."""

_PARTIAL = "partial"
# Below this size, a request costs more time than sending the layers early saves.
_MIN_SEND_BYTES = 20_000_000
_NEWEST_IMAGES = 40
_LAST_LOAD_SECONDS = 120


def partial_config(platform: Platform, digests: Sequence[str]) -> bytes:
    config = {
        "architecture": platform.architecture,
        "os": platform.os,
        "config": {"Labels": {LAYER_LABEL: _PARTIAL}},
        "rootfs": {"type": "layers", "diff_ids": list(digests)},
    }
    return json.dumps(config).encode()


class Layer(Protocol):
    """A layer that can be sent to an engine."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    @property
    def digest(self) -> str | None:
        """The digest of its plain tar, if that is known without reading it."""

    def prepare(self) -> None:
        """Start any work that `member` would wait for."""

    def member(self, name: str, digests: list[str]) -> Iterator[bytes]:
        """Yield it as a member of an archive, then append its digest to `digests`."""

    def descriptor(self, digest: str) -> archive.Descriptor:
        """Return the pointer to the bytes that `member` gives containerd's store."""


@dataclass(frozen=True)
class _BuiltLayer:
    layer: ImageLayer
    cache: TreeCache

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def size(self) -> int:
        return self.layer.size

    @property
    def digest(self) -> str | None:
        return self.cache.digest_of(self.layer.key)

    def prepare(self) -> None:
        """Its trees are in the store already."""

    def member(self, name: str, digests: list[str]) -> Iterator[bytes]:
        yield from archive.layer_member(name, self.layer, digests)
        self.cache.record_digest(self.layer.key, digests[-1])

    def descriptor(self, digest: str) -> archive.Descriptor:
        return archive.layer_descriptor(digest, Tar(self.layer.entries).size)


class Loader:
    """Loads the layers of one build or one pull into the engine.

    An engine identifies a layer together with all those below it, so layers are sent in order.
    """

    def __init__(
        self,
        engine: Engine,
        cache: TreeCache,
        title: str,
        platform: Platform,
        scratch: str,
        cancellation: Cancellation,
    ) -> None:
        """Create a loader. `scratch` is the prefix of the tags that keep unfinished images in the engine."""
        self.base = ""
        """The engine's name for the base image, if there is one."""
        self._published: dict[bytes, archive.Document] = {}
        """The manifest that a pulled image has in its registry, by its config."""
        self._engine = engine
        self._cache = cache
        self._title = title
        self._scratch = scratch
        self._cancellation = cancellation
        self._platform = platform
        self._partial_config = partial(partial_config, platform)
        self._send_lock = threading.Lock()
        self._images: dict[str, str] = {}
        self._tags: set[str] = set()
        self._loads: list[Future[str | None]] = []
        self._pending = Stack()
        self._background = ThreadPool(1, thread_name_prefix="load")

    def preload(self, stack: Stack) -> None:
        """Start loading a stack in the background.

        A failure is ignored here. It happens again, and is reported, when the image is needed.
        """
        self._pending = stack
        self._background.submit(self._load_pending)

    def image(self, stack: Stack) -> str:
        """Return the engine's ID of an image with these layers, and load it first if necessary."""
        if stack.key not in self._images:
            image = self._load(self._layers(stack), stack.key, self._partial_config, stack.key)
            self._images[stack.key] = image.engine_id
        return self._images[stack.key]

    def finish(self, stack: Stack, config: MakeConfig, tag: str) -> Image:
        """Load the complete image with its real config, and tag it."""
        return replace(self._load(self._layers(stack), stack.key, config, "whole", tag), reference=tag)

    def load(
        self, layers: Sequence[Layer], config: bytes, manifest: archive.Document, present: Sequence[str]
    ) -> Image:
        """Load an image that was built elsewhere, under a tag that `close` removes.

        containerd's store names it by `manifest`, as after `docker pull`. `present` holds the digests of its
        lowest layers, as far as the engine has them.
        """
        self._chains = set(_prefixes(present))
        self._published[config] = manifest
        return self._load(layers, "pulled", lambda _digests: config, "whole")

    def close(self, *, finished: bool) -> None:
        """Wait for background loading to end, and remove the scratch tags.

        After a failure this build's tags are kept, so that the next attempt need not send their layers again.
        """
        self._pending = Stack()
        self._background.shutdown()
        self._untag(keep=() if finished else self._tags)

    def discard(self) -> None:
        """Remove the tags that `close` kept. An interrupted load may yet add one, so it is waited for."""
        wait(self._loads, _LAST_LOAD_SECONDS)
        self._untag(keep=())

    def _untag(self, keep: Collection[str]) -> None:
        with suppress(HostError):
            for image in self._engine.list_images(reference=f"{self._scratch}*"):
                for tag in image["RepoTags"] or ():
                    name = tag[tag.find(self._scratch) :]
                    if self._scratch in tag and name not in keep:
                        self._engine.untag(tag)

    def _load_pending(self) -> None:
        """Load the most recently requested stack, if enough of it is missing from the engine."""
        # Wait for the current load first, since a newer stack may be requested meanwhile.
        with self._send_lock:
            stack = self._pending
        missing = stack.layers[len(self._loaded_digests(self._layers(stack))) :]
        if sum(layer.size for layer in missing) >= _MIN_SEND_BYTES:
            self.image(stack)

    def _layers(self, stack: Stack) -> list[Layer]:
        return [_BuiltLayer(layer, self._cache) for layer in stack.layers]

    @cached_property
    def _base_layers(self) -> tuple[str, ...]:
        return tuple((self._engine.image(self.base) or {})["RootFS"]["Layers"]) if self.base else ()

    @cached_property
    def _chains(self) -> set[tuple[str, ...]]:
        """The sequences of layer digests, from the bottom up, that the engine is known to have."""
        # containerd keeps a pulled layer under its compressed digest, and accepts an image that lacks one.
        if self._engine.uses_containerd_store:
            return set()
        listed = [self._engine.list_images(label=one) for one in (LAYERS_LABEL, f"{LAYER_LABEL}={_PARTIAL}")]
        found = (self._engine.image(one["Id"]) for some in listed for one in some[:_NEWEST_IMAGES])
        return {chain for image in found if image for chain in _prefixes(image["RootFS"]["Layers"])}

    def _loaded_digests(self, layers: Sequence[Layer]) -> list[str]:
        """Return the digests of the layers, from the bottom up to the first that the engine lacks."""
        found: list[str] = []
        for layer in layers:
            digest = layer.digest
            if not digest or (*self._base_layers, *found, digest) not in self._chains:
                break
            found.append(digest)
        return found

    def _scratch_tag(self, name: str) -> str:
        self._tags.add(tag := f"{self._scratch}{name[:16]}")
        return tag

    def _load(
        self, layers: Sequence[Layer], key: str, config: MakeConfig, name: str, tag: str | None = None
    ) -> Image:
        scratch = self._scratch_tag(name)
        # containerd's store drops an image when a load moves its tag, and another build may be using it.
        tags = [scratch]
        if tag and not self._engine.uses_containerd_store:
            tags.append(tag)
        if error := self._send_missing(layers, key, config, tags):
            raise HostError(f"the engine did not take {self._title}: {error}", way_out_of(error))
        if not (image := inspect_image(self._engine, scratch)):
            raise HostError(
                f"the engine stopped while it was loading {self._title}", "Run the command again."
            )
        if tag and tag not in tags:
            self._engine.tag(image.engine_id, tag)
        return image

    def _send_missing(
        self, layers: Sequence[Layer], key: str, config: MakeConfig, tags: Sequence[str]
    ) -> str | None:
        present = self._loaded_digests(layers)
        # If nothing is missing, try without the lock, to avoid waiting for a large layer that is being sent.
        if len(present) == len(layers) and not self._send(layers, key, present, config, tags):
            return None
        with self._send_lock:
            present = self._loaded_digests(layers)
            error = self._send(layers, key, present, config, tags)
            if error and present:
                # Someone has removed an image that held those layers.
                self._chains.clear()
                error = self._send(layers, key, [], config, tags)
        return error

    def _send(
        self,
        layers: Sequence[Layer],
        key: str,
        present: Sequence[str],
        config: MakeConfig,
        tags: Sequence[str],
    ) -> str | None:
        """Send the missing layers and the config, and return the engine's error message, if there is one.

        An engine receives a whole archive before it unpacks any of it. The layers are therefore split into
        several archives, and each is sent while the previous one is unpacked.
        """
        for layer in layers[len(present) :]:
            layer.prepare()
        digests = [*self._base_layers, *present]
        loads: list[Future[str | None]] = []
        pool = ThreadPool(2, thread_name_prefix="send")

        def send(layers: Sequence[Layer], config: MakeConfig, tags: Sequence[str]) -> None:
            before, sent = loads[-1:], threading.Event()

            def members() -> Iterator[bytes]:
                yield from self._layer_members(layers, digests)
                all_digests = tuple(digests)
                sent.set()
                if not any(load.result() for load in before):
                    yield from self._archive_end(layers, all_digests, config(all_digests), tags)

            loads.append(pool.submit(self._engine.load, members()))
            self._loads.append(loads[-1])
            loads[-1].add_done_callback(lambda _: sent.set())
            sent.wait()

        try:
            is_whole = self._engine.uses_containerd_store and not self._published
            ends = [] if is_whole else _split_points(layers, len(present))
            for end in ends:
                send(layers[:end], self._partial_config, [self._scratch_tag(f"{end}-{key}")])
                if error := _first_error(load for load in loads if load.done()):
                    return error
            send(layers, config, tags)
            if error := _first_error(loads):
                return error
        finally:
            pool.shutdown(wait=False)
        self._chains.update(_prefixes(digests))
        return None

    def _layer_members(self, layers: Sequence[Layer], digests: list[str]) -> Iterator[bytes]:
        """Yield the archive members for the layers, and append the digest of each new one to `digests`.

        On entry, `digests` lists the lowest layers, whose content is not sent.
        """
        missing = layers[len(digests) - len(self._base_layers) :]
        if not self._engine.uses_containerd_store:
            yield from archive.placeholders(len(digests))
        label = f"{self._title}, {missing[-1].name if missing else 'image'}: loading"
        with progress.bar(label, sum(layer.size for layer in missing)) as report:
            sent = 0
            for layer in missing:
                for chunk in layer.member(archive.layer_names(len(digests) + 1)[-1], digests):
                    self._cancellation.check()
                    sent += len(chunk)
                    report(sent)
                    yield chunk

    def _archive_end(
        self, layers: Sequence[Layer], digests: Sequence[str], config: bytes, tags: Sequence[str]
    ) -> Iterator[bytes]:
        """Yield the end of the archive, with the config and the manifest, in the format for this engine."""
        if not self._engine.uses_containerd_store:
            yield archive.docker_ending(config, tags, archive.layer_names(len(digests)))
            return
        own = zip(digests[len(self._base_layers) :], layers, strict=True)
        blobs = (layer.descriptor(digest) for digest, layer in own)
        manifest = self._published.get(config) or archive.oci_manifest(config, [*self._base_blobs, *blobs])
        yield from archive.oci_layout(manifest, config, f"docker.io/library/{tags[0]}", self._platform)
        yield tarstream.END

    @cached_property
    def _base_blobs(self) -> list[archive.Descriptor]:
        """The descriptors of the base image's layers.

        containerd identifies a layer by its compressed bytes, which only a saved copy of the image shows.
        """
        if not self.base:
            return []
        blobs = {}
        with self._engine.save(self.base) as stream, read_saved(stream) as saved:
            for info, content in saved.files():
                digest = info.name.removeprefix("blobs/").replace("/", ":")
                blobs[info.name] = archive.layer_descriptor(digest, info.size, content.read(4))
            return [blobs[info.name] for info in saved.layers()]


def _prefixes(layers: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (tuple(layers[:count]) for count in range(1, len(layers) + 1))


def _split_points(layers: Sequence[Layer], start: int) -> Iterator[int]:
    """Yield the points at which to split the layers from `start` on, so that each part is worth a request."""
    sizes = [layer.size for layer in layers]
    for end in range(start + 1, len(sizes)):
        if min(sum(sizes[start:end]), sum(sizes[end:])) >= _MIN_SEND_BYTES:
            yield end
            start = end


def _first_error(loads: Iterable[Future[str | None]]) -> str | None:
    """Return the first error of these loads, which is the cause of any later ones."""
    return next(filter(None, (load.result() for load in loads)), None)
