import gzip
import json
import tarfile

import pytest

from envbuild.base.compression import zstd
from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import HostError
from envbuild.image.flat import flatten
from envbuild.store import tarstream
from envbuild.store.tree import EntryReader


def layer(*members):
    return b"".join((*members, tarstream.END))


def saved(folder, *layers, extra=b"", names=None):
    names = names or [f"{number}.tar" for number in range(len(layers))]
    manifest = json.dumps([{"Config": "c.json", "Layers": names}]).encode()
    members = [tarstream.data(f"{number}.tar", content) for number, content in enumerate(layers)]
    config = tarstream.data("c.json", b'{"config": {"Cmd": ["sh"], "User": ""}}')
    (folder / "saved.tar").write_bytes(
        layer(*members, extra, config, tarstream.data("manifest.json", manifest))
    )
    return folder / "saved.tar"


def contents(image):
    files = image.stack.files.items()
    return {path: b"".join(EntryReader().chunks(entry)) for path, entry in files if entry.kind == "file"}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_later_layers_delete_replace_and_link_to_what_is_below(tmp_path, pack):
    names = ("./gone", "opaque/old/deep", "was-folder/inner", "usr/lib/kept")
    lower = layer(*(tarstream.data(name, name.encode()) for name in names), tarstream.link("lib", "usr/lib"))
    upper = layer(
        tarstream.data(".wh.gone", b""),
        tarstream.data("opaque/-new", b"new"),
        tarstream.data("opaque/.wh..wh..opq", b""),
        tarstream.data("was-folder", b"file"),
        tarstream.data("lib/added", b"added"),
        tarstream.header("twin", tarfile.LNKTYPE, 0o644, target="./usr/lib/kept"),
    )
    image = flatten(saved(tmp_path, pack(lower), pack(upper)), LINUX_AMD64)
    assert contents(image) == {
        "opaque/-new": b"new",
        "was-folder": b"file",
        "usr/lib/kept": b"usr/lib/kept",
        "usr/lib/added": b"added",
        "twin": b"usr/lib/kept",
    }
    assert image.settings == {"Cmd": ["sh"]}


def test_a_repeated_layer_is_read_through_its_link(tmp_path):
    layers = (layer(tarstream.data("a", word)) for word in (b"first", b"second"))
    path = saved(tmp_path, *layers, extra=tarstream.link("2.tar", "0.tar"), names=["0.tar", "1.tar", "2.tar"])
    assert contents(flatten(path, LINUX_AMD64)) == {"a": b"first"}


def test_an_archive_that_broke_off_is_an_error(tmp_path):
    path = saved(tmp_path, layer(tarstream.data("a", bytes(9000))))
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(HostError, match="the engine saved"):
        flatten(path, LINUX_AMD64)
