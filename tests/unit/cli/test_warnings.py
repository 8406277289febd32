"""Warnings are printed once, and are in the JSON of every command that has an object for an environment."""

import json

import pytest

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
