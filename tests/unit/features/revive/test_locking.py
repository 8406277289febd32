"""The repairs that need no engine, against loopback indexes."""

import json
import os
from pathlib import Path

import pytest

from envbuild.base.diagnostics import collecting
from envbuild.features.revive.attempt import python_of, python_packages
from envbuild.features.revive.draft import Draft
from envbuild.features.revive.loop import RepairLoop
from envbuild.features.revive.packages import Packages
from envbuild.features.revive.runner import DraftRunner
from envbuild.matrix.editing import MatrixText
from envbuild.project.code.codebase import read_codebase
from envbuild.workspace import open_file
from tests.conftest import Cli
from tests.support.indexes import Channel, Index, sdist, wheel


@pytest.fixture
def lock(stack):
    def repair(settings, code="", python="3.8", **files):
        for name, text in {"main.py": code, **files}.items():
            stack.write({"pip": "requirements.txt", "conda": "environment.yml"}.get(name, name), text)
        keys = [settings] * bool(settings) + ["requirements: requirements.txt"] * ("pip" in files)
        keys += ["conda_file: environment.yml"] * ("conda" in files) + [f"components: {{python: {python}}}"]
        text = f"as_of: {{pypi: 2021-01-01}}\nenvironments:\n  main: {{{', '.join(keys)}}}\n"
        with open_file(stack.matrix, offline=False) as workspace:
            runner = DraftRunner(workspace)
            loop = RepairLoop(
                runner,
                Packages(read_codebase(stack.folder), workspace.connections, runner.resolvers),
                1,
                python_is_stated=False,
            )
            return loop.lock(Draft(MatrixText(stack.matrix, text.encode())))

    return repair


def publish(stack, *releases, day="2020-01-01", **options):
    for release in releases:
        stack.pypi.add(wheel(*release.split(), **options), day)


def comments(locking):
    return " ".join(
        line.strip(" #") for line in locking.draft.text.splitlines() if line.strip().startswith("#")
    )


def test_of_two_pins_that_conflict_the_dependency_moves_the_least(stack, lock):
    publish(stack, "web 1 dep<2.9", "web 2", "dep 2.7", "dep 2.8", "dep 2.9")
    locking = lock("", pip="web==1\ndep==2.9")
    assert python_packages(locking.locked) == {"web": "1", "dep": "2.8"}
    assert "dep==2.9 and web==1 cannot be installed together" in comments(locking)
    assert (stack.folder / "requirements.txt").read_text() == "web==1\ndep==2.9"


def test_separate_conflicts_are_each_settled_at_the_nearest_version(stack, lock):
    publish(stack, "top 1 a>=1.1 b>=1.1", *(f"{name} 1.{minor}" for name in "ab" for minor in range(4)))
    assert python_packages(lock("", pip="top==1\na==1.0\nb==1.0").locked) == {
        "top": "1",
        "a": "1.1",
        "b": "1.1",
    }


def test_another_python_is_tried_before_a_range_is_broken(stack, lock):
    publish(stack, "frame 2.5", tag="cp38-cp38-manylinux1_x86_64")
    publish(stack, "frame 2.9 front>=2.9", tag="cp311-cp311-manylinux1_x86_64")
    publish(stack, "front 2.3", "front 2.9")
    locked = lock("", python="3.11", pip="frame>=2.4\nfront<2.4").locked
    assert (python_of(locked), python_packages(locked)) == ("3.8", {"frame": "2.5", "front": "2.3"})


def test_the_date_moves_for_a_pin_but_never_for_a_name_that_someone_took_later(stack, lock):
    publish(stack, "late 1", "toposort 1", day="2022-03-04")
    assert str(lock("", pip="late==1").environment.as_of) == "2022-03-04"
    locking = lock("pip: [toposort]", "import toposort")
    assert str(locking.environment.as_of) == "2021-01-01" and python_packages(locking.locked) == {}


