"""What real packages seldom have. tests/integration/test_installers.py holds the rest against micromamba."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.errors import InputError
from envbuild.sources.conda import unpack as conda
from envbuild.sources.conda.install import CondaStep
from envbuild.sources.steps import Interpreter, Pruning
from tests.support.packages import tar
from tests.support.unpacking import artifact, unpacked

PLACEHOLDER = b"/build/placehold_placehold"
INDEX = {"name": "sample", "version": "1", "build": "0"}
pieces = st.lists(st.sampled_from([PLACEHOLDER, PLACEHOLDER[:9], b"\0", b"\n", b"/lib:", b"x"]), max_size=12)


def files_of(folder, members, prune=(), **index):
    content = tar({**members, "info/index.json": json.dumps(INDEX | index).encode()}, "bz2")
    file, path = artifact(folder, "conda", "sample-1-0.tar.bz2", content)
    return unpacked(CondaStep(file, Pruning(prune), Interpreter("3.9")), path)[0]


@given(pieces.map(b"".join), st.integers(1, 40))
def test_the_prefix_is_replaced_wherever_the_chunks_end(data, size):
    chunks = [data[at : at + size] for at in range(0, len(data), size)]
    assert b"".join(conda.relocated(chunks, PLACEHOLDER, False)) == data.replace(PLACEHOLDER, b"/opt/conda")
    strings = (one.replace(PLACEHOLDER, b"/opt/conda").ljust(len(one), b"\0") for one in data.split(b"\0"))
    assert b"".join(conda.relocated(chunks, PLACEHOLDER, True)) == b"\0".join(strings)


def test_a_binary_with_no_room_for_the_prefix_is_refused():
    with pytest.raises(InputError, match="too short"):
        list(conda.relocated([b"/p/lib\0"], b"/p", True))


def test_an_old_package_has_lists_in_place_of_paths_json(tmp_path):
    members = {
        "bin/a": b"#!/opt/anaconda1anaconda2anaconda3/bin/python\n",
        "lib/with space": PLACEHOLDER + b"/x\0",
        "lib/unlisted": b"",
        "info/files": b"bin/a\nlib/with space\n",
        "info/has_prefix": b'bin/a\n%s binary "lib/with space"\n' % PLACEHOLDER,
    }
    files = files_of(tmp_path, members)
    assert files.pop("opt/conda/conda-meta/sample-1-0.json")
    assert files == {
        "opt/conda/bin/a": b"#!/opt/conda/bin/python\n",
        "opt/conda/lib/with space": b"/opt/conda/x".ljust(len(PLACEHOLDER) + 3, b"\0"),
    }


def test_a_noarch_package_is_pruned_at_its_final_paths_though_its_index_comes_last(tmp_path):
    members = {"site-packages/a/b.py": b"", "site-packages/a/tests/c.py": b"", "python-scripts/d": b""}
    members["info/files"] = "\n".join(members).encode()
    files = files_of(tmp_path, members, ("/opt/conda/lib/*/site-packages/a/tests",), noarch="python")
    record = json.loads(files.pop("opt/conda/conda-meta/sample-1-0.json"))
    assert record["files"] == ["lib/python3.9/site-packages/a/b.py", "bin/d"]
    assert list(files) == [f"opt/conda/{name}" for name in record["files"]]


def test_a_listed_path_may_not_lead_outside(tmp_path):
    with pytest.raises(InputError, match="leads outside"):
        files_of(tmp_path, {"info/files": b"../../etc/passwd"})
