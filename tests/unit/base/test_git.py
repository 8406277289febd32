"""The wrapper of git, on real repositories."""

import os
from pathlib import Path

import pytest

from envbuild.base.git import Git, GitFailed, GitMissing

AUTHOR = {"user.name": "A", "user.email": "a@example.com"}


def repository(folder: Path, name: str) -> Path:
    folder.mkdir()
    (folder / name).write_text(name)
    git = Git(folder, settings=AUTHOR)
    git.output("init", "--quiet")
    git.output("add", name)
    git.output("commit", "--quiet", "-m", name)
    return folder


@pytest.mark.parametrize("user_settings", [False, True])
def test_a_hook_s_variables_do_not_point_git_elsewhere(tmp_path, monkeypatch, user_settings):
    ours, other = repository(tmp_path / "ours", "a"), repository(tmp_path / "other", "b")
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert Git(ours, user_settings).text("ls-files") == "a\n"


def test_the_user_s_settings_apply_only_on_request(tmp_path, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "a.b", "VALUE_0": "theirs"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    asked = ("config", "--get-all", "a.b")
    assert Git(tmp_path, settings={"a.b": "ours"}).text(*asked) == "ours\n"
    assert Git(tmp_path, user_settings=True, settings={"a.b": "ours"}).text(*asked) == "theirs\nours\n"


@pytest.mark.skipif(os.name == "nt", reason="needs a shell script")
def test_a_repository_s_monitor_and_hooks_are_not_run(tmp_path):
    folder = repository(tmp_path / "ours", "a")
    hook = folder / ".git/hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ntouch ran\n")
    hook.chmod(0o755)
    git = Git(folder, user_settings=True)
    git.output("config", "core.fsmonitor", str(hook))
    git.output("read-tree", "HEAD")
    git.output("status")
    assert not (folder / "ran").exists()


def test_a_partial_clone_is_completed_only_on_request(tmp_path):
    origin = repository(tmp_path / "origin", "a")
    Git(origin).output("config", "uploadpack.allowFilter", "true")
    clone = ("clone", "--quiet", "--no-checkout", "--filter=blob:none", origin.as_uri(), "clone")
    Git(tmp_path, protocols=["file"]).output(*clone)
    with pytest.raises(GitFailed, match="git show failed"):
        Git(tmp_path / "clone").output("show", "HEAD:a")
    assert Git(tmp_path / "clone", protocols=["file"]).text("show", "HEAD:a") == "a"


def test_a_missing_git_is_told_from_a_missing_folder(tmp_path, monkeypatch):
    with pytest.raises(GitFailed):
        Git(tmp_path / "missing").output("status")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(GitMissing):
        Git(tmp_path).output("status")
