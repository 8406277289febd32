import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.cancellation import Cancellation
from envbuild.image.tar import Tar
from envbuild.store.blobs import Store
from envbuild.store.tree import DamagedTree
from envbuild.store.tree_cache import TreeCache


def fill(writer):
    writer.entries["caf\udce9"] = writer.write([b"con", b"tent"])
    writer.notes = {"said": [1]}


def obtain(folder, how=fill):
    return TreeCache(Store(folder)).obtain("key", how, Cancellation())


def test_of_four_that_want_a_tree_one_makes_it(tmp_path):
    made = []
    with ThreadPoolExecutor(4) as pool:
        trees = list(pool.map(lambda _: obtain(tmp_path, lambda w: made.append(fill(w))), range(4)))
    assert len(made) == 1
    assert trees == [trees[0]] * 4 and trees[0].notes == {"said": [1]}


@given(st.data())
def test_a_torn_or_altered_tree_is_never_used(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("store")
    expected = b"".join(Tar(obtain(folder).entries).chunks())
    path = folder / "trees/key"
    whole = path.read_bytes()
    at = data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(
        data.draw(st.sampled_from([whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]]))
    )
    try:
        found = b"".join(Tar(obtain(folder).entries).chunks())
    except DamagedTree:
        found = b"".join(Tar(obtain(folder).entries).chunks())
    assert found == expected


def test_a_write_that_fails_half_way_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    program = (
        "import pathlib, sys; from tests.unit.store.test_tree_cache import obtain;"
        "obtain(pathlib.Path(sys.argv[1]), lambda writer: writer.write([bytes(3_000_000)]))"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)),
        capture_output=True,
        text=True,
    )
    assert f"[Errno {errno.EFBIG}]" in done.stderr
    assert not list(tmp_path.glob("trees/key*"))
    assert obtain(tmp_path).entries and list(tmp_path.glob("trees/key*"))
