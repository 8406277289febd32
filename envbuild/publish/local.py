"""Find the image that is to be published, and read its layers from wherever this machine has them."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from envbuild.base.progress import say
from envbuild.build.builder import stored_layers
from envbuild.errors import HostError
from envbuild.image.config import canonical_config
from envbuild.image.lookup import Image, described
from envbuild.image.pulled import PulledImage
from envbuild.image.saved import decompressed, read_saved
from envbuild.image.tar import Tar
from envbuild.plan.model import Environment
from envbuild.store.tree import read_chunks
from envbuild.store.tree_cache import TreeCache
from envbuild.workspace import Workspace
from envbuild.workspace.images import current_image, image_in_store, not_in_store, own_image, pulled_image

Chunks = Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class Layer:
    """One layer of an image. `chunks` yields its plain tar, and fails if that is damaged."""

    name: str
    diff_id: str
    size: int
    """About how many bytes it has."""
    chunks: Chunks


@contextmanager
def open_local(workspace: Workspace, environment: Environment) -> Iterator["LocalImage"]:
    """Yield the environment's current image. Raise InputError if it is missing or stale."""
    with workspace.using_store(), pulled_image(workspace, environment) as pulled:
        if pulled:
            image = replace(pulled.image, size=sum(layer.tar_size for layer in pulled.layers))
        else:
            image = _built_image(workspace, environment)
        with LocalImage(workspace, environment, image, pulled) as local:
            yield local


def _built_image(workspace: Workspace, environment: Environment) -> Image:
    engine = workspace.engine_if_any
    if not (engine and own_image(workspace, environment)) and (
        stored := image_in_store(workspace, environment)
    ):
        run = json.loads(stored.config)["config"]
        image = described(environment.image, stored.id, run, stored.digests, str(environment.platform))
        return replace(image, size=sum(Tar(layer.entries).size for layer in stored.stack.layers))
    if not engine:
        raise not_in_store(environment)
    return current_image(workspace, environment)


class LocalImage(ExitStack):
    """An image on this machine. The engine is asked only for the layers that the store lacks."""

    def __init__(
        self, workspace: Workspace, environment: Environment, image: Image, pulled: PulledImage | None
    ) -> None:
        super().__init__()
        self.image = image
        self._workspace = workspace
        self._environment = environment
        self._pulled = pulled

    @property
    def config(self) -> bytes:
        """The config, byte for byte. An image counts as current only if its ID is the digest of this."""
        return canonical_config(self.image.settings, self.image.layers, self._environment.platform)

    def layer(self, diff_id: str) -> Layer:
        place = self.image.layers.index(diff_id)
        name = self.image.layer_names[place]
        if self._pulled:
            pulled = self._pulled.layers[place]
            return Layer(name, diff_id, pulled.tar_size, pulled.chunks)
        return Layer(name, diff_id, *(self._in_trees.get(diff_id) or self._in_engine[diff_id]))

    @cached_property
    def _in_trees(self) -> dict[str, tuple[int, Chunks]]:
        workspace = self._workspace
        recipe, trees = workspace.recipe(self._environment), TreeCache(workspace.store)
        found = stored_layers(recipe, workspace.fetcher, trees)
        return {diff_id: (layer.size, Tar(layer.entries).chunks) for diff_id, layer in found.items()}

    @cached_property
    def _in_engine(self) -> dict[str, tuple[int, Chunks]]:
        image = self.image
        say(f"{image.reference}: reading it from the engine")
        path = self.enter_context(self._workspace.store.scratch()) / "saved.tar"
        with path.open("w+b") as file:
            with self._workspace.engine.save(image.engine_id) as stream:
                file.writelines(read_chunks(stream))
            file.seek(0)
            with read_saved(file) as saved:
                sizes = [info.size for info in saved.layers()]
        return {
            diff_id: (size, partial(_saved_layer, path, number, diff_id))
            for number, (diff_id, size) in enumerate(zip(image.layers, sizes, strict=True))
        }


def _saved_layer(path: Path, number: int, diff_id: str) -> Iterator[bytes]:
    hasher = hashlib.sha256()
    with path.open("rb") as file, read_saved(file) as saved:
        for chunk in read_chunks(decompressed(saved.open(saved.layers()[number]))):
            hasher.update(chunk)
            yield chunk
    if f"sha256:{hasher.hexdigest()}" != diff_id:
        raise HostError("the engine saved a damaged layer", "Remove the image, and build or pull it again.")
