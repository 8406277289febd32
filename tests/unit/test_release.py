"""What worked in 0.1.0 still does, as far as that shows without an engine."""

import json
import lzma

import pytest
import typer.main

from envbuild.base import paths
from envbuild.cli.app import make_app
from envbuild.workspace import open_workspace
from tests.support import interface, release

# Shipped environments that have gained a package since 0.1.0, and its name.
HAS_OTHER_FILES = {"gpu-cuda101": "nvcc-shim", "lite-ndk-r20b": "libncurses5"}


@pytest.fixture
def user(cli):
    release.copy_project(cli.folder)
    return cli


def test_every_command_and_flag_is_still_there_and_no_new_one_is_required():
    now = interface.commands(typer.main.get_command(make_app()))
    for command, parameters in release.INTERFACE["commands"].items():
        for name, kind in parameters.items():
            assert now[command][name] in (kind, kind.replace("required", "optional"))
        assert not [name for name in now[command].keys() - parameters if "required" in now[command][name]]


@pytest.mark.parametrize(
    ("title", "arguments", "status"),
    [
        ("list", ["list", "--json"], 0),
        ("show", ["show", "app", "--json"], 0),
        ("ci matrix", ["ci", "matrix"], 0),
        ("diff locks", ["diff", "envbuild.lock", paths.MATRICES / "pytorch.lock", "--json"], 1),
        ("explain", ["explain", "-", "--json"], 0),
    ],
)
def test_json_has_its_fields(user, title, arguments, status):
    log = "libcudnn.so.7: cannot open shared object file"
    release.parsed(title, user(*arguments, status=status, stdin=log))


def test_exit_statuses(user):
    user("lock", "--check")
    user("render", "--check", status=1)
    user("show", "unknown", status=2)
    user("render", "--context", "context", "--offline", status=3)
    matrix = user.folder / "envbuild.yaml"
    matrix.write_text(matrix.read_text().replace("[hello]", "[hello, jq]"))
    user("lock", "--check", status=1)
    user("render", "--locked", status=2)


def test_its_lock_is_not_rewritten(user):
    for arguments in (["lock"], ["render"], ["render", "--locked"]):
        user(*arguments)
    assert (user.folder / "envbuild.lock").read_bytes() == (
        release.DATA / "project/envbuild.lock"
    ).read_bytes()


def test_adding_files_is_no_change_of_recipe(user):
    matrix = user.folder / "envbuild.yaml"
    matrix.write_text(matrix.read_text().replace("files: [notes]", "files: [notes, imports.py]"))
    assert "changed" not in user("lock").stderr
    user.write("and more", "notes/more.txt")
    assert "changed" not in user("lock").stderr


def extend_shipped(user, matrix, more=""):
    """Write a matrix that extends a shipped one, with the lock that 0.1.0 made for it."""
    lock = lzma.decompress((release.DATA / f"{matrix}.lock.xz").read_bytes())
    (user.folder / "envbuild.lock").write_bytes(lock)
    return user.write(f"name: {matrix}\nextends: {matrix}\n{more}")


@pytest.mark.parametrize("matrix", release.IMAGES["shipped inputs"])
def test_a_matrix_that_extends_a_shipped_one_keeps_its_environments_its_lock_and_its_images(
    cli, matrix, monkeypatch
):
    monkeypatch.setenv("ENVBUILD_CACHE", cli.variables["ENVBUILD_CACHE"])
    path = extend_shipped(cli, matrix)
    before = path.with_suffix(".lock").read_bytes()
    for arguments in (["lock", "--check"], ["render", "--locked"], ["render"]):
        said = cli(*arguments).stderr
        for name, package in HAS_OTHER_FILES.items() if matrix == "mindspore" else ():
            assert said.count(f"warning: {name}: its lock predates {package}") == 1
    assert path.with_suffix(".lock").read_bytes() == before
    with open_workspace(path) as workspace:
        assert set(workspace.plan.environments) == set(release.IMAGES["shipped inputs"][matrix])


def components(user, name):
    return {one["name"] for one in json.loads(user("show", name, "--json").stdout)["layers"]}


def test_a_later_shipped_environment_is_taken_only_by_extending_it(cli):
    extend_shipped(cli, "mindspore", "environments: {devel: {components: {python: 3.11}}}")
    assert components(cli, "devel") == {"base", "python"}
    assert "Write 'extends: devel' in it" in cli("list").stderr
    extend_shipped(cli, "mindspore", "environments: {devel: {extends: devel}, a: {extends: devel}}")
    assert components(cli, "devel") == components(cli, "a") > {"gcc", "mindspore-devel"}
    assert not cli("list").stderr
    extend_shipped(cli, "mindspore", "environments: {a: {extends: gpu-cuda116}}")
    assert "mindspore-gpu" in components(cli, "a")
    assert "write 'gpu-cuda116: {extends: gpu-cuda116}'" in cli("show", "gpu-cuda116", status=2).stderr
