"""Every accepted version of MindSpore locks, and one of each recipe builds and passes its checks.

With ENVBUILD_TEST_RECORD=1 the results go into docs/mindspore-versions.md. With ENVBUILD_TEST_VENDOR=1 the
recipes whose wheels only MindSpore's own server has are built too. ENVBUILD_TEST_QUICK=1 leaves out LeNet
and MPI, as emulation does.
"""

import json
import os
import shutil

import pytest

from envbuild.base import paths
from envbuild.base.platforms import host_platform
from envbuild.lock.file import read_lock
from tests.integration.conftest import shell
from tests.support.mindspore import BUILDS, components_of
from tools import mindspore_versions

pytestmark = pytest.mark.heavy

TARGETS = mindspore_versions.targets()
ARM = "linux/arm64"
# From the vendor's list of releases. PyPI's wheel of 1.0.0 is the same file under another name.
VENDOR_ROW = (
    "1.0.0,linux/amd64,3.7,1.0.0/MindSpore/cpu/ubuntu_x86/mindspore-1.0.0-cp37-cp37m-linux_x86_64.whl,"
    "a0a3c81b500d442d0324d82ed49808a32fb62c9e776fe614a863345965180f7c"
)


def record(step, outcomes):
    if os.environ.get("ENVBUILD_TEST_RECORD"):
        mindspore_versions.record(step, outcomes)


def write_matrix(project, environments):
    """`environments` maps each name to a platform and components."""
    entries = {name: {"platforms": one, "components": parts} for name, (one, parts) in environments.items()}
    project.matrix(f"environments: {json.dumps(entries, indent=1)}")


def try_lock(project):
    """Return the entries that could be locked, by name, and envbuild's messages."""
    with project.start("lock") as process:
        said = process.communicate()[1]
    lock = read_lock(project.folder / "envbuild.lock")
    return {key.partition("@")[0]: entry for key, entry in lock.items()}, said


def lockable(project, targets, platform):
    """Return the components to lock each target with. A conda mirror may lack old packages for Arm."""
    wanted = {target: components_of(target) for target in targets}
    if platform == ARM:
        write_matrix(project, {"old": (ARM, {"python": "3.7.5", "gmp": "6.1.2"})})
        if "old" not in try_lock(project)[0]:
            for target in targets:
                newer = [one for one in mindspore_versions.pythons(TARGETS[target]) if one in ("3.9", "3.11")]
                if not newer:
                    del wanted[target]
                else:
                    wanted[target] |= {"python": newer[-1]} | ({"gmp": "6"} if target.version < "2" else {})
    return wanted


@pytest.mark.parametrize(
    ("component", "platform"), sorted({(one.component, one.platform) for one in TARGETS})
)
def test_every_version_locks(project, component, platform):
    targets = [one for one in TARGETS if (one.component, one.platform) == (component, platform)]
    wanted = lockable(project, targets, platform)
    names = {target: f"v{target.version}-{target.cuda or 'cpu'}" for target in wanted}
    write_matrix(project, {names[target]: (platform, parts) for target, parts in wanted.items()})
    lock, said = try_lock(project)
    outcomes = dict.fromkeys(targets)
    for target, name in names.items():
        if name not in lock:
            continue
        python = lock[name].section("conda").installed()["python"].version.rpartition(".")[0]
        (row,) = (row for row in TARGETS[target] if python in row.needs["python"])
        (wheel,) = (file for file in lock[name].files() if file.filename.startswith("mindspore"))
        _, version, tag, *_ = wheel.filename.split("-")
        # A version such as 2.7.1 also stands for its post-releases.
        assert (version.partition(".post")[0], tag) == (
            target.version.partition(".post")[0],
            "cp" + python.replace(".", ""),
        )
        assert (wheel.path, wheel.sha256) == (row.url, row.sha256) if row.url else wheel.repository == "pypi"
        outcomes[target] = {"python": python, "wheel": wheel.filename}
    record("locked", outcomes)
    assert [target.key for target in wanted if not outcomes[target]] == [], said


