import io
import json
import sys
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.errors import InputError
from envbuild.legacy.repack import write_repacked
from envbuild.store import archives, tarstream
from envbuild.store.extract import extract
from tests.support.packages import tar


@pytest.mark.parametrize(
    "archive",
    [
        tar({"../escaped": b"x"}),
        tar({"a/../../escaped": b"x"}),
        tar({"/escaped": b"x"}),
        tar({"up/escaped": b"x"}, links=[("up", "..")]),
        tar({"root/escaped": b"x"}, links=[("root", "/")]),
        pytest.param(
            tar({"here/up/escaped": b"x"}, links=[("here", "."), ("here/up", "..")]),
            marks=pytest.mark.skipif(sys.platform == "win32", reason="links need privileges there"),
        ),
    ],
    ids=["dots", "inner dots", "absolute", "link up", "absolute link", "chain of links"],
)
def test_entries_that_lead_outside_are_refused(tmp_path, archive):
    (tmp_path / "a.tar").write_bytes(archive)
    with pytest.raises(InputError, match="leads outside"):
        extract(archives.members(tmp_path / "a.tar", "a.tar"), tmp_path / "into", "a.tar")
    assert not (tmp_path / "escaped").exists()


names = st.text(st.characters(codec="utf-8", exclude_characters="\0/"), min_size=1, max_size=150)


@given(st.dictionaries(names, st.binary(max_size=1100), max_size=4))
def test_a_streamed_tar_reads_back(files):
    chunks = (tarstream.stream(name, len(data), io.BytesIO(data)) for name, data in files.items())
    whole = b"".join(b"".join(member) for member in chunks) + tarstream.END
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        assert {info.name: archive.extractfile(info).read() for info in archive} == files


def test_a_repacked_conda_package_lists_only_what_it_keeps(tmp_path):
    payload = {"lib/a.py": b"kept", "lib/test/t.py": b"pruned", "lib/__pycache__/a.pyc": b"stale"}
    payload |= {"t/x/xterm": b"spared", "t/z/z19": b"pruned"}
    prune = ("/opt/conda/lib/test", "/opt/conda/t/*/*", "!*/xterm", "!*/t.py")
    listing = json.dumps({"paths": [{"_path": name} for name in payload]}).encode()
    (tmp_path / "old").write_bytes(tar({"info/paths.json": listing, **payload}, "bz2"))
    with (tmp_path / "new").open("wb") as out:
        write_repacked(tmp_path / "old", "a-1-0.tar.bz2", prune, out)

    def read(part):
        return {
            i.name: c.read() for i, c in archives.members(tmp_path / "new", "a.conda", about=part == "info")
        }

    assert read("pkg") == {"lib/a.py": b"kept", "t/x/xterm": b"spared"}
    assert json.loads(read("info")["info/paths.json"]) == {
        "paths": [{"_path": "lib/a.py"}, {"_path": "t/x/xterm"}]
    }
