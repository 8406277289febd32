"""The folders in the store that containers mount."""

import os
import shutil
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from envbuild.base import paths
from envbuild.build.clean import store_items
from envbuild.build.data import data_mounts
from envbuild.store import blobs
from envbuild.store.leases import Use
from envbuild.workspace import open_workspace

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these need symbolic links")
FILES = {"config.json": b"{}", "pooling/config.json": b"{}", "model.safetensors": b"w" * 100_000}
NET = "/opt/data/net"


@pytest.fixture
def mounts(stack, hub):
    hub.commit("lab/net", FILES)

    def lay_out(entry="data: {net: {huggingface: lab/net}}", given=None):
        locked = stack.lock(f"environments: {{a: {{{entry}}}}}")
        with open_workspace(stack.matrix) as workspace:
            environment = workspace.plan.environments["a"]
            return data_mounts(workspace.store, workspace.fetcher, environment, locked, given)

    return lay_out


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_file_is_stored_once_however_many_folders_have_it(mounts):
    found = mounts("data: {net: {huggingface: lab/net}, part: {huggingface: lab/net, include: model.*}}")
    assert contents(found.folders[NET]) == FILES
    assert contents(found.folders["/opt/data/part"]).keys() == {"model.safetensors"}
    large = [path.stat() for path in paths.cache_folder().rglob("*") if path.lstat().st_size == 100_000]
    assert (len(large), len({one.st_ino for one in large})) == (3, 1)
    items = store_items(blobs.Store(paths.cache_folder()), Use())
    downloads = next(item for item in items if item.title == "downloads")
    assert 100_000 < downloads.size < 110_000
    downloads.free()
    assert not found.folders[NET].exists()


def test_any_user_can_read_it_whatever_the_umask(mounts):
    old = os.umask(0o077)
    try:
        folder = mounts().folders[NET]
    finally:
        os.umask(old)
    assert {path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))} == {0o644, 0o755}


def test_unchanged_files_are_not_hashed_again(mounts, monkeypatch):
    mounts()
    monkeypatch.setattr(blobs, "sha256_of", lambda path: pytest.fail(f"{path} was read"))
    assert contents(mounts().folders[NET]) == FILES


def overwrite(folder):
    path = folder / "model.safetensors"
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [
        overwrite,
        shutil.rmtree,
        lambda folder: (folder / "config.json").unlink(),
        lambda folder: (folder / "pooling/extra.json").touch(),
        lambda folder: shutil.rmtree(paths.cache_folder() / "sha256"),
    ],
)
def test_damage_is_repaired(mounts, damage):
    damage(mounts().folders[NET])
    folder = mounts().folders[NET]
    assert contents(folder) == FILES
    assert (folder / "model.safetensors").stat().st_nlink == 2


def test_a_file_system_without_hard_links_gets_copies(mounts, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    assert contents(mounts().folders[NET]) == FILES


def test_huggingface_hub_finds_each_revision_by_its_name(mounts, hub, tmp_path):
    old = hub.commit("lab/net", {"config.json": b"old"}, "v1")
    found = mounts("data: {old: {huggingface: lab/net, revision: v1}, net: {huggingface: lab/net}}")
    assert found.variables["HF_HUB_OFFLINE"] == "1"
    # The links lead to the paths of a container.
    cache = shutil.copytree(found.folders[found.variables["HF_HUB_CACHE"]], tmp_path / "copy", symlinks=True)
    for link in [path for path in cache.rglob("*") if path.is_symlink()]:
        parts = link.readlink().parts
        link.unlink()
        link.symlink_to(found.folders[str(Path(*parts[:4]))].joinpath(*parts[4:]))

    def load(revision):
        path = hf_hub_download(
            "lab/net", "config.json", revision=revision, cache_dir=cache, local_files_only=True
        )
        return Path(path).read_bytes()

    assert [load(None), load("v1"), load(old)] == [b"{}", b"old", b"old"]
    with pytest.raises(LocalEntryNotFoundError):
        load("v2")


@pytest.mark.parametrize("variables", [{"HF_HUB_OFFLINE": "0"}, {"HF_HOME": "/hf"}, {"HF_HUB_CACHE": "/hf"}])
def test_the_users_own_hub_settings_win(mounts, variables):
    for found in (
        mounts(given=variables),
        mounts(f"data: {{net: {{huggingface: lab/net}}}}, env: {variables}"),
    ):
        assert (list(found.folders), found.variables) == ([NET], {})


def test_a_data_set_leaves_the_hub_on(mounts, hub):
    hub.commit("datasets/lab/rows", {"train.csv": b"1,2"})
    found = mounts("data: {rows: {huggingface: 'https://huggingface.co/datasets/lab/rows/'}}")
    assert (contents(found.folders["/opt/data/rows"]), found.variables) == ({"train.csv": b"1,2"}, {})
