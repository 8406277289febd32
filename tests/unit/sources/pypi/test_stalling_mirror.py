import pytest

from envbuild.sources.pypi.listing import IndexPages
from tests.support.fetching import connections_for, impatient  # noqa: F401
from tests.support.indexes import Index, wheel
from tests.support.server import STALLS, Server


@pytest.mark.usefixtures("impatient")
def test_index_pages_leave_a_mirror_that_trickles_and_do_not_return(server, tmp_path):
    index = Index(server, "/simple")
    with Server() as bad:
        bad.always = STALLS["trickles"]
        made = connections_for(tmp_path, {"pypi": [bad.url, index.url]})
        pages = IndexPages(made.http, made.mirrors)
        for name in ("aa", "bb"):
            index.add(wheel(name, "1"))
            assert [str(one.version) for one in pages.candidates("pypi", name)] == ["1"]
        assert len(bad.requests) == 1
