import subprocess
import sys

import pytest

from envbuild.project.outputs import find_output, summary
from envbuild.project.run_record import watching
from envbuild.project.walk import walk
from tests.support.indexes import commit, git


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVBUILD_CACHE", str(tmp_path / "cache"))
    write(made := tmp_path / "project", "pkg/__init__.py", "train.py", "configs/a.yaml")
    (made / "setup.py").write_text("setup(name='pkg', package_data={'pkg': ['data/*.json'], '*': ['*.tsv']})")
    return made


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def output(folder):
    return summary(find_output(folder, {name: entry.is_dir() for name, entry in walk(folder, {})}))


def test_what_appears_in_a_run_is_output_from_the_start_and_what_the_user_adds_later_is_not(folder):
    expected = ["configs/dump.yaml", "empty", "freq.txt", "pkg/cache.bin", "samples", "scores.tsv"]
    with watching(folder):
        write(folder, "samples/1/a.png", "freq.txt", "pkg/cache.bin", "configs/dump.yaml", "scores.tsv")
        (folder / "empty").mkdir()
        assert output(folder) == expected
    write(folder, "configs/b.yaml", "pkg/vocabulary.bin", "notes/a.md")
    with watching(folder):
        pass
    assert output(folder) == expected


def test_code_and_declared_data_that_the_user_writes_during_a_run_are_kept(folder):
    with watching(folder):
        write(folder, "new.py", "pkg/sub/a.py", "ext/a.cu", "pkg/data/b.json", "pkg/c.tsv", "pkg/logs/a.py")
        write(folder, "outputs/__init__.py", "MANIFEST.in", ".gitignore")
    assert output(folder) == []


def test_the_copies_of_code_that_a_run_makes_are_output(folder):
    with watching(folder):
        write(folder, "wandb/1/code/setup.py", "runs/1/pkg/__init__.py", "build/lib/pkg/__init__.py")
    assert output(folder) == ["build", "runs", "wandb"]
    write(folder, "runs/plot.py")
    assert output(folder) == ["build", "runs/1", "wandb"]


def test_usual_names_are_output_wherever_they_came_from_but_not_in_a_package(folder):
    write(folder, "runs/1/metrics.json", "exp/last.ckpt", "train.log", "pkg/checkpoints/small.ckpt")
    assert output(folder) == ["exp", "runs", "train.log"]


def test_an_empty_folder_stays_when_a_run_writes_into_it(folder):
    (folder / "out").mkdir()
    with watching(folder):
        write(folder, "out/a.png")
    assert output(folder) == ["out/a.png"]


def test_git_add_or_a_line_in_dockerignore_keeps_a_file(folder):
    commit(folder.parent, {"project/checkpoints/pretrained.ckpt": ""})
    with watching(folder):
        write(folder, "checkpoints/last.ckpt", "a.npy", "tables/b.npy", "c.npy")
    git(folder, "add", "a.npy")
    (folder / ".dockerignore").write_text("!tables/\n")
    assert output(folder) == ["c.npy", "checkpoints/last.ckpt"]


def test_without_git_a_name_alone_leaves_nothing_out_of_a_repository(folder, monkeypatch):
    commit(folder, {"checkpoints/pretrained.ckpt": ""})
    monkeypatch.setenv("PATH", "")
    assert output(folder) == []


def test_a_name_is_the_users_again_once_the_output_is_deleted(folder):
    with watching(folder):
        write(folder, "table.csv")
    (folder / "table.csv").unlink()
    with watching(folder):
        pass
    write(folder, "table.csv")
    assert output(folder) == []


def test_runs_may_overlap_and_may_be_killed(folder):
    script = f"""
import os, pathlib
from envbuild.project.run_record import watching
with watching(pathlib.Path({str(folder)!r})):
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    write(folder, "a.npy")
    with watching(folder):
        with watching(folder):
            write(folder, "b.npy")
        write(folder, "c.npy")
    write(folder, "mine.npy")
    assert output(folder) == ["a.npy", "b.npy", "c.npy"]
