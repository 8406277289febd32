"""Write the parts of the archives that engines load: the `docker save` format and the OCI layout."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from envbuild.base.platforms import Platform
from envbuild.image.saved import GZIP_MAGIC, ZSTD_MAGIC
from envbuild.image.stack import ImageLayer
from envbuild.image.tar import Tar
from envbuild.store import tarstream

OCI = "application/vnd.oci.image"
_COMPRESSIONS = {GZIP_MAGIC: "+gzip", ZSTD_MAGIC: "+zstd"}

Descriptor = dict[str, Any]


class Document(NamedTuple):
    """A manifest, byte for byte."""

    media_type: str
    text: bytes


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def layer_descriptor(digest: str, size: int, start: bytes = b"") -> Descriptor:
    """Return the OCI descriptor of a layer. `start` is its first bytes, which show any compression."""
    suffix = next((suffix for magic, suffix in _COMPRESSIONS.items() if start.startswith(magic)), "")
    return {"mediaType": f"{OCI}.layer.v1.tar{suffix}", "digest": digest, "size": size}


def layer_member(name: str, layer: ImageLayer, digests: list[str]) -> Iterator[bytes]:
    """Yield a layer as a member of an archive, then append its digest to `digests`."""
    tar, hasher = Tar(layer.entries), hashlib.sha256()
    yield tarstream.file_header(name, tar.size)
    for chunk in tar.chunks():
        hasher.update(chunk)
        yield chunk
    digests.append(f"sha256:{hasher.hexdigest()}")


def layer_names(count: int) -> list[str]:
    """Return the member names of an archive's lowest layers."""
    return [f"{number}.tar" for number in range(count)]


def placeholders(count: int) -> Iterator[bytes]:
    """Yield empty members for layers that the engine has. It reads none, but Podman needs them to exist."""
    return (tarstream.data(name, b"") for name in layer_names(count))


def docker_ending(config: bytes, tags: Sequence[str], layer_names: Sequence[str]) -> bytes:
    """Return the config and the manifest, which follow the layers in the `docker save` format."""
    name = f"{digest_of(config).removeprefix('sha256:')}.json"
    manifest = [{"Config": name, "RepoTags": list(tags), "Layers": list(layer_names)}]
    return (
        tarstream.data(name, config)
        + tarstream.data("manifest.json", json.dumps(manifest).encode())
        + tarstream.END
    )


def oci_index(
    config: bytes, layers: Iterable[Descriptor], reference: str, platform: Platform
) -> Iterator[bytes]:
    """Yield every member of an OCI layout except the layers."""
    return oci_layout(oci_manifest(config, layers), config, reference, platform)


def oci_manifest(config: bytes, layers: Iterable[Descriptor]) -> Document:
    config_descriptor = {
        "mediaType": f"{OCI}.config.v1+json",
        "digest": digest_of(config),
        "size": len(config),
    }
    text = _document("manifest", config=config_descriptor, layers=list(layers))
    return Document(f"{OCI}.manifest.v1+json", text)


def oci_layout(manifest: Document, config: bytes, reference: str, platform: Platform) -> Iterator[bytes]:
    """Do as `oci_index`, for an image that has a manifest already."""
    manifest_descriptor = {
        "mediaType": manifest.media_type,
        "digest": digest_of(manifest.text),
        "size": len(manifest.text),
        "platform": {"os": platform.os, "architecture": platform.architecture},
        "annotations": {
            "org.opencontainers.image.ref.name": reference.rpartition(":")[2],
            "io.containerd.image.name": reference,
        },
    }
    yield tarstream.data("oci-layout", b'{"imageLayoutVersion":"1.0.0"}')
    yield tarstream.data("index.json", _document("index", manifests=[manifest_descriptor]))
    yield tarstream.folder("blobs") + tarstream.folder("blobs/sha256")
    yield from (tarstream.data(blob_name(digest_of(text)), text) for text in (manifest.text, config))


def blob_name(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def _document(kind: str, **fields: object) -> bytes:
    return json.dumps({"schemaVersion": 2, "mediaType": f"{OCI}.{kind}.v1+json", **fields}).encode()
