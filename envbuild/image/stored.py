"""An image that can be read from the store, without an engine."""

from collections.abc import Sequence
from dataclasses import dataclass

from envbuild.image.archive import digest_of
from envbuild.image.stack import Stack


@dataclass(frozen=True)
class StoredImage:
    """An image whose every step has its result in the store."""

    stack: Stack
    digests: Sequence[str]
    config: bytes

    @property
    def id(self) -> str:
        return digest_of(self.config)