def test_deleted_releases_are_named_as_such_and_do_not_move_the_date(stack, lock):
    publish(stack, "jaxlib 0.4.18", day="2023-10-06")
    refusal = stack.refusal("as_of: 2021-10-01\nenvironments: {a: {pip: [jaxlib]}}")
    assert "deleted its older files from PyPI" in refusal and "jax_releases.html" in refusal
    stack.conda.add("jaxlib", "0.1.70")
    locking = lock("", "import jaxlib", pip="jaxlib")
    assert locking.locked.section("conda").installed()["jaxlib"].version == "0.1.70"


def test_what_no_source_has_is_taken_from_the_other_or_left_out(stack, lock):
    publish(stack, "torch 1.4.0", "six 1")
    locking = lock("", "import torch", conda="dependencies: [pytorch=1.4.0, odd=1, pip: [six, gone]]")
    assert python_packages(locking.locked) == {"torch": "1.4.0", "six": "1"}
    assert set(locking.draft.values("skip")) == {"pytorch", "gone", "odd"}


def test_a_well_known_index_and_file_that_are_gone_give_way_to_pypi(stack, lock, server, monkeypatch):
    publish(stack, "torch 1.5.0", "tqdm 4")
    # The loopback server stands in for the network, and has none of these addresses.
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site = "http://download.pytorch.org/whl"
    pip = f"-f {site}/gone.html\ntorch==1.5.0+cu101\n{site}/tqdm-3-py3-none-any.whl"
    assert python_packages(lock("", "import tqdm", pip=pip).locked) == {"torch": "1.5.0", "tqdm": "4"}


def test_a_line_that_cannot_be_read_and_a_python_that_cannot_be_had(stack, lock):
    publish(stack, "six 1")
    locking = lock("", python="3.8.99", pip="six\nhg+https://example.org/x#egg=thing")
    assert (python_of(locking.locked), locking.draft.values("skip")) == ("3.8", ["thing"])


def test_an_extra_that_the_release_lacks_goes_and_the_package_stays(stack, lock):
    publish(stack, "gym 0.9")
    locking = lock("pip: ['gym[atari]==0.9']")
    assert python_packages(locking.locked) == {"gym": "0.9"} and locking.draft.values("pip") == ["gym==0.9"]


def test_a_known_break_is_avoided_or_else_left_as_a_warning(stack, lock):
    publish(stack, "keras 2.3.1 h5py", "h5py 2.10.0", "h5py 3.1.0", "other 1 h5py>=3")
    assert python_packages(lock("", pip="keras==2.3.1").locked)["h5py"] == "2.10.0"
    locking = lock("", pip="keras==2.3.1\nother")
    assert python_packages(locking.locked)["h5py"] == "3.1.0" and "Warning: For keras 2.3.1" in comments(
        locking
    )


def test_a_long_compilation_gives_way_to_the_nearest_wheel(stack, lock):
    publish(stack, "scipy 1.0", "scipy 1.1", tag="cp38-cp38-manylinux1_x86_64")
    stack.pypi.add(sdist("scipy", "1.2", "setup(name='scipy')"), "2020-01-01")
    assert python_packages(lock("", pip="scipy").locked) == {"scipy": "1.1"}


def test_the_other_packages_stay_where_they_were_when_the_date_moves(stack, lock):
    publish(stack, "free 1")
    publish(stack, "late 1", "free 2", day="2022-03-04")
    assert python_packages(lock("", pip="late\nfree").locked) == {"late": "1", "free": "1"}


def test_an_export_loses_its_builds_and_no_c_library_becomes_its_namesake_on_pypi(stack, lock):
    publish(stack, "tensorflow-gpu 2.12", "zstd 1.4", "six 1")
    stack.conda.add("gmp", "6.1")
    text = "channels: [conda-forge]\ndependencies: [gmp=6.1=h1, zstd=1.4=h2, tensorflow-gpu=2.12, pip: [six]]"
    locking = lock("", "import tensorflow", conda=text)
    assert python_packages(locking.locked) == {"tensorflow-gpu": "2.12", "six": "1"}
    assert locking.locked.section("conda").installed()["gmp"].version == "6.1"


