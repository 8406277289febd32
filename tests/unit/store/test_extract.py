import sys

import pytest

from envbuild.errors import InputError
from envbuild.store import archives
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
