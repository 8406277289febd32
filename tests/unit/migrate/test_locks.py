"""A lock that another release wrote is up to date as it is, whatever envbuild's own data has gained since."""

import datetime
import json
import lzma
import shutil

import pytest

from envbuild.base import paths
from envbuild.features.bisect.locks import DatedLocks
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.runner import DraftRunner
from envbuild.lock.file import read_lock
from envbuild.matrix.editing import MatrixText
from envbuild.matrix.load import load_matrix
from envbuild.migrate import locks
from envbuild.plan.planner import make_plan
from envbuild.sources.model import Group
from envbuild.workspace import open_file, open_workspace
from tests.conftest import Cli
from tests.support import release, release_0_2
from tests.support.indexes import wheel

MATRIX = "environments: {a: {components: {acme: 1}%s}}"
ACME = "title: Acme\nsummary: For a test.\npackage: conda acme\n"


def pinned(lock):
    return {(key, file) for key, locked in lock.items() for file in locked.files()}


def assert_opens_whole(matrix):
    """Return its lock, after checking that it needs no change and no network, and has lost no file."""
    path = matrix.with_suffix(".lock")
    before = path.read_bytes()
    with open_workspace(matrix, locked=True, offline=True) as workspace:
        environments = [one for one in workspace.plan.by_key.values() if one.key in workspace.lock]
        assert environments and not workspace.ensure_locked(environments)
        for one in environments:
            workspace.recipe(one)
        assert workspace.plan == make_plan(load_matrix(matrix))
        assert pinned(workspace.lock) >= pinned(read_lock(path)) and path.read_bytes() == before
        return workspace.lock


def as_written_by(stack, version):
    document = json.loads(stack.lock_text())
    for entry in document["environments"].values():
        entry |= {"made_by": version, "recipe": "another"}
        entry.pop("own_components", None)
    stack.write("envbuild.lock", json.dumps(document))


@pytest.mark.parametrize("old", [release, release_0_2])
def test_the_project_of_each_release(cli, old):
    old.copy_project(cli.folder)
    lock = assert_opens_whole(cli.folder / "envbuild.yaml")
    assert Group.tool("micromamba") in lock["app"].inputs


def test_the_first_releases_lock_of_the_shipped_environments(cli):
    data = lzma.decompress((release.DATA / "mindspore.lock.xz").read_bytes())
    (cli.folder / "envbuild.lock").write_bytes(data)
    lock = assert_opens_whole(cli.write("name: mindspore\nextends: mindspore\n"))
    gained = pinned(lock) - pinned(read_lock(cli.folder / "envbuild.lock"))
    assert [(key, file.name) for key, file in gained] == [("gpu-cuda101", "nvidia-cuda-runtime-cu11")]


def test_the_first_releases_lock_of_other_versions_of_the_shipped_components(cli):
    """This fails if one of them gains an input that no shipped lock has. Use it in a shipped environment."""
    data = lzma.decompress((release.DATA / "components.lock.xz").read_bytes())
    (cli.folder / "envbuild.lock").write_bytes(data)
    assert_opens_whole(cli.write((release.DATA / "components.yaml").read_text()))


def test_an_image_from_before_a_gained_component_is_compared_without_it(cli):
    data = lzma.decompress((release.DATA / "mindspore.lock.xz").read_bytes())
    (cli.folder / "envbuild.lock").write_bytes(data)
    with open_workspace(cli.write("name: mindspore\nextends: mindspore\n")) as workspace:
        today = workspace.plan.environments["gpu-cuda101"]
        earlier = locks.without_gained_layers(today, workspace.lock[today.key])
    assert today.components.keys() - earlier.components.keys() == {"nvcc-shim"}
    path = today.variables["PATH"].removesuffix(":/opt/nvcc-shim/bin")
    assert earlier.variables == {**today.variables, "PATH": path} != today.variables


def test_locking_one_environment_leaves_the_migrated_entries_as_they_were(cli):
    release_0_2.copy_project(cli.folder)
    matrix, path = cli.folder / "envbuild.yaml", cli.folder / "envbuild.lock"
    before = json.loads(path.read_bytes())["environments"]
    matrix.write_text(matrix.read_text().replace("environments:\n", "environments:\n  bare:\n"))
    cli("lock")
    after = json.loads(path.read_bytes())["environments"]
    assert after.keys() > before.keys() and {key: after[key] for key in before} == before


