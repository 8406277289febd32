import json
from pathlib import Path

import pytest

from envbuild.ci import installation


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, "envbuild=="),
        ({"url": "file:///elsewhere/envbuild", "dir_info": {}}, "./ci/envbuild-"),
        (
            {
                "url": "https://ada:hunter2@git.example/envbuild",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
            },
            "git+https://git.example/envbuild@abc",
        ),
    ],
)
def test_jobs_install_envbuild_from_where_this_one_came(origin, expected, tmp_path, monkeypatch):
    folder = tmp_path / "envbuild-1.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: envbuild\nVersion: 1\n")
    if origin:
        (folder / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert installation.requirement(Path(tmp_path, "project")).startswith(expected)
