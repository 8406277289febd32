import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.publish.provenance import git_source, public_address
from tests.support.repository import commit, git


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        ("https://ada:s3cret@git.example/team/app.git", "https://git.example/team/app.git"),
        ("https://ada:s3/c@ret@git.example:8443/app?token=s3cret", "https://git.example:8443/app"),
        ("git@git.example:team/app.git", "ssh://git.example/team/app.git"),
        ("ssh://ada@git.example:22/app", "ssh://git.example:22/app"),
        ("https://git.example/t/group/app", "https://git.example/t/group/app"),
        ("/home/ada/app", None),
        ("../app", None),
        ("C:/Users/ada/app", None),
        ("file:///home/ada/app", None),
        ("ext::ssh -i /home/ada/key host %S app", None),
    ],
)
def test_a_remote_loses_its_login_and_a_local_one_is_left_out(remote, expected):
    assert public_address(remote) == expected


@given(st.sampled_from(["https://", "ssh://", ""]), st.text("ab1:/@#?%. ", max_size=8))
def test_no_password_is_left_in_a_remote(scheme, noise):
    assert "SECRET" not in (public_address(f"{scheme}ada:SECRET{noise}SECRET@git.example/app") or "")


@pytest.fixture
def files(tmp_path):
    (tmp_path / "images").mkdir()
    made = tmp_path / "images/envbuild.yaml", tmp_path / "images/envbuild.lock"
    for path in made:
        path.write_text("one")
    return made


def is_dirty(files):
    return git_source(*files)["annotations"]["dirty"]


def test_the_commit_is_named_with_whether_the_tree_differs_from_it(tmp_path, files):
    assert git_source(*files) is None
    git(tmp_path, "init", "--quiet")
    assert git_source(*files) is None
    head = commit(tmp_path)
    git(tmp_path, "remote", "add", "origin", "https://ada:s3cret@git.example/app")
    assert git_source(*files) == {
        "name": "source",
        "uri": "git+https://git.example/app",
        "digest": {"gitCommit": head},
        "annotations": {"dirty": False, "matrix": "images/envbuild.yaml"},
    }
    git(tmp_path, "config", "status.showUntrackedFiles", "no")
    (tmp_path / "new.py").touch()
    assert is_dirty(files)


def test_a_matrix_that_git_ignores_is_not_of_the_commit(tmp_path, files):
    (tmp_path / ".gitignore").write_text("images")
    commit(tmp_path)
    assert is_dirty(files)
    assert git_source(*files, is_shipped=True) is None


def test_an_edit_in_a_submodule_counts_and_no_filter_of_the_repository_is_run(tmp_path, files):
    inner = tmp_path / "inner"
    inner.mkdir()
    for folder in (inner, tmp_path):
        (folder / ".gitattributes").write_text("* filter=own")
        (folder / "code").write_text("one")
        commit(folder)
    assert not is_dirty(files)
    for folder in (inner, tmp_path):
        git(folder, "config", "filter.own.clean", f"touch {tmp_path}/.git/ran; cat")
        git(folder, "config", "filter.own.required", "true")
    (tmp_path / "code").touch()
    (inner / "code").write_text("two")
    assert is_dirty(files)
    assert not (tmp_path / ".git/ran").exists()


def test_a_file_of_the_image_that_the_commit_lacks_makes_it_dirty(tmp_path, files):
    (tmp_path / ".gitignore").write_text("*.whl")
    (tmp_path / "built.whl").touch()
    commit(tmp_path)
    assert not is_dirty((*files, tmp_path / ".gitignore"))
    assert is_dirty((*files, tmp_path / "built.whl")) and is_dirty((*files, __file__))
