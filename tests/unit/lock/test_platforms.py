"""One lock holds every platform."""

import json
import shutil
from functools import partial

import pytest

from envbuild.base import paths
from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64
from envbuild.engine import embedded
from envbuild.errors import HostError
from envbuild.lock import file as lock_file
from envbuild.lock.environment import Upgrade, why_stale
from envbuild.lock.programs import lock_program
from envbuild.sources.connections import open_user_connections
from envbuild.workspace import open_workspace
from tests.support.indexes import wheel

ARM = "a@linux/arm64"
MATRIX = "environments: {a: {components: {python: 3.11}, conda: [zlib], pip: [fast], platforms: [%s]}}"


def release(stack, version, *machines):
    for machine, subdir in (("x86_64", "linux-64"), ("aarch64", "linux-aarch64")):
        if machine in (machines or [machine]):
            stack.pypi.add(wheel("fast", version, tag=f"cp311-cp311-manylinux2014_{machine}"), "2020-01-01")
            stack.conda.add("zlib", version, build=f"h{version * 6}{len(subdir) % 10}_0", subdir=subdir)


def lock(stack, platforms, upgrade=None):
    """Lock as `build --platform linux/amd64` does, and return each entry's files of the two packages."""
    stack.write("envbuild.yaml", MATRIX % platforms)
    with open_workspace(stack.matrix) as workspace:
        workspace.ensure_locked(workspace.plan.select(["a"], LINUX_AMD64), upgrade)
    return {
        key: {file.name: file for file in one.files() if file.name in ("fast", "zlib")}
        for key, one in lock_file.read_lock(stack.matrix.with_suffix(".lock")).items()
    }


def versions(found):
    return {key: sorted({file.version for file in files.values()}) for key, files in found.items()}


def add_platform_later(stack):
    """Lock amd64 alone, and keep the entry that answers for Debian on arm64."""
    path = stack.matrix.with_suffix(".lock")
    seeds = lock_file.read_lock(path)
    lock(stack, "amd64")
    path.write_text(lock_file.dumps(seeds | lock_file.read_lock(path)), encoding="utf-8")
    shutil.rmtree(paths.cache_folder())


def test_each_platform_gets_its_own_files_and_none_of_anothers(arm_stack):
    release(arm_stack, "1")
    found = lock(arm_stack, "amd64, arm64")
    assert found[ARM]["fast"].filename.endswith("aarch64.whl")
    assert found[ARM]["zlib"].path.startswith("linux-aarch64/")
    entries = json.loads(arm_stack.lock_text())["environments"]
    assert "platform" not in json.dumps(entries["a"])
    assert not any(word in json.dumps(entries[ARM]) for word in ("amd64", "x86_64"))
    with open_workspace(arm_stack.matrix) as workspace:
        arm = workspace.plan.by_key[ARM]
        assert not why_stale(arm, workspace.lock[ARM])
        assert why_stale(arm, workspace.lock["a"]) == 'platform is now "linux/arm64"'


def test_a_platform_that_is_added_later_takes_the_locked_versions(arm_stack):
    release(arm_stack, "1")
    add_platform_later(arm_stack)
    before = json.loads(arm_stack.lock_text())["environments"]["a"]
    release(arm_stack, "2")
    assert versions(lock(arm_stack, "amd64, arm64")) == {"a": ["1"], ARM: ["1"]}
    assert json.loads(arm_stack.lock_text())["environments"]["a"] == before
    assert versions(lock(arm_stack, "amd64, arm64", Upgrade.of(False, ["fast", "zlib"]))) == {
        "a": ["2"],
        ARM: ["2"],
    }
    assert [*lock(arm_stack, "amd64")] == ["a"]


def test_a_version_that_a_platform_lacks_does_not_hold_the_other_back(arm_stack):
    release(arm_stack, "1")
    release(arm_stack, "2", "x86_64")
    assert versions(lock(arm_stack, "amd64, arm64")) == {"a": ["2"], ARM: ["1"]}


def test_a_platform_that_cannot_be_locked_stops_only_lock(arm_stack, capsys):
    release(arm_stack, "1", "x86_64")
    assert ARM not in lock(arm_stack, "amd64, arm64")
    assert f"warning: {ARM} could not be locked" in capsys.readouterr().err
    with open_workspace(arm_stack.matrix) as workspace:
        failures = workspace.lock_each(workspace.plan.every_platform(())).failures
    assert [*failures] == [ARM]
    assert "linux-aarch64" in str(failures[ARM])


def test_the_embedded_engine_is_locked_once_where_its_packages_exist(arm_stack, tmp_path):
    def files():
        with open_user_connections() as connections:
            return embedded.PODMAN.files(tmp_path, LINUX_ARM64, partial(lock_program, connections))

    with pytest.raises(HostError, match=r"no podman=5\.8 that can be installed on linux-aarch64"):
        files()
    arm_stack.conda.add("libsqlite", "3", subdir="linux-aarch64")
    arm_stack.conda.add("podman", "5.8.1", subdir="linux-aarch64")
    first = files()
    assert [file.path for file in first if file.name == "podman"] == ["linux-aarch64/podman-5.8.1-0.tar.bz2"]
    arm_stack.conda.add("podman", "5.8.2", subdir="linux-aarch64")
    assert files() == first


def test_an_explicit_list_is_refused_for_another_platform_unless_its_builds_are_given_up(stack):
    files = (f"https://conda.example/conda-forge/linux-64/{name}-1.2-h1_0.conda\n" for name in ("a", "b"))
    stack.write("list.txt", "@EXPLICIT\n" + "".join(files))
    matrix = "environments: {a: {platforms: [amd64, arm64], conda_file: list.txt%s}}"
    said = stack.refusal(matrix % "")
    assert said.count("this is a package for linux-64, and the image is for linux-aarch64") == 1
    assert stack.plan(matrix % ", conda_pins: versions")["a"].other_platforms
