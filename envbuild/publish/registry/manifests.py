"""The parts of a registry's documents that envbuild reads, and the index that it writes."""

import json
from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from envbuild.base.platforms import Platform

DOCKER_IMAGE = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"
OCI_IMAGE = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
MEDIA_TYPES = (DOCKER_IMAGE, DOCKER_LIST, OCI_IMAGE, OCI_INDEX)


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class _PlatformFields(_Document):
    os: str = "unknown"
    architecture: str = "unknown"

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


class Descriptor(_Document):
    """A pointer to a manifest or a blob."""

    media_type: Annotated[str, Field(alias="mediaType")]
    digest: Annotated[str, Field(pattern=r"^sha\d+:[0-9a-f]+$")]
    size: int
    platform: _PlatformFields = _PlatformFields()


class Manifest(_Document):
    """An image's manifest, which has a `config`, or an index, which has `manifests`."""

    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()
    manifests: tuple[Descriptor, ...] = ()

    @property
    def by_platform(self) -> dict[str, Descriptor]:
        """An index's images. Attestations, whose platform is unknown/unknown, are left out."""
        return {str(one.platform): one for one in self.manifests if one.platform.os != "unknown"}


class _RunSettings(_Document):
    labels: Annotated[dict[str, str] | None, Field(alias="Labels")] = None
    variables: Annotated[list[str] | None, Field(alias="Env")] = None
    command: Annotated[list[str] | None, Field(alias="Cmd")] = None
    entrypoint: Annotated[list[str] | None, Field(alias="Entrypoint")] = None
    workdir: Annotated[str | None, Field(alias="WorkingDir")] = None


class _Layers(_Document):
    diff_ids: tuple[str, ...] = ()


class ImageConfig(_PlatformFields):
    """An image's config. `str` gives its platform."""

    config: _RunSettings = _RunSettings()
    rootfs: _Layers = _Layers()


class TagList(_Document):
    """One page of a repository's tags."""

    tags: tuple[str, ...] | None = None


def index_of(images: Mapping[Platform, Descriptor]) -> tuple[str, bytes]:
    """Return the media type and the text of an index. The same images always give the same bytes."""
    # An engine pushes manifests in Docker's format or in the OCI's, and each format has its own index.
    media_type = DOCKER_LIST if all(one.media_type == DOCKER_IMAGE for one in images.values()) else OCI_INDEX
    entries = [
        {
            "mediaType": images[platform].media_type,
            "digest": images[platform].digest,
            "size": images[platform].size,
            "platform": {"architecture": platform.architecture, "os": platform.os},
        }
        for platform in sorted(images, key=str)
    ]
    return media_type, json.dumps(
        {"schemaVersion": 2, "mediaType": media_type, "manifests": entries}
    ).encode()
