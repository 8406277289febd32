"""Record which images each matrix has had under a tag. Two matrices with the same name share their tags."""

import json
import os
from contextlib import suppress
from pathlib import Path

from envbuild import __version__
from envbuild.base import atomic
from envbuild.base.hashing import digest
from envbuild.engine.client import Engine
from envbuild.image.lookup import Image
from envbuild.store.blobs import Store
from envbuild.store.layout import PROJECTS

# The previous image is kept too, so that undoing an edit sends nothing to the engine.
_IMAGES_KEPT = 2


def record_built(store: Store, image_id: str) -> None:
    """Record that this envbuild built the image, as opposed to pulling or loading it."""
    atomic.write_text(store.folder(PROJECTS) / digest("built", image_id), __version__)


def built_by(store: Store, image_id: str) -> str | None:
    """Return the version of envbuild that built the image with this store, if one is recorded."""
    with suppress(OSError, ValueError):
        return (store.root / PROJECTS / digest("built", image_id)).read_text(encoding="ascii")
    return None


class ImageHistory:
    """The record, kept in the store, of the recent images of one matrix."""

    def __init__(self, store: Store, matrix: Path) -> None:
        self._store = store
        self.matrix = os.path.realpath(matrix)

    def read(self, tag: str) -> dict[str, list[str]]:
        """Return the engine's IDs of each matrix's images, newest first, by the path of the matrix."""
        with suppress(OSError, ValueError):
            return dict(json.loads((self._store.root / PROJECTS / digest(tag)).read_bytes()))
        return {}

    def record(self, engine: Engine, tag: str, image: Image) -> None:
        """Record the image as this matrix's, and remove those of its older images that have no tag."""
        if self.read(tag).get(self.matrix, [])[:1] == [image.engine_id]:
            return
        with self._store.exclusive(digest(PROJECTS, tag)):
            known = {path: images for path, images in self.read(tag).items() if Path(path).exists()}
            own = list(dict.fromkeys([image.engine_id, *known.get(self.matrix, [])]))
            known[self.matrix] = own[:_IMAGES_KEPT]
            atomic.write_text(self._store.folder(PROJECTS) / digest(tag), json.dumps(known))
        for old in set(own).difference(*known.values()):
            if (details := engine.image(old)) and not details.get("RepoTags"):
                engine.untag(old)
