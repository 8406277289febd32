"""The project's files, as the commands see them."""

import json

import pytest

from envbuild.base import atomic, paths
from envbuild.base.diagnostics import recording
from envbuild.check.result import Outcome
from envbuild.features.ci.report.write import write_reports
from envbuild.workspace import open_workspace
from tests.conftest import Cli
from tests.support.indexes import commit
from tests.support.project_files import copied, write

PROJECT = {"pyproject.toml": '[project]\nname = "paper"\nversion = "1"\n', "paper/__init__.py": ""}


def key(stack):
    with open_workspace(stack.matrix) as workspace:
        workspace.ensure_locked([environment := workspace.plan.environments["a"]])
        return workspace.recipe(environment).key


def test_show_gives_the_reason_for_every_file(cli):
    commit(cli.folder, PROJECT | {".gitignore": "# Logs\n*.log\n"})
    write(cli.folder, ["a.log", "data/patients.parquet", ".env.local", "train.py", "notes/a.txt"])
    cli.write("environments: {a: {pip: [-e .], files: [{notes: /srv}]}}")
    rows = json.loads(cli("show", "--files", "--json").stdout)["files"]
    assert [(row["path"], row["included"], row["code"], row["target"]) for row in rows] == [
        (".env.local", False, "secret", None),
        (".git/", False, "version-control", None),
        (".gitignore", True, "tracked", None),
        ("a.log", False, "ignored", None),
        ("data/patients.parquet", False, "data", None),
        ("envbuild.yaml", False, "own", None),
        ("notes/a.txt", False, "data", None),
        ("paper/__init__.py", True, "tracked", None),
        ("pyproject.toml", True, "tracked", None),
        ("train.py", True, "source", None),
        ("notes/a.txt", True, "untracked", "/srv/a.txt"),
    ]
    assert "a.log out pip: paper it is ignored by .gitignore:2" in " ".join(
        cli("show", "--files").stdout.split()
    )


def test_what_is_left_out_is_named_once(stack, capsys, monkeypatch):
    from envbuild.render.left_out import name_left_out

    write(stack.folder, PROJECT | dict.fromkeys(["data/1/a.png", "data/2/a.png", "id_rsa", "a.log"], "x"))
    write(stack.folder, {".gitignore": "*.log"})
    stack.lock("environments: {a: {pip: [-e .]}}")
    monkeypatch.chdir(stack.folder)
    capsys.readouterr()
    with open_workspace(stack.matrix) as workspace, recording() as reported:
        for _ in range(2):
            name_left_out(workspace.recipe(workspace.plan.environments["a"]).left_out)
    assert capsys.readouterr().err.splitlines() == [
        "Left out as secrets: id_rsa. To copy one, list it under 'files'.",
        "Left out as untracked data or output: data/. To keep a file, `git add` it.",
        "Left out as envbuild's own: envbuild.lock, envbuild.yaml.",
    ]
    assert [one.code for one in reported] == ["secrets-left-out", "data-left-out", "own-files-left-out"]


@pytest.mark.parametrize("entry", ["files: [.]", "pip: [-e .]"])
def test_a_comment_in_the_matrix_changes_no_image(stack, entry):
    commit(stack.folder, PROJECT | {"envbuild.yaml": f"environments: {{a: {{{entry}}}}}\n"})
    before = key(stack)
    stack.write("envbuild.yaml", stack.matrix.read_text() + "# A comment.\n")
    assert key(stack) == before


def test_what_envbuild_writes_stays_out_whatever_it_is_called(stack):
    commit(stack.folder, {"a.py": "", "envbuild.yaml": "environments: {a: {files: [.]}}"})
    stack.write("other.yaml", stack.matrix.read_text())
    stack.write("other.lock", stack.lock_text())
    cli, before = Cli(stack.folder), key(stack)
    cli("render", "-o", "one")
    cli("export", "--format", "devcontainer")
    cli("ci", "init")
    stack.write("two", cli("schema").stdout)
    outcomes = [Outcome("a", "project:a")]
    folder = stack.folder / "reports"
    write_reports(outcomes, None, junit=folder / "three", summary=folder / "four", page=folder / "five")
    (paths.make_cache_folder(stack.folder / "old-store/sha256").parent / "lock").touch()
    with atomic.replacing(stack.folder / "being-written"):
        assert copied(stack.folder, folders=True) == {"opt/project", "a.py"}
        assert key(stack) == before


def test_the_work_for_a_pattern_does_not_grow_with_its_matches(stack):
    """A cache file for each match made the work quadratic, since writing one lists its folder."""
    write(stack.folder, [f"many/{number}.txt" for number in range(50)])
    stack.write("envbuild.yaml", "environments: {a: {files: ['many/*.txt']}}")
    with pytest.MonkeyPatch.context() as patch:
        # Files that were written a moment ago are not cached.
        patch.setattr("time.time_ns", lambda: 2**62)
        key(stack)
    assert len(list((paths.cache_folder() / "file-hashes").glob("[0-9a-f]*"))) == 1


def test_ci_compares_the_files_that_each_commit_tracks(stack):
    commit(stack.folder, PROJECT | {"paper/lib/a.py": "", "table.csv": ""})
    stack.lock("environments: {a: {pip: [-e .]}}")
    commit(stack.folder, {".gitignore": "lib/"})

    def changed():
        return '"a"' in Cli(stack.folder)("ci", "matrix", "--since", "HEAD").stdout

    write(stack.folder, ["scores.csv"])
    assert not changed()
    write(stack.folder, {"paper/lib/a.py": "edited = True"})
    assert changed()
