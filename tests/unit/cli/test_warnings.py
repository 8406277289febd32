"""Warnings are printed once, and are in the JSON of every command that has an object for an environment."""

import json

import pytest

from envbuild.base.diagnostics import collecting
from tests.support.indexes import wheel
from tests.support.repository import commit

PROJECT = '[project]\nname = "lib"\nversion = "1"\nrequires-python = ">=3.12"\ndependencies = []\n'


@pytest.fixture
def user(cli):
    cli.write("environments: {old: {components: {python: 3.9}, pip: [.]}}")
    (cli.folder / "pyproject.toml").write_text(PROJECT)
    return cli


@pytest.mark.parametrize("command", ["list", "show", "show --files"])
def test_a_warning_is_printed_and_is_in_the_json(user, command):
    done = user(*command.split(), "--json")
    printed = json.loads(done.stdout)
    warning = (printed[0] if command == "list" else printed)["warnings"][0]
    assert warning["code"] == "python-mismatch" and "Python >=3.12, not 3.9" in warning["message"]
    assert done.stderr.count(f"warning: {warning['message']}\n") == 1


def test_show_warns_of_a_stale_lock(user):
    assert "stale-lock" in [one["code"] for one in json.loads(user("show", "--json").stdout)["warnings"]]
    assert json.loads(user("show", "cpu", "-m", "mindspore", "--json").stdout)["warnings"] == []


def test_a_python_that_was_only_tried_for_a_conflict_gives_no_warning(stack):
    stack.pypi.add(wheel("frame", "1", tag="cp38-cp38-manylinux1_x86_64"), "2020-01-01")
    stack.write("lib/pyproject.toml", PROJECT.replace("3.12", "3.11"))
    with collecting() as heard:
        stack.refusal("environments: {a: {components: {python: 3.11}, pip: [./lib, frame]}}")
    assert "python-mismatch" not in [one.code for one in heard]


def test_init_does_not_warn_of_a_file_that_it_passes_over(cli):
    (cli.folder / "requirements.txt").write_text("six")
    (cli.folder / "docs").mkdir()
    (cli.folder / "docs/pixi.toml").write_text('[workspace]\nchannels = []\nplatforms = ["win-64"]')
    done = cli("init", "--offline")
    assert "Passed over: docs/pixi.toml" in done.stderr and "platforms lack" not in done.stderr


def test_ci_matrix_does_not_warn_of_the_earlier_revision(user):
    commit(user.folder)
    user.write("environments: {old: {components: {python: 3.12}, pip: [.]}}")
    assert "warning" not in user("ci", "matrix", "--since", "HEAD").stderr