@pytest.mark.parametrize(
    ("target", "python"), BUILDS.items(), ids=[one.key.replace(" ", "-") for one in BUILDS]
)
def test_one_of_each_recipe_builds_and_passes(project, target, python, request):
    if all(row.url for row in TARGETS[target]) and not os.environ.get("ENVBUILD_TEST_VENDOR"):
        pytest.skip("its wheel is on MindSpore's own server: set ENVBUILD_TEST_VENDOR=1")
    if target.platform == ARM:
        request.getfixturevalue("emulator")
    write_matrix(project, {"a": (target.platform, components_of(target, python))})
    record("built", {target: None})
    wanted = ["versions", "libraries", "imports", "tensor-add"]
    wanted += ["gpu-plugin"] if target.cuda and target.version >= "2" else []
    wanted += ["gpu-kernels"] if target.cuda and target.version.startswith(("1.0.", "1.1.", "1.2.")) else []
    project("build", "a", "--no-test")
    is_quick = os.environ.get("ENVBUILD_TEST_QUICK") or target.platform != str(host_platform())
    checks = project.json("test", "a", *(f"--check={name}" for name in wanted if is_quick))["a"]["checks"]
    passed = [name for name, check in checks.items() if check["status"] == "passed"]
    assert {*passed} >= {*wanted} and (is_quick or "lenet" in passed)
    assert all("GPU" in check["reason"] for name, check in checks.items() if name not in passed)
    versions = checks["versions"]["metrics"]
    assert versions[target.component] == target.version and versions.get("cuda", "") == target.cuda
    record("built", {target: {"python": versions["python"], "checks": passed}})


def test_a_wheel_by_address_is_locked_unseen_and_then_installed(project, fetcher):
    """The route of the vendor's wheels, on the one CPU wheel that PyPI has too."""
    for name in ("components", "checks"):
        shutil.copytree(paths.MATRICES / name, project.folder / name)
    table = project.folder / "components/releases/mindspore.csv"
    table.write_text(table.read_text().replace("1.0.0,linux/amd64,3.7,,", VENDOR_ROW))
    shipped = read_lock(paths.default_matrix().with_suffix(".lock"))["cpu"]
    copy = shutil.copy(
        fetcher.path(shipped.section("pypi").installed()["mindspore"]), project.folder / "a.whl"
    )
    project.matrix("environments: {a: {components: {mindspore: 1.0.0}, pip: [mindspore]}}")
    project("lock")
    locked = read_lock(project.folder / "envbuild.lock")["a"]
    assert "mindspore" not in locked.section("pypi").installed()
    assert locked.input("mindspore", "wheel").path.endswith(VENDOR_ROW.split(",")[3])
    project("fetch", "--add", copy)
    checks = project.json("build", "a")["a"]["checks"]
    assert {check["status"] for check in checks.values()} == {"passed"} and "lenet" in checks
    assert shell(f"{project.name}:a", "pip check") == "No broken requirements found.\n"


def test_a_plugin_that_lacks_a_library_fails_both_of_its_checks(project):
    project.matrix("""
        environments:
          a:
            components: {mindspore-gpu: 2.0.0, cuda: 11.6}
            run: [rm /opt/conda/lib/libcudnn.so.8*]
    """)
    project("build", "a", "--no-test")
    checks = project.json("test", "a", "--check", "libraries", "--check", "gpu-plugin", status=1)["a"][
        "checks"
    ]
    needed_by = checks["libraries"]["metrics"]["needed_by"]["libcudnn.so.8"]
    assert needed_by.endswith("/libmindspore_gpu.so.11.6")
    assert checks["gpu-plugin"]["status"] == "failed" and "libcudnn.so.8" in checks["gpu-plugin"]["reason"]
