import os
import subprocess
import sys
from pathlib import Path

import pytest

from envbuild.base import atomic, scratch

HOLDER = """
import sys
from pathlib import Path
from envbuild.base import atomic
from envbuild.base import paths
from envbuild.base.cancellation import Cancellation
from envbuild.store.blobs import Store
from envbuild.store.tree_cache import TreeCache

store = Store(paths.cache_folder())
with (
    TreeCache(store).writing("key", Cancellation()),
    atomic.replacing(store.folder("indexes") / "index.json"),
    atomic.replacing(Path("image.tar")),
):
    store.write(lambda file: input("ready\\n"))
"""


def leftovers(*folders):
    return [path for folder in folders for path in folder.rglob(".envbuild-scratch-*")]


def test_the_next_run_removes_what_a_killed_one_left_and_spares_a_live_one(cli):
    store = Path(cli.variables["ENVBUILD_CACHE"])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER], cwd=cli.folder, env=cli.variables, **pipes
    ) as holder:
        assert holder.stdout.readline() == b"ready\n"
        in_use = leftovers(store, cli.folder)
        assert len([path for path in in_use if path.is_dir()]) == 4
        cli("lock", "--check", "cpu")
        atomic.write_text(cli.folder / "other", "text")
        assert leftovers(store, cli.folder) == in_use
        holder.kill()
    cli("lock", "--check", "cpu")
    assert leftovers(store) == []
    atomic.write_text(cli.folder / "image.tar", "again")
    assert sorted(os.listdir(cli.folder)) == ["image.tar", "other"]


def test_a_folder_goes_after_an_error_too(tmp_path):
    with pytest.raises(ZeroDivisionError), scratch.folder(tmp_path) as folder:
        (folder / "file").write_text(str(1 / 0))
    assert os.listdir(tmp_path) == []
