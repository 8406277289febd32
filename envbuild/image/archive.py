"""An image as the archive that an engine loads."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from envbuild.image.stack import ImageLayer
from envbuild.image.tar import Tar
from envbuild.platforms import Platform
from envbuild.store import tarstream

OCI = "application/vnd.oci.image"
_COMPRESSIONS = {b"\x1f\x8b": "+gzip", b"\x28\xb5\x2f\xfd": "+zstd"}

Descriptor = dict[str, Any]


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def layer_descriptor(digest: str, size: int, start: bytes = b"") -> Descriptor:
    """`start` is the first bytes of a layer that may be compressed."""
    suffix = next((suffix for magic, suffix in _COMPRESSIONS.items() if start.startswith(magic)), "")
    return {"mediaType": f"{OCI}.layer.v1.tar{suffix}", "digest": digest, "size": size}


def layer_member(name: str, layer: ImageLayer, digests: list[str]) -> Iterator[bytes]:
    """A layer as a member of an archive. Its digest is appended to `digests` once it has gone by."""
    tar, total = Tar(layer.entries), hashlib.sha256()
    yield tarstream.opening(name, tar.size)
    for chunk in tar.chunks():
        total.update(chunk)
        yield chunk
    digests.append(f"sha256:{total.hexdigest()}")


def docker_ending(config: bytes, tags: Sequence[str], layer_names: Sequence[str]) -> bytes:
    """What follows the layers in the format of `docker save`."""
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
    """Every member of an OCI layout but the layers."""
    settings = {"mediaType": f"{OCI}.config.v1+json", "digest": digest_of(config), "size": len(config)}
    manifest = _document("manifest", config=settings, layers=list(layers))
    pointer = {
        "mediaType": f"{OCI}.manifest.v1+json",
        "digest": digest_of(manifest),
        "size": len(manifest),
        "platform": {"os": platform.os, "architecture": platform.architecture},
        "annotations": {
            "org.opencontainers.image.ref.name": reference.rpartition(":")[2],
            "io.containerd.image.name": reference,
        },
    }
    yield tarstream.data("oci-layout", b'{"imageLayoutVersion":"1.0.0"}')
    yield tarstream.data("index.json", _document("index", manifests=[pointer]))
    yield tarstream.folder("blobs") + tarstream.folder("blobs/sha256")
    yield from (tarstream.data(blob_name(digest_of(content)), content) for content in (manifest, config))


def blob_name(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")


def _document(kind: str, **fields: object) -> bytes:
    return json.dumps({"schemaVersion": 2, "mediaType": f"{OCI}.{kind}.v1+json", **fields}).encode()
