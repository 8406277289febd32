import gzip
import io
import json
import tarfile

import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import HostError
from envbuild.image import exporters
from envbuild.store import tarstream


def test_an_oci_archive_takes_linked_and_compressed_layers():
    manifest = [{"Config": "c.json", "Layers": ["a/layer.tar", "b/layer.tar", "blobs/c"]}]
    saved = [
        tarstream.data("a/layer.tar", b"plain"),
        tarstream.link("b/layer.tar", "../a/layer.tar"),
        tarstream.data("blobs/c", gzip.compress(b"packed")),
        tarstream.data("c.json", b"{}"),
        tarstream.data("manifest.json", json.dumps(manifest).encode()),
        tarstream.END,
    ]
    result = b"".join(exporters.as_oci(io.BytesIO(b"".join(saved)), "demo:cpu", LINUX_AMD64))
    with tarfile.open(fileobj=io.BytesIO(result)) as tar:
        (pointer,) = json.load(tar.extractfile("index.json"))["manifests"]
        layers = json.load(tar.extractfile("blobs/" + pointer["digest"].replace(":", "/")))["layers"]
        assert len(tar.getnames()) == len(set(tar.getnames()))
    assert [layer["mediaType"].rpartition(".")[2] for layer in layers] == ["tar", "tar", "tar+gzip"]
    assert layers[0] == layers[1] and layers[0]["size"] == 5
    with pytest.raises(HostError, match="without a/layer"):
        list(exporters.as_oci(io.BytesIO(b"".join(saved[1:])), "demo:cpu", LINUX_AMD64))