@pytest.fixture
def shipped(stack, tmp_path, monkeypatch):
    """Stands for envbuild's own folder of matrices, with a component that the user has locked."""
    folder = shutil.copytree(paths.MATRICES, tmp_path / "shipped", ignore=shutil.ignore_patterns("*.lock"))
    monkeypatch.setattr(paths, "MATRICES", folder)
    for name in ("acme", "gained", "jq"):
        stack.conda.add(name, "1")
    stack.conda.add("acme", "2")
    (folder / "components/acme.yaml").write_text(ACME)
    stack.lock(MATRIX % "")
    yield folder
    locks._shipped_files.cache_clear()


def upgrade_envbuild(stack, shipped, version, gains):
    """Change the shipped component, and lock it in a shipped matrix as a release would."""
    as_written_by(stack, version)
    old = stack.lock_text()
    (shipped / "components/acme.yaml").write_text(ACME + gains)
    with open_workspace(stack.matrix) as workspace:
        workspace.update_lock((), None)
    shutil.copy(stack.matrix.with_suffix(".lock"), shipped / "acme.lock")
    locks._shipped_files.cache_clear()
    stack.write("envbuild.lock", old.encode())


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0", "0.2.9"])
@pytest.mark.parametrize(
    ("gains", "group"),
    [
        ("inputs: {more: {conda: gained}}", Group.input("acme", "more")),
        ("checks: [{name: new, run: 'true', inputs: {more: {conda: gained}}}]", Group.check("new", "more")),
        ("requires: {helper: '*'}", Group.input("helper", "more")),
        ("conda: [gained]", Group.installed("acme")),
    ],
)
def test_a_component_that_gains_a_file_needs_no_code(stack, shipped, version, gains, group):
    (shipped / "components/helper.yaml").write_text("{title: H, summary: H, inputs: {more: {conda: gained}}}")
    upgrade_envbuild(stack, shipped, version, gains)
    entry = assert_opens_whole(stack.matrix)["a"]
    # A single file comes from the shipped lock. A package would have to be resolved.
    assert [one for one, file in entry.entries() if file.name == "gained"] == ([group] if group.name else [])
    before = stack.lock_text()
    assert stack.lock() and stack.lock_text() == before
    with open_workspace(stack.matrix) as workspace:
        assert workspace.update_lock(())
    written = read_lock(stack.matrix.with_suffix(".lock"))["a"]
    assert [one for one, file in written.entries() if file.name == "gained"] == [group]


@pytest.mark.parametrize(
    "matrix",
    [
        MATRIX % ", conda: [jq]",
        MATRIX.replace("acme: 1", "acme: 2") % "",
        MATRIX.replace("acme: 1", "acme: 1, helper: true") % "",
        MATRIX % ", checks: [{name: own, run: 'true', inputs: {more: {conda: gained}}}]",
    ],
)
def test_a_change_of_the_users_still_outdates_the_entry(stack, shipped, matrix):
    (shipped / "components/helper.yaml").write_text("{title: H, summary: H, inputs: {more: {conda: gained}}}")
    upgrade_envbuild(stack, shipped, "0.2.0", "conda: [gained]\ninputs: {more: {conda: gained}}")
    stack.write("envbuild.yaml", matrix)
    with open_workspace(stack.matrix) as workspace:
        assert workspace.why_stale(workspace.plan.environments["a"])
    assert "gained" in stack.versions(section="conda")


def test_a_component_of_the_users_that_gains_a_package_outdates_the_entry(stack):
    for name in ("acme", "gained"):
        stack.conda.add(name, "1")
    stack.write("components/acme.yaml", ACME)
    stack.lock(MATRIX % "")
    as_written_by(stack, "0.2.0")
    stack.write("components/acme.yaml", ACME + "conda: [gained]")
    assert "gained is new" in Cli(stack.folder)("lock", "--check", status=1).stderr


def test_a_changed_script_is_noticed_once_the_entry_has_been_locked_again(stack):
    user = Cli(stack.folder)
    for name in ("acme", "jq"):
        stack.conda.add(name, "1")
    stack.write("components/acme.yaml", ACME + "script: acme.sh")
    stack.write("components/acme.sh", "touch /one")
    stack.lock(MATRIX % "")
    as_written_by(stack, "0.2.0")
    stack.lock(MATRIX % ", conda: [jq]")
    stack.write("components/acme.sh", "touch /two")
    assert "one of its components has changed" in user("lock", "--check", status=1).stderr


