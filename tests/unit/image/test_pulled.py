import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base.compression import zstd
from envbuild.errors import BuildError
from envbuild.image.archive import digest_of
from envbuild.image.pulled import pulling
from envbuild.registry.client import PublishedImage
from envbuild.registry.manifests import OCI_IMAGE, ImageConfig, describe
from envbuild.store import tarstream
from envbuild.store.blobs import Store

PACKERS = st.sampled_from([bytes, gzip.compress, zstd.compress])


def read_back(tar, blob):
    """Return the layer that is read from a stored blob, if the config says that it holds `tar`."""
    text = json.dumps({"rootfs": {"diff_ids": [digest_of(tar)]}}).encode()
    config, pointer = ImageConfig.model_validate_json(text), describe("", blob)
    published = PublishedImage(describe(OCI_IMAGE, b"{}"), b"{}", digest_of(text), config, text, (pointer,))
    with tempfile.TemporaryDirectory() as folder, pulling(Store(Path(folder)), "a:b") as puller:
        puller.folder.mkdir(parents=True)
        puller.path(pointer).write_bytes(blob)
        return b"".join(puller.image(None, published, "host/a:b").layers[0].chunks())


@settings(max_examples=30)
@given(st.binary(max_size=2000), st.integers(1, 1500), PACKERS)
def test_a_layer_is_read_whole_from_a_blob_of_several_pieces(content, cut, pack):
    tar = tarstream.data("file", content) + tarstream.END
    assert read_back(tar, pack(tar[:cut]) + pack(tar[cut:])) == tar


@settings(max_examples=50)
@given(st.integers(0, 10_000), st.binary(max_size=8), PACKERS)
def test_a_blob_that_is_cut_short_is_refused_whatever_follows(at, rest, pack):
    tar = tarstream.data("file", bytes(range(256))) + tarstream.END
    blob = pack(tar)
    with pytest.raises(BuildError, match="does not hold the layer"):
        read_back(tar, blob[: at % (len(blob) - 20)] + rest)
