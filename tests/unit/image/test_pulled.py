import gzip
import json
import tarfile
import tempfile
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base.compression import zstd
from envbuild.errors import BuildError, HostError
from envbuild.image.archive import digest_of
from envbuild.image.config import LAYERS_LABEL
from envbuild.image.pulled import pulling
from envbuild.registry.client import PublishedImage
from envbuild.registry.manifests import OCI_IMAGE, ImageConfig, Manifest, describe
from envbuild.render.final_files import LOCK_IN_IMAGE
from envbuild.store import tarstream
from envbuild.store.blobs import Store

PACKERS = st.sampled_from([bytes, gzip.compress, zstd.compress])


@contextmanager
def stored(tar, blob):
    """Yield an image whose one blob is in the store, and whose config says that this holds `tar`."""
    labels = {LAYERS_LABEL: "files+image"}
    text = json.dumps({"config": {"Labels": labels}, "rootfs": {"diff_ids": [digest_of(tar)]}}).encode()
    config, pointer = ImageConfig.model_validate_json(text), describe("", blob)
    published = PublishedImage(describe(OCI_IMAGE, b"{}"), b"{}", digest_of(text), config, text, (pointer,))
    with tempfile.TemporaryDirectory() as folder, pulling(Store(Path(folder)), "a:b") as puller:
        puller.folder.mkdir(parents=True)
        puller.path(pointer).write_bytes(blob)
        yield puller.image(None, published, "host/a:b")


def read_back(tar, blob):
    with stored(tar, blob) as image:
        return b"".join(image.layers[0].chunks())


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


def test_the_lock_is_found_after_the_users_own_files_in_a_merged_layer():
    tar = (
        tarstream.data("app/weights", bytes(64 << 20)) + tarstream.data(LOCK_IN_IMAGE, b"{}") + tarstream.END
    )
    with stored(tar, zstd.compress(tar)) as image:
        assert image.read(LOCK_IN_IMAGE) == b"{}"


@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_huge_header_in_a_small_top_layer_is_refused_unread(kind):
    tar = tarstream.header("name", kind, 0o644, size=80 << 20) + bytes(80 << 20) + tarstream.data("a", b"")
    with stored(tar, zstd.compress(tar)) as image:
        tracemalloc.start()
        try:
            with pytest.raises(BuildError, match="sound tar"):
                image.read(LOCK_IN_IMAGE)
            assert tracemalloc.get_traced_memory()[1] < 20 << 20
        finally:
            tracemalloc.stop()


def test_a_blob_that_cannot_fit_on_the_disk_is_refused_before_it_is_asked_for(tmp_path):
    blob = describe("", b"").model_copy(update={"size": 1 << 60})
    with pulling(Store(tmp_path), "a:b") as puller, pytest.raises(HostError, match="are free"):
        puller.start(blob, object(), "a").result()


def test_of_an_indexs_images_for_one_platform_the_one_for_every_processor_is_taken():
    entries = [
        describe(OCI_IMAGE, variant.encode()).as_json()
        | {"platform": {"os": "linux", "architecture": architecture, "variant": variant}}
        for architecture, variant in [("amd64", "v3"), ("amd64", ""), ("arm64", "v9"), ("arm64", "v8")]
    ]
    chosen = Manifest.model_validate({"manifests": entries}).by_platform
    assert {name: one.platform.variant for name, one in chosen.items()} == {
        "linux/amd64": "",
        "linux/arm64": "v8",
    }
