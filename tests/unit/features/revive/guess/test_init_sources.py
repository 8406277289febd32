"""`init` keeps a project's private sources, and gives a live project no date."""

import datetime
import os

import pytest

from tests.conftest import Cli
from tests.support.faults import posix
from tests.support.indexes import Channel, Index, commit, wheel


def init(stack, files):
    commit(stack.folder, files | {".python-version": "3.8"})
    Cli(stack.folder)("init")
    stack.matrix.write_text(stack.matrix.read_text().replace("  main:", "  a:").replace("base:", "#"))
    # Debian's packages are not on loopback.
    stack.matrix.write_text(stack.matrix.read_text().replace("- g++", "").replace("- make", ""))
    return stack.plan()["a"]


@pytest.mark.parametrize(("age", "is_dated"), [(0, False), (100, False), (200, True)])
def test_only_a_project_that_has_been_left_gets_a_date(stack, monkeypatch, age, is_dated):
    day = datetime.date.today() - datetime.timedelta(days=age)
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T00:00:00Z")
    environment = init(stack, {"requirements.txt": "six"})
    assert environment.as_of == environment.conda_as_of == (day if is_dated else None)
    assert ("as_of" in stack.matrix.read_text()) == is_dated


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": "pip install --extra-index-url {} toposort"},
        {"README.md": "pip install -r requirements.txt -i{}", "requirements.txt": "toposort"},
        {"Dockerfile": "FROM python:3.8\nENV PIP_INDEX_URL={}\nRUN pip install toposort"},
        {"install.sh": "pip config set global.index-url {}\npip install toposort"},
        {"install.sh": "PIP_EXTRA_INDEX_URL={} pip install toposort"},
        {"requirements.txt": "", "requirements-dev.txt": "--index-url {}\ntoposort"},
    ],
)
def test_a_package_comes_from_the_index_that_the_project_names(stack, server, files):
    stack.pypi.add(wheel("toposort", "99"), "2020-01-01")
    (own := Index(server, "/own")).add(wheel("toposort", "1"), "2020-01-01")
    init(stack, {name: text.format(own.url) for name, text in files.items()} | {"a.py": "import toposort"})
    assert stack.versions() == {"toposort": "1"}


@pytest.mark.parametrize("words", ["-c {} toposort", "{}::toposort"])
def test_a_package_comes_from_the_channel_that_the_project_names(stack, server, words):
    stack.pypi.add(wheel("toposort", "99"), "2020-01-01")
    stack.conda.add("toposort", "98")
    (own := Channel(server, "/own")).add("toposort", "1")
    init(stack, {"install.sh": f"conda install {words.format(own.url)}", "a.py": "import toposort"})
    assert stack.versions(section="conda")["toposort"] == "1" and stack.versions() == {}


def test_a_login_in_the_instructions_stays_out_of_the_matrix(stack):
    environment = init(stack, {"install.sh": "pip install -i https://ada:s3cr@example.org/simple inner"})
    assert [*environment.repositories.addresses.values()] == ["https://example.org/simple"]
    assert "s3cr" not in stack.matrix.read_text()


@pytest.mark.parametrize(
    "line",
    ["toposort @ file:///home/ada/toposort", "toposort==1+acme", "git+https://example.org/sorting.git"],
)
def test_what_only_the_author_has_is_not_replaced_by_its_namesake(stack, line):
    commit(stack.folder, {"requirements.txt": line, "a.py": "import toposort"})
    Cli(stack.folder)("init")
    assert "- toposort" not in stack.matrix.read_text()


@posix
def test_nothing_is_written_through_a_link_that_leads_nowhere(stack, tmp_path):
    os.symlink(tmp_path / "elsewhere", stack.matrix)
    assert "is there already" in Cli(stack.folder, ENVBUILD_TRUST=1)("init", status=2).stderr
    assert not (tmp_path / "elsewhere").exists()