@pytest.mark.parametrize(
    "lines",
    [
        "--index-url {private}/simple\ntqdm",
        "--extra-index-url {private}/simple\ntqdm",
        "-f {gone}/page.html\ntqdm",
        "-f {private_login}/page.html\ntqdm",
        "tqdm @ {private}/tqdm-3-py3-none-any.whl",
        "tqdm @ git+{gone}/tqdm.git",
        "tqdm @ {gone}/tqdm-3.tar.gz?token=${{NOT_SET}}",
        "toposort==1+acme",
        "other\nhg+{gone}/x#egg=toposort",
    ],
)
def test_what_may_be_private_is_never_taken_from_pypi(stack, lock, private, server, lines):
    publish(stack, "tqdm 4", "toposort 1", "other 1 toposort")
    pip = lines.format(private=private.url, private_login=private.with_login, gone=f"{server.url}/gone")
    locking = lock("", "import tqdm, toposort", pip=pip)
    assert not locking.locked or python_packages(locking.locked) == {}


def test_a_private_index_that_lacks_a_package_does_not_give_way_to_conda_forge(stack, lock, server):
    stack.conda.add("toposort", "1")
    locking = lock("", "import toposort", pip=f"--index-url {Index(server, '/own').url}\ntoposort")
    assert not locking.locked or "toposort" not in python_packages(locking.locked)


def test_a_channel_is_replaced_only_if_it_is_well_known(stack, lock, private):
    stack.conda.add("inner", "1")
    settings = json.loads((config := Path(os.environ["ENVBUILD_CONFIG"])).read_text())
    settings["mirrors"] |= dict.fromkeys(("acme", "bioconda"), private.url)
    config.write_text(json.dumps(settings))
    assert not lock("", conda="channels: [acme]\ndependencies: [inner]").locked
    locked = lock("", conda="channels: [bioconda]\ndependencies: [inner]").locked
    assert locked.section("conda").installed()["inner"].repository == "conda-forge"


def test_a_private_channels_package_is_not_taken_from_pypi(stack, lock, server):
    publish(stack, "toposort 2")
    (channel := Channel(server, "/own")).add("toposort", "1")
    locking = lock("", "import toposort", conda=f"channels: ['{channel.url}']\ndependencies: [toposort=2]")
    assert not locking.locked and "no package toposort=2" in str(locking.error)


def test_trials_write_nothing_and_keep_the_versions_of_the_users_lock(stack, lock):
    publish(stack, "free 1 below", "below 1")
    stack.write(
        "envbuild.yaml", "as_of: 2021-01-01\nenvironments: {main: {components: {python: 3.8}, pip: free}}"
    )
    Cli(stack.folder)("lock")
    publish(stack, "free 2 below", "below 2", day="2020-06-01")
    publish(stack, "late 1", day="2022-03-04")
    before = stack.matrix.read_bytes(), stack.lock_text()
    assert python_packages(lock("pip: [free, late]").locked) == {"free": "1", "below": "1", "late": "1"}
    assert (stack.matrix.read_bytes(), stack.lock_text()) == before


def test_a_wheel_that_came_later_moves_the_date_and_nothing_else(stack, lock):
    publish(stack, "free 1")
    stack.pypi.add(sdist("scipy", "1.2", "setup(name='scipy')"), "2020-01-01")
    publish(stack, "scipy 1.2", "scipy 1.3", "free 2", day="2021-05-05")
    locking = lock("", pip="scipy\nfree")
    assert python_packages(locking.locked) == {"scipy": "1.2", "free": "1"}
    assert locking.locked.section("pypi").installed()["scipy"].filename.endswith(".whl")


def test_only_the_warnings_of_the_chosen_draft_are_reported(stack):
    stack.write("pyproject.toml", "[project]\nname = 'p'\nversion = '1'\nrequires-python = '>=3.9'")
    text = b"environments: {main: {components: {python: 3.8}, pip: [-e .]}}"
    old = Draft(MatrixText(stack.matrix, text))
    new = old.python("3.11", "")
    with open_file(stack.matrix, offline=False) as workspace, collecting() as heard:
        runner = DraftRunner(workspace)
        runner.try_lock(old)
        runner.try_lock(new)
        runner.report_diagnostics(new)
        assert "python-mismatch" not in [one.code for one in heard]
        runner.report_diagnostics(old)
        assert "python-mismatch" in [one.code for one in heard]
