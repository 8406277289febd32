import shutil
import sysconfig
from xml.etree import ElementTree

import pytest

from envbuild import paths
from tests.support import tools
from tests.support.repository import commit
from tests.support.workflows import GitHub, GitLab

TWO = """
    environments:
      steady: {}
      # It holds the whole project, so anything that a job wrote there would make the image stale.
      changing: {env: {RELEASE: "%s"}, files: {.: /project}}
"""


def test_the_workflows_pass_actionlint(cli):
    cli.write(TWO % 1, "my 矩阵.yaml")
    cli("ci", "init", "-m", "my 矩阵.yaml")
    (written,) = cli.folder.glob(".github/workflows/*")
    files = [written, *paths.DOCKERFILES.parent.glob(".github/workflows/*")]
    assert len(files) > 1
    shellcheck = f"-shellcheck={sysconfig.get_path('scripts')}/shellcheck"
    assert tools.run("actionlint", shellcheck, *files) == ""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("provider", "file", "system"),
    [("github", ".github/workflows/envbuild.yml", GitHub), ("gitlab", ".gitlab-ci.yml", GitLab)],
)
def test_a_workflows_commands_publish_check_a_change_and_verify(
    user, private_registry, engine, tmp_path_factory, provider, file, system
):
    if provider == "github" and not shutil.which("docker"):
        pytest.skip("the workflow logs in with Docker's command line, which GitHub's runners have")
    user.matrix(TWO % 1)
    user("lock")
    user("ci", "init", "--provider", provider)
    first = commit(user.folder)
    ci = system(user.folder / file, user, private_registry, tmp_path_factory.mktemp("runner"))

    assert ci.run("publish") == ["steady", "changing"]
    published = private_registry.tags(f"team/project/{user.name}")
    assert len(published) == 4
    assert ci.run("check", base=first) == []
    # Each of these jobs builds twice from nothing.
    assert ci.run("verify", most=1) == ["steady"]

    user.matrix(TWO % 2)
    user("lock")
    commit(user.folder)
    assert ci.run("check", base=first) == ["changing"]
    assert private_registry.tags(f"team/project/{user.name}") == published
    (suite,) = ElementTree.parse(ci.results / "junit.xml").getroot()
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("changing", "2", "0")
    assert "changing" in ci.output and private_registry.login[1] not in ci.output
    if provider == "github":
        assert "| changing | versions | ✅ passed |" in ci.summary.read_text(encoding="utf-8")