def test_a_bisection_resolves_a_migrated_entry_for_each_day(stack):
    stack.pypi.add(wheel("lib", "1"), "2021-01-01")
    stack.pypi.add(wheel("lib", "2"), "2021-06-01")
    assert stack.versions("as_of: 2021-02-01\nenvironments: {a: {pip: [lib]}}") == {"lib": "1"}
    document = json.loads(stack.lock_text())
    # With the lock's own date, only an entry that has lost its section is resolved again.
    document["environments"]["a"]["pypi"]["given"]["as_of"] = "2021-07-01"
    del document["environments"]["a"]["checksums"]
    stack.write("envbuild.lock", json.dumps(document))
    as_written_by(stack, "0.2.0")
    with open_workspace(stack.matrix) as workspace:
        locked = DatedLocks(workspace, workspace.plan.environments["a"]).lock(datetime.date(2021, 7, 1))
    assert locked.section("pypi").installed()["lib"].version == "2"


def test_a_new_lock_has_no_micromamba(stack):
    stack.conda.add("jq", "1")
    assert "micromamba" not in {file.name for file in stack.lock("environments: {a: {conda: [jq]}}").files()}


@pytest.mark.parametrize(
    ("asked", "version"), [("2.2.14", "2.2.14"), ("2.2", "2.2.13"), ("2.0.0rc1", "2.0.0rc1")]
)
def test_a_wheel_that_was_locked_from_an_index_stays_until_the_environment_is_edited(stack, asked, version):
    """The table of releases has the vendor's wheels for 2.2, and leaves the pre-release out."""
    stack.pypi.add(wheel("mindspore", version), "2021-01-01")
    # A component of the user's own stands for the shipped one of 0.1.0, which had no table and no libnuma1.
    today = (paths.MATRICES / "components/mindspore.yaml").read_text().replace("../", f"{paths.MATRICES}/")
    own = stack.write(
        "components/mindspore.yaml", today.partition("releases:")[0] + "requires: {python: '*'}"
    )
    matrix = "environments: {a: {components: {mindspore: %s, python: 3.8}, pip: [%s]}}"
    assert stack.versions(matrix % (asked, "")) == {"mindspore": version}
    own.unlink()
    as_written_by(stack, "0.1.0")
    before = stack.lock_text()
    assert_opens_whole(stack.matrix)
    with open_workspace(stack.matrix) as workspace:
        assert not workspace.update_lock(())
        environment = workspace.plan.environments["a"]
        assert workspace.lock["a"].version_of(environment.layers[2]) == version
        assert f"mindspore-{version}-" in repr(workspace.recipe(environment).stages)
    assert stack.lock_text() == before
    for edit in (matrix % (asked, "six"), matrix % ("2.2.12", "")):
        stack.write("envbuild.yaml", edit)
        with open_workspace(stack.matrix) as workspace:
            assert workspace.why_stale(workspace.plan.environments["a"])


def revive(stack, text):
    """Lock and save a draft of the environment `a`, as `revive` does."""
    with open_file(stack.matrix, offline=False) as workspace:
        runner, draft = DraftRunner(workspace), Draft(MatrixText(stack.matrix, text.encode()), "a")
        assert not runner.try_lock(draft).error
        runner.save(draft)


def test_reviving_leaves_an_entry_that_needs_no_repair_as_it_was(stack, shipped):
    upgrade_envbuild(stack, shipped, "0.2.0", "conda: [gained]")
    before = stack.lock_text()
    revive(stack, MATRIX % "")
    assert stack.lock_text() == before


def test_reviving_locks_again_a_migrated_entry_that_its_edit_outdates(stack, shipped):
    matrix = "environments: {a: {components: {acme: 1}%s}, b: {extends: a}}"
    stack.write("envbuild.yaml", matrix % "")
    with open_workspace(stack.matrix) as workspace:
        workspace.update_lock(())
    upgrade_envbuild(stack, shipped, "0.2.0", "conda: [gained]")
    revive(stack, matrix % ", conda: [jq]")
    assert "jq" in read_lock(stack.matrix.with_suffix(".lock"))["b"].section("conda").installed()
