"""The commands of each section of the README, run in order by a shell in a new folder.

tests/unit/test_docs.py holds the Chinese page to the same commands.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.conftest import project_in
from tests.support import registry as registries
from tests.support.pages import ROOT, sections_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")

BLOCKS = {one.title: one.code_blocks() for one in sections_of(ROOT / "README.md") if one.code_blocks()}
SET_UP = "envbuild"
SHIPPED = "Build or pull a shipped image"
REVIVE = "Revive a repository"
CI = "Test a matrix in CI"
CLUSTER = "From a laptop to a cluster"
# Files that the README takes its reader to have.
GIVEN = {
    "train.py": "import pathlib; pathlib.Path('model.ckpt').write_text('trained')",
    "train.log": "ImportError: libcudnn.so.7: cannot open shared object file",
}


def follow(title, project, *, registry=""):
    """Write the section's matrix and run its commands. Return the folder that they ran in."""
    # `revive` names the images after the folder, and the fixture removes those of its own name.
    folder = project.folder / project.name
    folder.mkdir()
    for name, text in GIVEN.items():
        (folder / name).write_text(text)
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, os.environ["PATH"])))
    for language, lines in BLOCKS[title]:
        if language == "yaml":
            matrix = re.sub(r"(?m)^name:.*", f"name: {project.name}", "\n".join(lines) + "\n")
            (folder / "envbuild.yaml").write_text(matrix, encoding="utf-8")
            continue
        for line in lines:
            assert line.startswith("envbuild "), f"nothing tests `{line}`"
            assert "envbuild clean" not in line, "it would empty the store of whoever runs the tests"
            command = line.replace("registry.example.com/team", f"{registry}/{project.name}")
            assert "example.com" not in command, "only the test's own registry may be asked"
            run(command, cwd=folder, env=project.variables | {"PATH": path})
    return folder


def run(command, **options):
    done = subprocess.run(command, shell=True, input="", capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"


@pytest.fixture
def registry(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("registry"), engine) as made:
        made.matrix(registries.MATRIX)
        made("build", "--no-test", "--no-pull")
        with registries.running(f"{made.name}:registry") as running:
            yield running


def test_every_section_with_commands_has_a_test():
    assert list(BLOCKS) == [SET_UP, SHIPPED, REVIVE, CI, CLUSTER]


def test_make_has_the_targets():
    ((_, lines),) = BLOCKS[SET_UP]
    assert lines == ["make run", "make test", "pipx install ."]
    # `make test` is what runs this, so make only shows that it knows how.
    run("make run test --dry-run", cwd=ROOT)


@pytest.mark.heavy
@pytest.mark.guard
def test_a_shipped_image_is_built_run_pushed_and_pulled(project, registry, engine):
    folder = follow(SHIPPED, project, registry=registry.address)
    assert (folder / "model.ckpt").exists()
    engine.untag(f"{registry.address}/{project.name}/mindspore:cpu")
    assert "cpu" in registry.tags(f"{project.name}/mindspore")


@pytest.mark.heavy
@pytest.mark.guard
def test_a_repository_is_revived(project):
    folder = follow(REVIVE, project)
    assert {path.name for path in folder.iterdir()} == {
        *GIVEN,
        "envbuild.yaml",
        "envbuild.lock",
        "model.ckpt",
    }


@pytest.mark.heavy
@pytest.mark.guard
def test_a_matrix_gets_a_report_and_a_workflow(project):
    folder = follow(CI, project)
    report = (folder / "report.html").read_text(encoding="utf-8")
    assert "py39" in report and "py310" in report
    assert (folder / ".github/workflows/envbuild.yml").exists()


@pytest.mark.heavy
@pytest.mark.guard
def test_an_environment_with_a_model_becomes_a_job(project):
    folder = follow(CLUSTER, project)
    assert (folder / "model.ckpt").exists()
    assert list((folder / "job").glob("*.sif"))
