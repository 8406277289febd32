"""What the entries of `files`, and a local project, give an image."""

import json
import os

import pytest

from envbuild.errors import InputError
from tests.support.indexes import commit, git
from tests.support.project_files import copied, write

PROJECT = {"pyproject.toml": '[project]\nname = "paper"\nversion = "1"\n', "paper/__init__.py": ""}
EDITABLE = "pip: [-e .]"


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        ("./token.txt", {".dockerignore", "app/data/loader.py", "data/a.csv"}),
        ("data", {".dockerignore", "app/data/loader.py", "token.txt"}),
        ("*\n!app", {"app/data/loader.py"}),
        ("*\n!**/*.py", {"app/data/loader.py"}),
        ("app\\data\nDATA\n.*", {"data/a.csv", "token.txt"}),
    ],
)
def test_dockerignore_is_read_by_dockers_rules(tmp_path, lines, kept):
    commit(tmp_path, {"token.txt": "", "app/data/loader.py": "", "data/a.csv": "", ".dockerignore": lines})
    assert copied(tmp_path) - {"envbuild.yaml"} == kept


@pytest.mark.parametrize("line", ["!", "a["])
def test_a_line_that_docker_refuses_is_an_error(tmp_path, line):
    write(tmp_path, {".dockerignore": f"a\n{line}\n"})
    with pytest.raises(InputError, match=r"\.dockerignore:2"):
        copied(tmp_path)


def test_a_named_folder_obeys_the_dockerignore_beside_the_matrix_and_its_own(tmp_path):
    write(tmp_path, ["src/a.py", "src/b.txt", "src/c.txt", "src/d.txt"])
    write(tmp_path, {".dockerignore": "*\n!src/*.py\n!src/c.txt", "src/.dockerignore": "c.txt"})
    assert copied(tmp_path, "files: [src]") == {"src/a.py"}


def test_a_tracked_file_is_in_though_it_is_ignored(tmp_path):
    commit(tmp_path, PROJECT | {"paper/lib/a.py": "", "paper/old.egg-info/PKG-INFO": ""})
    write(tmp_path, {".gitignore": "lib/", "paper/lib/new.py": ""})
    for entry in (EDITABLE, "files: [paper]", "files: [paper/lib]", "files: ['paper/*']"):
        files = copied(tmp_path, entry)
        assert "paper/lib/a.py" in files and "paper/lib/new.py" not in files
    assert "paper/old.egg-info/PKG-INFO" in files


@pytest.mark.parametrize("entry", ["src", "'*'", "'src/*'", "'**/*.py'", "'s?c/*.py'"])
@pytest.mark.parametrize("ignore_file", [".gitignore", ".git/info/exclude", "sub/.gitignore"])
def test_the_ignore_files_above_an_entry_count(tmp_path, entry, ignore_file):
    git(tmp_path, "init", "--quiet")
    write(tmp_path, ["sub/src/a.py", "sub/src/local_settings.py", "sub/local_settings.py"])
    write(tmp_path, {ignore_file: "local_settings.py"})
    assert copied(tmp_path / "sub", f"files: [{entry}]") == {"src/a.py"}


def test_without_a_repository_the_ignore_files_count_from_the_matrix(tmp_path):
    write(tmp_path, {".gitignore": "a.py", "p/.gitignore": "b.py", "p/src/a.py": "", "p/src/b.py": ""})
    assert copied(tmp_path / "p", "files: [src]") == {"src/a.py"}


@pytest.mark.parametrize("ignore_file", [".gitignore", ".dockerignore"])
@pytest.mark.parametrize("entry", ["dist", "'dist/*'", "dist/a.whl"])
def test_what_the_matrix_names_is_in_though_it_is_ignored(tmp_path, ignore_file, entry):
    write(tmp_path, {ignore_file: "dist/\n**/*.log", "dist/a.whl": "", "dist/a.log": ""})
    assert copied(tmp_path, f"files: [{entry}]") == {"dist/a.whl"}


def test_a_project_in_a_folder_that_another_repository_ignores(tmp_path):
    git(tmp_path, "init", "--quiet")
    write(tmp_path, {".gitignore": "*", "p/.gitignore": "b.py"})
    write(tmp_path / "p", PROJECT | {"b.py": ""})
    assert copied(tmp_path / "p", EDITABLE) == {".gitignore", *PROJECT}


@pytest.mark.parametrize("entry", ["weights", "'weights/*.pt'"])
def test_an_entry_that_has_only_ignored_files_is_an_error(tmp_path, entry):
    write(tmp_path, {".gitignore": "*.pt", "weights/a.pt": "", "weights/.gitkeep": ""})
    with pytest.raises(InputError, match=r"only ignored files, such as .*a\.pt \(.*\.gitignore:1\)"):
        copied(tmp_path, f"files: [{entry}]")


@pytest.mark.parametrize("entry", [".", "'*', '.*'", "'.*/config', '.*/*', a"])
def test_version_control_stays_out(tmp_path, entry):
    commit(tmp_path, {"a": ""})
    assert copied(tmp_path, f"files: [{entry}]") - {"envbuild.yaml"} == {"a"}


