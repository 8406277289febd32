import json
import shutil
import subprocess
import sys

import pytest
import yaml

from envbuild.base import paths
from envbuild.features.ci.workflow import Workflow, workflow_text
from tests.support.repository import commit, git

MATRIX = """
    environments:
      plain: {env: {MODE: a}, files: notes.txt, run: echo one}
      card:
        checks: [{name: card, run: bash card.sh, files: ../checks/card.sh, gpus: 2}]
      closed: {components: {licensed: 1}}
"""
LICENSED = "{title: Licensed, summary: Not ours., redistributable: false, script: licensed.sh}"
PLATFORMS = """
    environments:
      both: {platforms: [linux/arm64, linux/amd64], checks: [{name: card, run: "true", gpus: 1}]}
      arm: {platforms: [linux/arm64]}
"""
FILE = "images/envbuild.yaml"

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="--since compares git revisions")


@pytest.fixture
def user(cli):
    cli.write(MATRIX, FILE)
    cli.write("true", "checks/card.sh")
    cli.write("old", "images/notes.txt")
    cli.write(LICENSED, "images/components/licensed.yaml")
    cli.write("true", "images/components/licensed.sh")
    return cli


def changed(user, revision="HEAD", matrix=FILE):
    jobs = json.loads(user("ci", "matrix", "-m", matrix, "--since", revision).stdout)
    return [job["name"] for job in jobs["include"]]


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")


def test_entries_say_what_runner_they_need_and_whether_to_publish(user):
    (line,) = user("ci", "matrix", "-m", FILE).stdout.splitlines()
    assert [(j["environment"], j["gpu"], j["gpus"], j["publish"]) for j in json.loads(line)["include"]] == [
        ("plain", False, 0, True),
        ("card", True, 2, True),
        ("closed", False, 0, False),
    ]


def test_each_platform_has_a_job_on_its_own_kind_of_runner(cli):
    cli.write(PLATFORMS)
    fields = ("name", "environment", "platform", "runner", "gpu_runner_variable")
    assert [tuple(map(job.get, fields)) for job in json.loads(cli("ci", "matrix").stdout)["include"]] == [
        ("both", "both", "linux/amd64", "ubuntu-24.04", "ENVBUILD_GPU_RUNNER"),
        ("both (arm64)", "both", "linux/arm64", "ubuntu-24.04-arm", "ENVBUILD_GPU_RUNNER_ARM64"),
        ("arm (arm64)", "arm", "linux/arm64", "ubuntu-24.04-arm", "ENVBUILD_GPU_RUNNER_ARM64"),
    ]

    templates = yaml.safe_load(workflow_text("gitlab", Workflow("demo", "file", "matrix", ".", "main")))

    def tags(job):
        return job.get("tags") or ("extends" in job and tags(templates[job["extends"]])) or []

    jobs = json.loads(cli("ci", "matrix", "--provider", "gitlab").stdout)
    assert {name: (job["variables"]["PLATFORM"], tags(job)) for name, job in jobs.items()} == {
        "image both": ("linux/amd64", []),
        "image both (arm64)": ("linux/arm64", ["saas-linux-small-arm64"]),
        "image arm (arm64)": ("linux/arm64", ["saas-linux-small-arm64"]),
    }


@needs_git
def test_since_keeps_only_the_platform_that_was_added(user):
    commit(user.folder)
    edit(user.folder / FILE, "plain: {", "plain: {platforms: [linux/amd64, linux/arm64], ")
    assert changed(user) == ["plain (arm64)"]
    commit(user.folder)
    edit(user.folder / FILE, "MODE: a", "MODE: b")
    assert changed(user) == ["plain", "plain (arm64)"]


@needs_git
@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (FILE, "environments:", "# A comment.\nenvironments:", []),
        (FILE, "MODE: a", "MODE: b", ["plain"]),
        (FILE, "echo one", "echo two", ["plain"]),
        ("images/notes.txt", "old", "new", ["plain"]),
        (FILE, "  plain:", "  renamed:", ["renamed"]),
        (FILE, "gpus: 2", "gpus: 1", ["card"]),
        ("checks/card.sh", "true", "false", ["card"]),
        ("images/components/licensed.sh", "true", "false", ["closed"]),
    ],
)
def test_since_keeps_only_what_a_change_touches(user, file, old, new, expected):
    commit(user.folder)
    edit(user.folder / file, old, new)
    status = git(user.folder, "status", "--porcelain")
    assert changed(user) == expected
    assert git(user.folder, "status", "--porcelain") == status


@needs_git
def test_since_on_the_shipped_matrix_with_its_lock(cli):
    shutil.copytree(paths.MATRICES, cli.folder / "matrices")
    matrix = "matrices/mindspore.yaml"
    commit(cli.folder)
    edit(cli.folder / matrix, "  cpu-ucx:\n", "  cpu-ucx:\n    env: {MODE: b}\n")
    commit(cli.folder)
    assert changed(cli, "HEAD~1", matrix) == ["cpu-ucx"]

    lock = cli.folder / "matrices/mindspore.lock"
    document = json.loads(lock.read_bytes())
    (key,) = (key for key in document["files"] if key.startswith("cudatoolkit-10.1"))
    edit(lock, document["files"][key]["sha256"], "0" * 64)
    assert changed(cli, "HEAD", matrix) == ["gpu-cuda101"]


@needs_git
def test_since_keeps_everything_when_there_is_nothing_to_compare_with(user):
    assert "not in a git repository" in user("ci", "matrix", "-m", FILE, "--since", "HEAD", status=2).stderr
    user.write("environments: [", FILE)
    commit(user.folder)
    user.write(MATRIX, FILE)
    assert changed(user) == changed(user, "0" * 40) == ["plain", "card", "closed"]
    assert "--unshallow" in user("ci", "matrix", "-m", FILE, "--since", "--all", status=2).stderr


@pytest.mark.parametrize(
    ("provider", "file", "schema"),
    [
        ("github", ".github/workflows/envbuild.yml", "github-workflows"),
        ("gitlab", ".gitlab-ci.yml", "gitlab-ci"),
    ],
)
def test_init_writes_a_valid_file_and_never_replaces_an_edited_one(user, provider, file, schema):
    init = ("ci", "init", "-m", FILE, "--provider", provider)
    assert "envbuild lock" in user(*init).stderr
    files = [user.folder / file]
    if provider == "gitlab":
        files.append(user.write(user("ci", "matrix", *init[2:]).stdout, "jobs.yml"))
    subprocess.run([sys.executable, "-m", "check_jsonschema", "--builtin-schema", schema, *files], check=True)
    user.write("# Mine.", file)
    assert "--force" in user(*init, status=2).stderr
    assert files[0].read_text() == "# Mine."
    user(*init, "--force")
    assert FILE in files[0].read_text(encoding="utf-8")


@needs_git
def test_since_keeps_every_job_if_the_repository_has_envbuild_and_a_checks_program_changed(user):
    for folder in (paths.PACKAGE, paths.MATRICES, paths.DOCKERFILES):
        shutil.copytree(folder, user.folder / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
    commit(user.folder)
    assert changed(user) == []
    edit(user.folder / "dockerfiles/scripts/import-modules.py", "import json", "import json  # edited")
    assert changed(user) == ["plain", "card", "closed"]
