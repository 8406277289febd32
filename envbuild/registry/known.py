"""Remember which compressed blob holds which layer, and which repositories have had it.

A registry knows a layer only by its blob's digest. Without this, a layer would have to be compressed just to
ask whether the registry has it.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from envbuild.registry.manifests import Descriptor
from envbuild.store.blobs import Store
from envbuild.store.layout import KNOWN_BLOBS


class Sighting(BaseModel):
    """A blob, and a repository (HOST/PATH) that it was pushed to or pulled from."""

    blob: Descriptor
    repository: str


class KnownBlobs:
    """One file for each layer, with a line for each sighting."""

    def __init__(self, store: Store) -> None:
        self._folder = store.folder(KNOWN_BLOBS)

    def find(self, diff_id: str) -> list[Sighting]:
        """Return the sightings of a layer, newest first."""
        found = []
        with suppress(FileNotFoundError):
            for line in self._path(diff_id).read_bytes().splitlines():
                with suppress(ValidationError):
                    found.append(Sighting.model_validate_json(line))
        return found[::-1]

    def add(self, diff_id: str, blob: Descriptor, repository: str) -> None:
        """Record a sighting. The caller must have made the blob from the layer, or checked its content."""
        bare = Descriptor(media_type=blob.media_type, digest=blob.digest, size=blob.size)
        if (sighting := Sighting(blob=bare, repository=repository)) not in self.find(diff_id):
            with self._path(diff_id).open("a", encoding="utf-8") as file:
                file.write(f"\n{sighting.model_dump_json(exclude_defaults=True)}")

    def _path(self, diff_id: str) -> Path:
        return self._folder / diff_id.replace(":", "-")
