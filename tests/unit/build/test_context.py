"""Writing a Dockerfile's context into a folder of the user's."""

import re
import tarfile
from contextlib import closing

import pytest

from envbuild.base.cancellation import Cancellation
from envbuild.build.context import write_folder
from envbuild.build.unpacker import Unpacker
from envbuild.errors import InputError
from envbuild.plan.startup import Startup
from envbuild.render.model import Recipe, Stage
from envbuild.sources.steps import CopiedFile, Copy, LayerSteps
from envbuild.store.tree_cache import TreeCache
from tests.support.fetching import connections_for
from tests.support.packages import sha256


@pytest.fixture
def write(tmp_path):
    made = connections_for(tmp_path / "store", {})

    def write(stage, folder):
        copy = Copy((CopiedFile("opt/note", 0o644, sha256(b"text"), 4),))
        stages = (Stage(stage, "A note.", (LayerSteps((copy,)),)),)
        recipe = Recipe("demo:a", None, stages, {}, {}, Startup(("sh",)), {sha256(b"text"): b"text"})
        with closing(Unpacker(made.fetcher, TreeCache(made.store), Cancellation())) as unpacker:
            write_folder(recipe, "a", folder, unpacker)

    return write


def test_a_new_context_replaces_the_old_one_and_nothing_else(write, tmp_path):
    folder = tmp_path / "context"
    write("first", folder)
    (added,) = re.findall(r"(?m)^ADD (\S+) /$", (folder / "Dockerfile").read_text())
    with tarfile.open(folder / added) as layer:
        assert layer.extractfile("opt/note").read() == b"text"
    (folder / "mine.txt").write_text("kept")
    write("second", folder)
    assert {path.name for path in folder.glob("[!.]*")} == {"Dockerfile", "apply.sh", "mine.txt", "second"}


def test_what_the_user_adds_to_a_stage_or_changes_is_kept(write, tmp_path):
    folder = tmp_path / "context"
    write("first", folder)
    (folder / "first/mine.txt").write_text("kept")
    write("second", folder)
    assert [path.name for path in (folder / "first").iterdir()] == ["mine.txt"]
    (folder / "Dockerfile").write_text("edited")
    with pytest.raises(InputError, match="Dockerfile would be overwritten"):
        write("first", folder)
    assert (folder / "Dockerfile").read_text() == "edited" and (folder / "second").exists()


def test_a_folder_with_other_files_is_refused_and_left_alone(write, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "Dockerfile").write_text("mine")
    with pytest.raises(InputError, match="is not empty"):
        write("first", folder)
    assert (folder / "Dockerfile").read_text() == "mine"
