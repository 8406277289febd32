"""`add` and `remove` as processes. tests/unit/edit/ has the rules that they follow."""

import os
import signal
import threading

import pytest

from envbuild.base import paths
from tests.conftest import Cli
from tests.support.faults import disk_full_at, posix

MATRIX = "environments:\n  a:\n    conda: [zlib]\n"
INDEX = "/conda/linux-64/repodata.json"


@pytest.fixture
def project(stack):
    for name in ("zlib", "jq", "gmp"):
        stack.conda.add(name, "1")
    stack.write("envbuild.yaml", MATRIX)
    return Cli(stack.folder)


def files_of(cli):
    return {path.name: path.read_bytes() for path in cli.folder.iterdir()}


def test_both_commands_print_what_changed_in_the_matrix_that_they_are_given(project, stack):
    stack.lock()
    for suffix in (".yaml", ".lock"):
        stack.matrix.with_suffix(suffix).rename(stack.folder / f"other{suffix}")
    done = project("add", "a", "--conda", "jq", "--conda", "gmp", "-m", "other.yaml")
    assert done.stdout.splitlines() == [
        "Added jq to the conda packages of a",
        "Added gmp to the conda packages of a",
        "Environment  Package    Was  Is",
        "a            conda gmp  -    1",
        "a            conda jq   -    1",
    ]
    assert done.stderr.endswith("Wrote other.yaml and other.lock\n")
    assert "conda jq  1    -" in project("remove", "--conda", "jq", "-m", "other.yaml").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["add", "numpy<2"], "envbuild add [ENV] --pip 'numpy<2'"),
        (
            ["remove", "a", "--pip", "x", "https://ada:s3cret@example.org/y.zip"],
            "--pip https://example.org/y.zip",
        ),
        (["add", "cpu", "--pip", "x"], "`envbuild init`, write 'extends: mindspore'"),
        (["remove", "--pip", "x", "-m", paths.MATRICES / "pytorch.yaml"], "pytorch is part of envbuild"),
    ],
)
def test_a_wrong_command_line_has_a_way_out(cli, words, expected):
    assert expected in cli(*words, status=2).stderr
    assert not os.listdir(cli.folder)


def test_two_at_once_lose_nothing(project, stack):
    with project.start("add", "--conda", "jq") as first:
        project("add", "--conda", "gmp")
        assert first.wait() == 0
    project("lock", "--check")
    assert stack.versions(section="conda").keys() == {"zlib", "jq", "gmp"}


@posix
def test_an_interruption_changes_nothing(project, server):
    before, asked = files_of(project), threading.Event()
    server.tricks[INDEX] = [lambda _: (asked.set(), server.closed.wait())]
    with project.start("add", "--conda", "jq") as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert files_of(project) == before


@posix
def test_a_lock_that_cannot_be_written_leaves_the_matrix_as_it_was(project, stack):
    stack.lock()
    before = files_of(project)
    done = project("add", "--conda", "jq", status=3, preexec_fn=disk_full_at(len(stack.lock_text())))
    assert "Free some disk" in done.stderr
    assert files_of(project) == before
