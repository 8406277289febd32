"""`envbuild lock` against a loopback conda channel. The shipped lock answers for Debian."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from envbuild.base import paths
from envbuild.lock import file as lock_file
from envbuild.render.recipe import recipe_digests
from envbuild.workspace import open_workspace
from tests.support.faults import disk_full_at, posix
from tests.support.packages import sha256

SHIPPED = paths.default_matrix().with_suffix(".lock")


@pytest.fixture
def channel(cli, server):
    shutil.copy(SHIPPED, cli.folder / "envbuild.lock")
    mirrors = dict.fromkeys(("conda-forge", "debian", "pypi"), server.url)
    Path(cli.variables["ENVBUILD_CONFIG"]).write_text(json.dumps({"defaults": False, "mirrors": mirrors}))

    def offer(*packages):
        records = {}
        for package in packages:
            name, version, *depends = package.split()
            record = {"name": name, "version": version, "build": "0", "build_number": 0, "size": 1}
            record |= {"subdir": "linux-64", "depends": depends, "sha256": sha256(package.encode())}
            records[f"{name}-{version}-0.conda"] = record
        for subdir, listed in (("linux-64", records), ("noarch", {})):
            index = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": listed}
            server.files[f"/{subdir}/repodata.json"] = json.dumps(index).encode()
        shutil.rmtree(Path(cli.variables["ENVBUILD_CACHE"], "indexes"), ignore_errors=True)

    return offer


def conda_of(cli, name="a"):
    installed = lock_file.read_lock(cli.folder / "envbuild.lock")[name].section("conda").installed()
    return {name: file.version for name, file in installed.items()}


def test_relocking_changes_only_what_has_to(cli, channel):
    channel("hdf5 1 zlib", "zlib 1")
    cli.write("environments: {a: {conda: [hdf5]}}")
    cli("lock")
    # zlib 1 is withdrawn, and still stays.
    channel("hdf5 1 zlib", "hdf5 2 zlib", "zlib 2", "jq 1")
    cli.write("environments: {a: {conda: [hdf5, jq]}}")
    assert "jq is new" in cli("lock", "--check", status=1).stderr
    shutil.copy(cli.folder / "envbuild.lock", cli.folder / "old.lock")
    cli("lock")
    assert conda_of(cli) == {"hdf5": "1", "zlib": "1", "jq": "1"}
    changes = json.loads(cli("diff", "old.lock", "envbuild.lock", "--json", status=1).stdout)
    assert changes == [{"environment": "a", "package": "conda jq", "old": None, "new": "1"}]
    cli("lock", "--upgrade-package", "zlib")
    assert conda_of(cli) == {"hdf5": "1", "zlib": "2", "jq": "1"}
    cli("lock", "--check")


def test_a_sibling_gets_the_same_files_for_the_same_request(cli, channel):
    channel("gmp 6", "python 3.9", "pip 1", "setuptools 1", "wheel 1")
    cli.write("environments: {a: {components: {python: 3.9}}}")
    cli("lock")
    channel("gmp 6", "python 3.9", "pip 1", "pip 2", "setuptools 1", "wheel 1")
    cli.write("environments: {a: {components: {python: 3.9}}, b: {components: {python: 3.9, gmp: 6}}}")
    cli("lock")
    assert conda_of(cli, "b") == conda_of(cli) | {"gmp": "6"}


def test_a_stale_lock_is_refused_under_locked_and_left_alone_on_failure(cli, channel):
    channel("hdf5 1")
    cli.write("environments: {a: {conda: [hdf6]}}")
    assert "envbuild lock" in cli("render", "--locked", status=2).stderr
    said = cli("lock", status=2).stderr
    assert "envbuild.yaml:1" in said and "Did you mean 'hdf5'?" in said
    assert (cli.folder / "envbuild.lock").read_bytes() == SHIPPED.read_bytes()


def test_an_environment_that_cannot_be_locked_does_not_stop_the_others(cli, channel):
    channel("hdf5 1", "jq 1")
    cli.write("environments: {a: {conda: [hdf6]}, b: {conda: [jq]}, c: {conda: [jq=2]}}")
    said = cli("lock", status=2).stderr
    assert "could not lock a, c" in said and "Did you mean 'hdf5'?" in said and "\nc: " in said
    assert conda_of(cli, "b") == {"jq": "1"}
    assert not {"a", "c"} & lock_file.read_lock(cli.folder / "envbuild.lock").keys()


@pytest.mark.parametrize("locked", [False, True])
def test_failures_come_back_by_name_and_keep_their_old_entries(stack, locked):
    stack.conda.add("jq", "1")
    old = stack.lock("environments: {a: {conda: [jq]}, b: }")
    with open_workspace(stack.matrix) as workspace:
        workspace.ensure_locked(workspace.plan.select(["b"]))
    stack.write("envbuild.yaml", "environments: {a: {conda: [jq=2]}, b: }")
    with open_workspace(stack.matrix, locked=locked) as workspace:
        result = workspace.lock_updater.update_each(workspace.lock, workspace.plan.select([]))
    assert list(result.failures) == ["a"] and not result.written
    assert result.lock["a"] == old and "b" in result.lock


def test_a_changed_recipe_is_reported_with_the_version_that_made_the_lock(cli, channel):
    cli.write("environments: {a: }")
    cli("lock")
    path = cli.folder / "envbuild.lock"
    document = json.loads(path.read_bytes())
    document["environments"]["a"] |= {"recipe": "older", "made_by": "0.0.1"}
    path.write_text(json.dumps(document))
    assert "since envbuild 0.0.1 made the lock" in cli("render", "--locked").stderr
    assert "0.0.1" in path.read_text()


@pytest.mark.parametrize(
    ("text", "words"), [("<<<<<<< HEAD", "version control"), ('{"version": 9}', "Upgrade")]
)
def test_an_unreadable_lock_is_never_overwritten(cli, text, words):
    cli.write("environments: {a: }")
    cli.write(text, "envbuild.lock")
    assert words in cli("lock", status=2).stderr
    assert (cli.folder / "envbuild.lock").read_text() == text


@pytest.mark.parametrize(("other", "check_first"), [("a", False), ("c", True)])
def test_one_environment_never_changes_another(stack, other, check_first):
    """A check's input is the same file as b's package, but its record lacks the Python distributions."""
    stack.conda.add("foo", "1", "python")
    entries = {
        "b": "{conda: [foo]}",
        other: "{conda: [pip], checks: [{name: look, run: 'true', inputs: {data: {conda: foo}}}]}",
    }
    first, second = (other, "b") if check_first else ("b", other)

    def state(*names):
        stack.write("envbuild.yaml", "environments:\n" + "".join(f"  {n}: {entries[n]}\n" for n in names))
        with open_workspace(stack.matrix) as workspace:
            workspace.ensure_locked(workspace.plan.select([]))
        with open_workspace(stack.matrix, locked=True) as workspace:
            workspace.lock_updater.check(workspace.lock, [])
            recipe = workspace.recipe(workspace.plan.environments[first])
            return workspace.lock[first], recipe.key, json.loads(stack.lock_text())["environments"][first]

    assert state(first) == state(first, second) == state(first)


@pytest.mark.parametrize("matrix", sorted(paths.MATRICES.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_locks_and_dockerfiles_are_current(cli, matrix):
    cli("lock", "--check", "-m", matrix)
    cli("render", "--check", "-m", matrix, "-o", paths.DOCKERFILES / "rendered")
    path = lock_file.lock_path(matrix)
    lock = lock_file.read_lock(path)
    assert lock_file.dumps(lock, lock_file.read_table(path)) == path.read_text(encoding="utf-8")
    packages = [file.path for one in lock.values() for file in one.files() if file.kind != "url"]
    assert packages and not [path for path in packages if "://" in path]


def test_a_shipped_matrix_has_no_components_of_the_users_under_a_relative_path(monkeypatch):
    monkeypatch.chdir(paths.MATRICES.parent)
    with open_workspace(Path("matrices/mindspore.yaml"), locked=True) as workspace:
        recipe, own_components = recipe_digests(workspace.plan.environments["cpu"])
        assert (recipe, own_components) == (workspace.lock["cpu"].recipe, "")


@posix
def test_a_full_disk_or_a_kill_during_a_lock_write_keeps_the_old_lock(cli):
    path = cli.folder / "envbuild.lock"
    path.write_bytes(old := paths.default_matrix().with_suffix(".lock").read_bytes())
    cli.write("environments: {a: }")
    cli("lock", status=3, preexec_fn=disk_full_at(1000))
    assert path.read_bytes() == old
    # The kill comes at the last moment: all is written, and the rename is next.
    program = (
        "import os, sys; from envbuild.__main__ import main; sys.argv[1:] = ['lock']; "
        "sys.addaudithook(lambda event, _: event == 'os.rename' and os.kill(os.getpid(), 9)); main()"
    )
    assert (
        subprocess.run([sys.executable, "-Bc", program], cwd=cli.folder, env=cli.variables).returncode == -9
    )
    assert path.read_bytes() == old
    cli("lock")
    assert list(lock_file.read_lock(path)) == ["a"]
