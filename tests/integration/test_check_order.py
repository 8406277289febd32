"""Checks that follow one another, on the base image alone."""

import os

import pytest

from tests.integration.conftest import project_in

MATRIX = """
    environments:
      steps:
        checks:
          - name: make
            run: |
              mkdir arm; echo model >model.ms; chmod 400 model.ms; ln model.ms twin.ms; ln -s /etc/passwd link
              printf '#!/bin/sh\\necho ran\\n' >arm/tool; chmod +x arm/tool
          - name: use
            after: make
            run: test "$(/envbuild/after/make/arm/tool) $(cat /envbuild/after/make/twin.ms)" = "ran model"
          - name: broken
            run: echo half >evidence; echo wrong answer; exit 1
          - name: hindered
            after: [make, broken]
            run: "true"
          - name: spread
            nodes: 2
            run: "true"
"""


@pytest.fixture(scope="module")
def steps(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("steps"), engine) as project:
        project.matrix(MATRIX)
        project("build", "steps", "--no-test")
        yield project


def test_a_named_check_brings_those_it_needs_and_gets_their_files(steps):
    checks = steps.json("test", "steps", "--check", "use")["steps"]["checks"]
    assert {name: check["status"] for name, check in checks.items()} == {"make": "passed", "use": "passed"}


def test_a_check_after_a_failure_is_skipped_and_what_was_made_is_kept(steps):
    checks = steps.json("test", "steps", "--check", "hindered", "--keep", "kept", status=1)["steps"]["checks"]
    assert checks["hindered"]["status"] == "skipped"
    assert checks["hindered"]["reason"] == "it needs broken, which failed"
    kept = steps.folder / "kept" / "steps"
    files = {path.relative_to(kept).as_posix() for path in kept.rglob("*") if not path.is_dir()}
    assert files == {"make/model.ms", "make/twin.ms", "make/arm/tool", "broken/evidence"}
    assert (kept / "make/model.ms").read_text() == (kept / "make/twin.ms").read_text() == "model\n"
    assert os.access(kept / "make/arm/tool", os.X_OK)


def test_nodes_in_an_image_without_sshd_name_the_component(steps, engine):
    if engine.single_user:
        pytest.skip("this engine cannot make a cluster")
    checks = steps.json("test", "steps", "--check", "spread", status=1)["steps"]["checks"]
    assert "add the component 'sshd'" in checks["spread"]["reason"]