SOURCE = [
    "train.py",
    "README.md",
    "LICENSE",
    "configs/a.yaml",
    "configs/b.json",
    "ext/a.cu",
    "tests/test_a.py",
]
SOURCE += ["paper/data/config.yaml", "paper/logs/vocabulary.bin", "data/prepare.py", "runs/plot.py"]
DATA = [
    "data/patients.parquet",
    "data/labels.yaml",
    "scores.tsv",
    "freq.txt",
    "metrics.json",
    "exp/last.ckpt",
]
DATA += ["outputs/1/.hydra/config.yaml", "wandb/1/code/train.py", "build/lib/paper/__init__.py", "a.log"]


@pytest.mark.parametrize("in_git", [True, False])
def test_of_a_projects_untracked_files_source_is_in_and_data_is_out(tmp_path, in_git):
    (commit if in_git else write)(tmp_path, PROJECT)
    write(tmp_path, [*SOURCE, *DATA])
    write(tmp_path, {"dump.yaml": "- 1\n" * 300_000, "bin/start": "#!/bin/sh\n"})
    (tmp_path / "out").mkdir()
    assert copied(tmp_path, EDITABLE) == {*PROJECT, *SOURCE, "bin/start"}
    assert not copied(tmp_path, EDITABLE, folders=True) & {"out", "exp", "outputs"}


@pytest.mark.parametrize("package", ["paper", "src/other"])
def test_a_package_needs_no_init_file(tmp_path, package):
    files = {"pyproject.toml": PROJECT["pyproject.toml"], f"{package}/a.py": "", f"{package}/data/a.bin": ""}
    write(tmp_path, files | {"scripts/plot.py": "", "scripts/plot.png": ""})
    assert copied(tmp_path, EDITABLE) == {*files, "scripts/plot.py"}


def test_the_ways_to_keep_data(tmp_path):
    commit(tmp_path, PROJECT | {"data/tracked.csv": ""})
    kept = ["data/named.csv", "tables/a.npy", "assets/deep/a.png", "words.txt"]
    write(tmp_path, [*kept, "data/other.csv", "assets/a.psd"])
    manifest = (
        "include words.txt\nrecursive-include assets *.png\nexclude data/other.csv\nglobal-include *.csv"
    )
    write(tmp_path, {".dockerignore": "!tables/", "MANIFEST.in": manifest})
    files = copied(tmp_path, f"{EDITABLE}, files: [data/named.csv]")
    assert files == {*PROJECT, *kept, "data/tracked.csv", ".dockerignore", "MANIFEST.in"}


def test_a_pattern_for_the_inside_of_packages_takes_no_data_beside_them(tmp_path):
    setup = "from setuptools import setup\nsetup(name='paper', package_data={'': ['data/*', '*.csv']})"
    write(tmp_path, {"setup.py": setup, "paper/a.py": "", "data/a.py": "", "data/patients.csv": ""})
    assert copied(tmp_path, EDITABLE) == {"setup.py", "paper/a.py", "data/a.py"}


def test_the_stores_record_of_a_run_plays_no_part(tmp_path):
    from envbuild.base import paths
    from envbuild.base.hashing import digest

    commit(tmp_path, PROJECT)
    write(tmp_path, ["paper/data/config.yaml"])
    record = paths.cache_folder() / "outputs" / digest(os.fsencode(tmp_path.resolve()))
    write(record, {"appeared.json": json.dumps(["paper/data", "paper/data/config.yaml"])})
    assert "paper/data/config.yaml" in copied(tmp_path, EDITABLE)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("'src/**/*.py'", {"src/a.py", "src/b/a.py", "src/b/c/a.py"}),
        ("{'src/**/*.py': app}", {"app/a.py", "app/b/a.py", "app/b/c/a.py"}),
        ("'src/**'", {"src/a.py", "src/b/a.py", "src/b/c/a.py", "src/b/a.txt"}),
        ("'src/**/c'", {"src/b/c/a.py"}),
        ("'src/*/'", {"src/b/a.py", "src/b/c/a.py", "src/b/a.txt"}),
        ("{'src/*/*.txt': app}", {"app/a.txt"}),
    ],
)
def test_patterns(tmp_path, entry, expected):
    write(tmp_path, ["src/a.py", "src/b/a.py", "src/b/c/a.py", "src/b/a.txt"])
    assert copied(tmp_path, f"files: [{entry}]") == expected


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_matched_link_is_followed_unless_its_target_is_left_out(tmp_path):
    write(tmp_path, {".gitignore": "local.yaml", "base.yaml": "", "local.yaml": "", ".env": "", "more/a": ""})
    (tmp_path / "conf").mkdir()
    for name, target in {"a": "base.yaml", "b": "local.yaml", "c": ".env", "d": "more"}.items():
        (tmp_path / "conf" / name).symlink_to(f"../{target}")
    assert copied(tmp_path, "files: ['conf/*']") == {"conf/a", "conf/d/a"}


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_a_named_link_to_itself_is_an_error(tmp_path):
    (tmp_path / "self").symlink_to("self")
    with pytest.raises(InputError, match="is a link that leads to no file"):
        copied(tmp_path, "files: [self]")


def test_data_is_not_taken_for_a_document_by_the_start_of_its_name(tmp_path):
    commit(tmp_path, PROJECT)
    documents = ["HISTORY.md", "LICENSE", "LICENSE-2.0", "CITATION.cff", "CHANGES.txt"]
    write(tmp_path, [*documents, "history.csv", "license_plates.csv", "authors.parquet", "changes.pkl"])
    assert copied(tmp_path, EDITABLE) == {*PROJECT, *documents}
