"""What worked in 0.2.0 still does, as far as that shows without an engine."""

import os

import pytest
import typer.main

from envbuild.build.data import data_mounts
from envbuild.cli.app import make_app
from envbuild.workspace import open_workspace
from tests.support import interface
from tests.support import release_0_2 as release


@pytest.fixture
def user(cli):
    release.copy_project(cli.folder)
    return cli


@pytest.fixture
def workspace(user):
    """Its project, with its store and no network."""
    release.copy_store(os.environ["ENVBUILD_CACHE"])
    with open_workspace(user.folder / "envbuild.yaml", locked=True, offline=True) as opened:
        yield opened


def test_every_command_and_flag_is_still_there_and_no_new_one_is_required():
    now = interface.commands(typer.main.get_command(make_app()))
    for command, parameters in release.INTERFACE["commands"].items():
        for name, kind in parameters.items():
            assert now[command][name] in (kind, kind.replace("required", "optional"))
        assert not [name for name in now[command].keys() - parameters if "required" in now[command][name]]


@pytest.mark.parametrize(
    ("title", "arguments"),
    [("list", ["list", "--json"]), ("show", ["show", "app", "--json"]), ("ci matrix", ["ci", "matrix"])],
)
def test_json_has_its_fields(user, title, arguments):
    release.parsed(title, user(*arguments))


def test_its_lock_is_fresh_and_is_not_rewritten(user):
    for arguments in (["lock", "--check"], ["lock"], ["render", "--locked"], ["render"]):
        user(*arguments)
    written = (release.DATA / "project/envbuild.lock").read_bytes()
    assert (user.folder / "envbuild.lock").read_bytes() == written


def test_its_lock_has_both_platforms_and_the_data(workspace):
    assert sorted(workspace.lock) == ["app", "app@linux/arm64", "plain", "plain@linux/arm64"]
    for key, locked in workspace.lock.items():
        assert sorted(locked.data) == (["tiny"] if key.startswith("app") else ["baked", "words"])
        architecture = "arm64" if "@" in key else "amd64"
        assert locked.section("debian").installed()["libc6"].filename.endswith(f"_{architecture}.deb")


def test_the_data_in_its_store_is_mounted_with_no_network(workspace):
    found = {}
    for one in workspace.plan.select(()):
        mounts = data_mounts(workspace.store, workspace.fetcher, one, workspace.lock[one.key])
        for name in one.mounted_data:
            found |= {file.name: file.read_bytes() for file in mounts.folders[f"/opt/data/{name}"].iterdir()}
    assert found == {
        "words.txt": b"one\ntwo\n",
        "config.json": b'{"size": 1}\n',
        "model.safetensors": b"weights\n",
    }
