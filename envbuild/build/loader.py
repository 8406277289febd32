"""Give an engine the layers that it lacks, so that steps can run on them and the image can be used."""

import json
import tarfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from envbuild import progress
from envbuild.cancellation import Cancellation
from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.image import archive
from envbuild.image.config import LAYER_LABEL, LAYERS_LABEL
from envbuild.image.lookup import Image, inspect_image
from envbuild.image.stack import ImageLayer, Stack
from envbuild.image.tar import Tar
from envbuild.platforms import Platform
from envbuild.store import tarstream
from envbuild.store.tree_cache import TreeCache

MakeConfig = Callable[[Sequence[str]], bytes]
"""An image's config, from the digests of its layers."""

_PARTIAL = "partial"
# Below this, a request costs more than sending the layers early saves.
_WORTH_SENDING = 20_000_000
_NEWEST_IMAGES = 40


def _partial_config(platform: Platform, digests: Sequence[str]) -> bytes:
    config = {
        "architecture": platform.architecture,
        "os": platform.os,
        "config": {"Labels": {LAYER_LABEL: _PARTIAL}},
        "rootfs": {"type": "layers", "diff_ids": list(digests)},
    }
    return json.dumps(config).encode()


class Loader:
    """Serves one build. Engines know a layer by all those below it, so layers are sent in order."""

    def __init__(
        self,
        engine: Engine,
        cache: TreeCache,
        title: str,
        platform: Platform,
        scratch: str,
        cancellation: Cancellation,
    ) -> None:
        """`scratch` is the start of the tags that keep the unfinished image's layers in the engine."""
        self.base = ""
        """The engine's name for the base image, if there is one."""
        self._engine = engine
        self._cache = cache
        self._title = title
        self._scratch = scratch
        self._cancellation = cancellation
        self._platform = platform
        self._partial_config = partial(_partial_config, platform)
        self._sending = threading.Lock()
        self._images: dict[str, str] = {}
        self._tags: set[str] = set()
        self._wanted = Stack()
        self._background = ThreadPoolExecutor(1, thread_name_prefix="load")

    def send_soon(self, stack: Stack) -> None:
        """Load it in the background. A failure comes again, and is reported, when the image is needed."""
        self._wanted = stack
        self._background.submit(self._catch_up)

    def image(self, stack: Stack) -> str:
        """The engine's ID of an image with these layers."""
        if stack.key not in self._images:
            self._images[stack.key] = self._load(stack, self._partial_config, stack.key).engine_id
        return self._images[stack.key]

    def finish(self, stack: Stack, config: MakeConfig, tag: str) -> Image:
        return replace(self._load(stack, config, "whole", tag), reference=tag)

    def close(self, *, finished: bool) -> None:
        """After a failure this build's layers stay in the engine, so that the next try need not send them."""
        self._wanted = Stack()
        self._background.shutdown()
        with suppress(HostError):
            for image in self._engine.list_images(reference=f"{self._scratch}*"):
                for tag in image["RepoTags"] or ():
                    name = tag[tag.find(self._scratch) :]
                    if self._scratch in tag and (finished or name not in self._tags):
                        self._engine.untag(tag)

    def _catch_up(self) -> None:
        with self._sending:
            stack = self._wanted
        if sum(layer.size for layer in stack.layers[len(self._present(stack)) :]) >= _WORTH_SENDING:
            self.image(stack)

    @cached_property
    def _base_layers(self) -> tuple[str, ...]:
        return tuple((self._engine.image(self.base) or {})["RootFS"]["Layers"]) if self.base else ()

    @cached_property
    def _chains(self) -> set[tuple[str, ...]]:
        """The runs of layers, from the bottom, that the engine is known to have."""
        # containerd keeps a pulled layer under its compressed digest, and accepts an image that lacks one.
        if self._engine.uses_containerd_store:
            return set()
        listed = [self._engine.list_images(label=one) for one in (LAYERS_LABEL, f"{LAYER_LABEL}={_PARTIAL}")]
        found = (self._engine.image(one["Id"]) for some in listed for one in some[:_NEWEST_IMAGES])
        return {chain for image in found if image for chain in _prefixes(image["RootFS"]["Layers"])}

    def _present(self, stack: Stack) -> list[str]:
        """The digests of the stack's lowest layers, as far as the engine has them."""
        found: list[str] = []
        for layer in stack.layers:
            digest = self._cache.digest_of(layer.key)
            if not digest or (*self._base_layers, *found, digest) not in self._chains:
                break
            found.append(digest)
        return found

    def _scratch_tag(self, name: str) -> str:
        self._tags.add(tag := f"{self._scratch}{name[:16]}")
        return tag

    def _load(self, stack: Stack, config: MakeConfig, name: str, tag: str | None = None) -> Image:
        scratch = self._scratch_tag(name)
        # containerd's store drops the image that a load takes a tag from, and another build may be using it.
        tags = [scratch, *([tag] if tag and not self._engine.uses_containerd_store else [])]
        present = self._present(stack)
        # If nothing is missing, this need not wait for a large layer that is on its way.
        if len(present) < len(stack.layers) or self._send(stack, present, config, tags):
            with self._sending:
                error = self._send(stack, present := self._present(stack), config, tags)
                if error and present:
                    # Someone has removed an image that held those layers.
                    self._chains.clear()
                    error = self._send(stack, [], config, tags)
            if error:
                is_full = "no space left" in error
                way_out = (
                    "Free some of its disk (`envbuild clean`)." if is_full else "See the engine's own log."
                )
                raise HostError(f"the engine did not take {self._title}: {error}", way_out)
        if not (image := inspect_image(self._engine, scratch)):
            raise HostError(
                f"the engine stopped while it was loading {self._title}", "Run the command again."
            )
        if tag and tag not in tags:
            self._engine.tag(image.engine_id, tag)
        return image

    def _send(
        self, stack: Stack, present: Sequence[str], config: MakeConfig, tags: Sequence[str]
    ) -> str | None:
        """Returns the engine's complaint, if it has one.

        An engine receives an archive whole before it unpacks any of it. So the layers go in several, and
        each is sent while the one before is unpacked.
        """
        digests = [*self._base_layers, *present]
        loads: list[Future[str | None]] = []
        pool = ThreadPoolExecutor(2, thread_name_prefix="send")

        def send(layers: Sequence[ImageLayer], config: MakeConfig, tags: Sequence[str]) -> None:
            before, sent = loads[-1:], threading.Event()

            def members() -> Iterator[bytes]:
                yield from self._layer_members(layers, digests)
                whole = tuple(digests)
                sent.set()
                if not any(load.result() for load in before):
                    yield from self._ending(layers, whole, config(whole), tags)

            loads.append(pool.submit(self._engine.load, members()))
            loads[-1].add_done_callback(lambda _: sent.set())
            sent.wait()

        try:
            ends = [] if self._engine.uses_containerd_store else _cuts(stack.layers, len(present))
            for end in ends:
                send(stack.layers[:end], self._partial_config, [self._scratch_tag(f"{end}-{stack.key}")])
                if error := _complaint(load for load in loads if load.done()):
                    return error
            send(stack.layers, config, tags)
            if error := _complaint(loads):
                return error
        finally:
            pool.shutdown(wait=False)
        self._chains.update(_prefixes(digests))
        return None

    def _layer_members(self, layers: Sequence[ImageLayer], digests: list[str]) -> Iterator[bytes]:
        """`digests` are those of the lowest layers, which are not sent. The others' are appended to it."""
        missing = layers[len(digests) - len(self._base_layers) :]
        if not self._engine.uses_containerd_store:
            # An engine reads no layer that it has, but Podman wants each file to be there.
            yield from (tarstream.data(name, b"") for name in _names(len(digests)))
        label = f"{self._title}, {missing[-1].name if missing else 'image'}: loading"
        with progress.bar(label, sum(layer.size for layer in missing)) as report:
            sent = 0
            for layer in missing:
                for chunk in archive.layer_member(_names(len(digests) + 1)[-1], layer, digests):
                    self._cancellation.check()
                    report(sent := sent + len(chunk))
                    yield chunk
                self._cache.note_digest(layer.key, digests[-1])

    def _ending(
        self, layers: Sequence[ImageLayer], digests: Sequence[str], config: bytes, tags: Sequence[str]
    ) -> Iterator[bytes]:
        if not self._engine.uses_containerd_store:
            yield archive.docker_ending(config, tags, _names(len(digests)))
            return
        own = zip(digests[len(self._base_layers) :], layers, strict=True)
        blobs = (archive.layer_descriptor(digest, Tar(layer.entries).size) for digest, layer in own)
        yield from archive.oci_index(
            config, [*self._base_blobs, *blobs], f"docker.io/library/{tags[0]}", self._platform
        )
        yield tarstream.END

    @cached_property
    def _base_blobs(self) -> list[archive.Descriptor]:
        """containerd names a layer by its compressed bytes, which only a saved copy of the image shows."""
        if not self.base:
            return []
        blobs, order = {}, []
        with (
            self._engine.save(self.base) as saved,
            tarfile.open(fileobj=saved, mode="r|") as tar,
        ):
            for info in tar:
                if content := tar.extractfile(info) if info.isreg() else None:
                    if info.name == "manifest.json":
                        order = json.load(content)[0]["Layers"]
                    else:
                        digest = info.name.removeprefix("blobs/").replace("/", ":")
                        blobs[info.name] = archive.layer_descriptor(digest, info.size, content.read(4))
        return [blobs[name] for name in order]


def _prefixes(layers: Sequence[str]) -> Iterator[tuple[str, ...]]:
    return (tuple(layers[:count]) for count in range(1, len(layers) + 1))


def _names(count: int) -> list[str]:
    return [f"{number}.tar" for number in range(count)]


def _cuts(layers: Sequence[ImageLayer], start: int) -> Iterator[int]:
    """Where to divide the layers from `start` on, so that every part is worth a request."""
    sizes = [layer.size for layer in layers]
    for end in range(start + 1, len(sizes)):
        if min(sum(sizes[start:end]), sum(sizes[end:])) >= _WORTH_SENDING:
            yield (start := end)


def _complaint(loads: Iterable[Future[str | None]]) -> str | None:
    """The first is the cause of those that follow."""
    return next(filter(None, (load.result() for load in loads)), None)
