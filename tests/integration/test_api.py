"""The Python API, as its page shows it and as scripts for 0.1.0 used it."""

import re
import runpy
import subprocess
import sys

import envbuild
from envbuild import pipeline
from envbuild.base import paths
from envbuild.check.runner import CheckOptions
from envbuild.lock.file import read_lock
from envbuild.verification import verify_environment
from envbuild.workspace import open_workspace

MATRIX = """
    environments:
      train:
        env: {GREETING: hello}
        checks: [{name: greets, run: 'test $GREETING = hello'}, {name: fails, run: 'echo no luck; false'}]
"""


def statuses(outcome):
    return {check.name: check.verdict.status for check in outcome.checks}


def test_building_and_testing(project):
    project.matrix(MATRIX)
    with envbuild.open_matrix(project.folder / "envbuild.yaml") as matrix:
        (missing,) = matrix.test()
        assert isinstance(missing.error, envbuild.InputError) and not missing.ok
        (built,) = matrix.build(checks=None)
        assert built.ok and not built.checks
        (tested,) = matrix.test("train")
        assert statuses(tested) == {
            "versions": "passed",
            "libraries": "passed",
            "greets": "passed",
            "fails": "failed",
        }
        assert not tested.ok and tested.id == built.id and tested.checks[-1].verdict.reason == "no luck"


def test_the_examples_of_the_page(project, monkeypatch):
    project.matrix(
        "environments: {train: {components: {python: 3.7.5}, checks: [{name: quick, run: python -V}]}}"
    )
    monkeypatch.chdir(project.folder)
    page = (paths.MATRICES.parent / "docs/api.md").read_text(encoding="utf-8")
    script, fixture = re.findall(r"(?ms)^```python\n(.*?)^```", page)
    # The fixture comes first, so that it has to build the image.
    test = project.write(fixture, "test_example.py")
    done = subprocess.run([sys.executable, "-m", "pytest", test], capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
    assert statuses(runpy.run_path(str(project.write(script, "example.py")))["outcome"])["quick"] == "passed"


def test_a_script_for_the_first_release(project):
    project.matrix(MATRIX)
    with open_workspace(project.folder / "envbuild.yaml") as workspace:
        environments = workspace.plan.select(["train"])
        (built,) = pipeline.build(workspace, environments, CheckOptions(only=("greets",)))
        (tested,) = pipeline.test(workspace, environments, CheckOptions(only=("fails",)))
        assert (built.exit_status, tested.exit_status) == (0, 1)
        verified = verify_environment(workspace, environments[0], None, None)
        assert verified.exit_status == 0 and verified.as_json()["id"] == built.id
    apt = read_lock(workspace.lock_path)["train"].section("debian").installed()["apt"]
    assert (apt.kind, apt.repository) == ("deb", "debian")
