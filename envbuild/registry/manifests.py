"""The parts of a registry's documents that envbuild reads, and the documents that it writes."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from envbuild.base.platforms import Platform

DOCKER_IMAGE = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_LIST = "application/vnd.docker.distribution.manifest.list.v2+json"
OCI_IMAGE = "application/vnd.oci.image.manifest.v1+json"
OCI_INDEX = "application/vnd.oci.image.index.v1+json"
MEDIA_TYPES = (DOCKER_IMAGE, DOCKER_LIST, OCI_IMAGE, OCI_INDEX)

Digest = Annotated[str, Field(pattern=r"^sha(256:[0-9a-f]{64}|512:[0-9a-f]{128})$")]


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class _PlatformFields(_Document):
    os: str = "unknown"
    architecture: str = "unknown"

    def __str__(self) -> str:
        return f"{self.os}/{self.architecture}"


class _Variant(_PlatformFields):
    variant: str | None = None


class Descriptor(_Document):
    """A pointer to a manifest or a blob."""

    media_type: Annotated[str, Field(alias="mediaType")]
    digest: Digest
    size: Annotated[int, Field(ge=0)]
    platform: _Variant = _Variant()
    artifact_type: Annotated[str | None, Field(alias="artifactType")] = None
    annotations: dict[str, str] | None = None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


def describe(media_type: str, content: bytes) -> Descriptor:
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    return Descriptor(media_type=media_type, digest=digest, size=len(content))


class Manifest(_Document):
    """An image's manifest, which has a `config`, or an index, which has `manifests`."""

    media_type: Annotated[str, Field(alias="mediaType")] = ""
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()
    manifests: tuple[Descriptor, ...] = ()

    @property
    def by_platform(self) -> dict[str, Descriptor]:
        """An index's images. Attestations, whose platform is unknown/unknown, are left out.

        Of several for one platform, the first is taken that runs on all of its processors, unlike amd64/v3.
        """
        found: dict[str, Descriptor] = {}
        for one in sorted(self.manifests, key=lambda one: one.platform.variant not in (None, "", "v1", "v8")):
            if one.platform.os != "unknown":
                found.setdefault(str(one.platform), one)
        return found


class _Healthcheck(_Document):
    model_config = ConfigDict(extra="allow")

    test: Annotated[list[str] | None, Field(alias="Test")] = None
    interval: Annotated[int | None, Field(alias="Interval")] = None
    timeout: Annotated[int | None, Field(alias="Timeout")] = None
    start_period: Annotated[int | None, Field(alias="StartPeriod")] = None
    retries: Annotated[int | None, Field(alias="Retries")] = None


class _RunSettings(_Document):
    model_config = ConfigDict(extra="allow")

    labels: Annotated[dict[str, str] | None, Field(alias="Labels")] = None
    variables: Annotated[list[str] | None, Field(alias="Env")] = None
    command: Annotated[list[str] | None, Field(alias="Cmd")] = None
    entrypoint: Annotated[list[str] | None, Field(alias="Entrypoint")] = None
    workdir: Annotated[str | None, Field(alias="WorkingDir")] = None
    user: Annotated[str | None, Field(alias="User")] = None
    ports: Annotated[dict[str, object] | None, Field(alias="ExposedPorts")] = None
    healthcheck: Annotated[_Healthcheck | None, Field(alias="Healthcheck")] = None


class _Layers(_Document):
    diff_ids: tuple[Digest, ...] = ()


class ImageConfig(_PlatformFields):
    """An image's config. `str` gives its platform."""

    config: _RunSettings = _RunSettings()
    rootfs: _Layers = _Layers()


class TagList(_Document):
    """One page of a repository's tags."""

    tags: tuple[str, ...] | None = None


def manifest_of(media_type: str, config: Descriptor, layers: Iterable[Descriptor]) -> bytes:
    """Return the text of an image's manifest."""
    fields = {"config": config.as_json(), "layers": [one.as_json() for one in layers]}
    return json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()


def index_of(images: Mapping[Platform, Descriptor]) -> tuple[str, bytes]:
    """Return the media type and the text of an index. The same images always give the same bytes."""
    # A manifest has Docker's format or the OCI's, and each format has its own index.
    media_type = DOCKER_LIST if all(one.media_type == DOCKER_IMAGE for one in images.values()) else OCI_INDEX
    entries = [
        images[platform].as_json() | {"platform": {"architecture": platform.architecture, "os": platform.os}}
        for platform in sorted(images, key=str)
    ]
    return media_type, json.dumps(
        {"schemaVersion": 2, "mediaType": media_type, "manifests": entries}
    ).encode()
