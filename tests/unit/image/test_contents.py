import gzip
import io

import pytest

from envbuild.base.compression import zstd
from envbuild.image.contents import Contents, FileState, differences, layer_files
from envbuild.store import tarstream
from tests.support.packages import sha256


def test_the_fingerprint_covers_all_but_times_and_layers():
    def image(content="c", mode="644", owner="0:0", time=1, layer="a", path="/x", variable="A=1"):
        return Contents({path: FileState(content, mode, owner, time, layer)}, {"Env": [variable]})

    assert image().fingerprint == image(time=2, layer="b").fingerprint
    others = [
        image(content="d"),
        image(mode="755"),
        image(owner="1:0"),
        image(path="/y"),
        image(variable="A=2"),
    ]
    assert len({one.fingerprint for one in (image(), *others)}) == 6
    assert all(list(differences(image(), other)) for other in others)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_a_layer_is_listed_however_it_is_compressed(pack):
    layer = io.BufferedReader(io.BytesIO(pack(tarstream.data("a", b"text") + tarstream.END)))
    assert layer_files(layer) == {"/a": FileState(sha256(b"text"), "644", "0:0", 0)}
