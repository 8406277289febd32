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
