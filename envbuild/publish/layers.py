"""Read the layers of an image that is to be published, from wherever this machine has them."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from envbuild.base.progress import say
from envbuild.build.builder import stored_layers
from envbuild.errors import HostError
from envbuild.image.lookup import Image
from envbuild.image.saved import decompressed, read_saved
from envbuild.image.tar import Tar
from envbuild.plan.model import Environment
from envbuild.store.tree import read_chunks
from envbuild.store.tree_cache import TreeCache
from envbuild.workspace import Workspace

Chunks = Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class Layer:
    """One layer of an image. `chunks` yields its plain tar, and fails if that is damaged."""

    name: str
    diff_id: str
    size: int
    """About how many bytes it has."""
    chunks: Chunks


class Layers(ExitStack):
    """The layers of an environment's image. Use it inside `workspace.using_store()`.

    They come from the store's trees. The engine is asked only for what the store lacks, such as a base image.
    """

    def __init__(self, workspace: Workspace, environment: Environment, image: Image) -> None:
        super().__init__()
        self._workspace = workspace
        self._environment = environment
        self._image = image

    def open(self, diff_id: str) -> Layer:
        name = self._image.layer_names[self._image.layers.index(diff_id)]
        return Layer(name, diff_id, *(self._in_trees.get(diff_id) or self._in_engine[diff_id]))

    @cached_property
    def _in_trees(self) -> dict[str, tuple[int, Chunks]]:
        workspace = self._workspace
        recipe, trees = workspace.recipe(self._environment), TreeCache(workspace.store)
        found = stored_layers(recipe, workspace.fetcher, trees)
        return {diff_id: (layer.size, Tar(layer.entries).chunks) for diff_id, layer in found.items()}

    @cached_property
    def _in_engine(self) -> dict[str, tuple[int, Chunks]]:
        image = self._image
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
