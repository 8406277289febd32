import json
from pathlib import Path

import pytest

from envbuild.features.ci import installation


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, "./ci/envbuild-"),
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


@pytest.mark.parametrize(
    ("install", "warns"),
    [
        ("envbuild", True),
        ("envbuild[dev]==0.1.0", True),
        ("envbuild @ git+https://git.example/envbuild", False),
        ("envbuild-0.1.0-py3-none-any.whl", False),
        ("./tools/envbuild", False),
    ],
)
def test_asking_for_envbuild_by_name_gets_a_warning(install, warns, capsys):
    installation.warn_if_by_name(install)
    assert ("anyone may take its name" in capsys.readouterr().err) == warns
