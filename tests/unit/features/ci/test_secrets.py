import subprocess

import pytest
import yaml

MATRIX = """
    indexes: {acme: 'https://${ACME_USER}:${ACME_TOKEN}@pypi.acme.example/simple'}
    environments:
      a: {data: {model: {huggingface: acme/model}}, host: {volumes: '../sets:/sets'}}
"""
NAMES = ["ACME_TOKEN", "ACME_USER", "HF_TOKEN"]


@pytest.fixture
def repository(stranger):
    subprocess.run(["git", "init", "-q"], cwd=stranger.folder, check=True)
    stranger.write(MATRIX)
    return stranger


def test_githubs_workflow_gives_the_secrets_to_envbuilds_steps_alone(repository):
    assert f"Set {', '.join(NAMES)} as secrets" in repository("ci", "init").stderr
    workflow = yaml.safe_load((repository.folder / ".github/workflows/envbuild.yml").read_text())
    assert workflow["env"]["ENVBUILD_TRUST"] == "1"
    for step in (step for job in workflow["jobs"].values() for step in job["steps"]):
        given = {name: value for name, value in step.get("env", {}).items() if "secrets." in value}
        for name in ("COSIGN_PRIVATE_KEY", "COSIGN_PASSWORD"):
            assert bool(given.pop(name, None)) == (step.get("name") == "Sign")
        names = NAMES if "envbuild " in step.get("run", "") else []
        assert given == {name: f"${{{{ secrets.{name} || vars.{name} }}}}" for name in names}


def test_gitlabs_user_is_told_the_variables(repository):
    assert f"Set {', '.join(NAMES)} as masked" in repository("ci", "init", "--provider", "gitlab").stderr
    pipeline = yaml.safe_load((repository.folder / ".gitlab-ci.yml").read_text())
    assert pipeline[".envbuild"]["variables"]["ENVBUILD_TRUST"] == "1"


def test_a_variable_that_the_workflow_sets_itself_is_refused(repository):
    repository.write(MATRIX.replace("ACME_USER", "PLATFORM"))
    assert "cannot pass on the variable PLATFORM" in repository("ci", "init", status=2).stderr
