import pytest

from tests.support.fetching import fetcher_for, impatient  # noqa: F401
from tests.support.indexes import commit
from tests.support.server import STALLS


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("stall", ["silent", "trickles"])
def test_git_leaves_a_mirror_that_stalls(server, tmp_path, capsys, stall):
    wanted = commit(tmp_path / "good/project", {"a.txt": "a"})
    server.always = STALLS[stall]
    fetcher = fetcher_for(tmp_path, {"https://git.example": [server.url, (tmp_path / "good").as_uri()]})
    assert fetcher.pin_commit("https://git.example/project", "", None, "project")[0] == wanted
    assert "trying another address" in capsys.readouterr().err


def test_an_archive_has_the_hash_that_locks_hold(tmp_path):
    commit(tmp_path / "good/project", {"a.txt": "a", "é.txt": "b", "long" * 30: "c"})
    fetcher = fetcher_for(tmp_path, {"https://git.example": [(tmp_path / "good").as_uri()]})
    sha256 = fetcher.pin_commit("https://git.example/project", "", None, "project")[1]
    assert sha256[:16] == "7844c1380d752882"
