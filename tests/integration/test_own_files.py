"""The user's own files in an image: what is stored is what they have now, and old copies do not pile up."""

import json
import os
import shutil
import time

import pytest

from envbuild.base import paths
from envbuild.base.hashing import digest
from envbuild.image.lookup import inspect_image
from envbuild.store.layout import PROJECTS, log_path
from tests.integration.conftest import Project, shell
from tests.integration.test_building import component


def built(project):
    return project.json("build", "a", "--no-test")["a"]["id"]


def test_an_edit_during_a_build_does_not_stay_once_it_is_undone(project):
    component(project, "slow", f"echo started {project.name}; sleep 2")
    project.write("first", "src/a.txt")
    project.matrix("environments: {a: {components: {slow: 1}, files: [src]}}")
    log = log_path(paths.cache_folder(), f"{project.name}:a", "build-slow")
    with project.start("build", "a", "--no-test") as running:
        while not (log.exists() and "started" in log.read_text()):
            assert running.poll() is None, running.stderr.read()
            time.sleep(0.05)
        project.write("edits", "src/a.txt")
        running.communicate()
    # It built the first version, or it noticed the edit and said so.
    assert running.returncode in (0, 3)
    project.write("first", "src/a.txt")
    built(project)
    assert shell(f"{project.name}:a", "cat /opt/project/src/a.txt") == "first"


@pytest.mark.parametrize("builder", ["direct", "dockerfile"])
def test_a_copy_that_keeps_size_and_time_a_log_an_empty_folder_and_a_deletion_all_count(project, builder):
    for name in ("conf/app.ini", "conf/prod.ini", "app.log"):
        project.write(name[-7:], name)
    (project.folder / "conf/empty").mkdir()
    project.matrix("""
        environments:
          a:
            files: [conf, {app.log: /var/log/app/seed.log}]
            run: [cp -a conf/prod.ini conf/app.ini, rm -r /usr/bin/tac /usr/share/perl5 conf/prod.ini]
    """)
    project("build", "a", "--no-test", "--builder", builder)
    script = """
        cat /opt/project/conf/app.ini /var/log/app/seed.log; echo; ls /opt/project/conf
        test ! -e /usr/bin/tac && test ! -e /usr/share/perl5
    """
    assert shell(f"{project.name}:a", script).split() == ["rod.iniapp.log", "app.ini", "empty"]


def test_a_new_match_and_an_edit_that_keeps_size_and_time_are_seen(project):
    old = project.write("1", "exp/a/c.yaml")
    (project.folder / "exp/b").mkdir()
    project.matrix("environments: {a: {files: [exp/*/c.yaml]}}")
    first = built(project)
    done = project("build", "a", "--no-test")
    assert done.stderr == f"{project.name}:a is up to date\n"
    project.write("2", "exp/b/c.yaml")
    second = built(project)
    status = old.stat()
    old.write_text("3")
    os.utime(old, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert len({first, second, built(project)}) == 3
    assert shell(f"{project.name}:a", "cat /opt/project/exp/*/c.yaml") == "32"


def test_edits_beside_a_large_file_keep_one_copy_of_it_and_two_images(project, engine):
    (project.folder / "data").mkdir()
    (project.folder / "data/large").write_bytes(os.urandom(20_000_000))
    project.matrix("environments: {a: {files: [data]}}")
    trees = paths.cache_folder() / "trees"
    before, ids = set(trees.glob("*")), []
    for number in range(4):
        project.write(f"{number} {project.name}", "data/small")
        built(project)
        ids.append(engine.image(f"{project.name}:a"))
    new = [path for path in trees.glob("[0-9a-f]" * 64) if path not in before]
    assert len([path for path in new if 0 <= path.stat().st_size - 20_000_000 < 10_000]) == 1
    assert [bool(engine.image(image["Id"])) for image in ids] == [False, False, True, True]
    layers = [set(image["RootFS"]["Layers"]) for image in ids]
    assert len(layers[-1] - layers[0]) <= 2
    engine.untag(ids[2]["Id"])


def test_two_folders_with_one_name_each_use_their_own_image(project, tmp_path_factory):
    project.write("first", "who")
    project.matrix(
        "environments: {a: {files: [who], checks: [{name: who, run: cat /opt/project/who; echo; exit 77}]}}"
    )
    other = Project(tmp_path_factory.mktemp("other"))
    shutil.copytree(project.folder, other.folder, dirs_exist_ok=True)
    other.write("second", "who")
    users = {"first": project, "second": other}
    for user in users.values():
        built(user)
    for who, user in users.items():
        assert user.json("test", "a", "--check", "who")["a"]["checks"]["who"]["reason"] == who
    runs = [
        (who, user.start("run", "a", "--", "cat", "/opt/project/who")) for who, user in [*users.items()] * 2
    ]
    assert [run.communicate()[0] for _, run in runs] == [who for who, _ in runs]


@pytest.mark.heavy
def test_an_image_of_another_name_is_not_taken_for_the_projects(project, engine):
    """It may be a stranger's, since labels can claim any inputs."""
    entry = "environments: {a: {env: {WORD: %s}}}"
    project.matrix(entry % "new")
    project("build", "--no-test")
    # The same inputs, in an image that this store has no record of.
    engine.tag(f"{project.name}:a", f"{project.name}:stranger")
    project.matrix(entry % "old")
    project("build", "--no-test")
    (paths.cache_folder() / PROJECTS / digest(f"{project.name}:a")).unlink()
    project.matrix(entry % "new")
    (outcome,) = json.loads(project("test", "--check", "versions", "--json", status=1).stdout)
    assert outcome["id"] != inspect_image(engine, f"{project.name}:stranger").id


@pytest.mark.parametrize("builder", ["direct", pytest.param("dockerfile", marks=pytest.mark.heavy)])
def test_the_default_command_is_in_the_image_and_its_bundle_and_run_runs_it(project, engine, builder):
    script = 'cat note && echo "$WORD" <<< é'
    project.write("here ", "note")
    project.matrix(f"environments:\n  a:\n    env: {{WORD: there}}\n    command: {script}")
    project("build", "a", "--no-test", "--builder", builder)
    assert engine.image(f"{project.name}:a")["Config"]["Cmd"][-1] == script
    assert project("run").stdout == project("run", "a").stdout == "here there\n"
    assert project("run", "a", "echo", "other").stdout == "other\n"
    assert project("shell", "a", stdin="echo shell").stdout == "shell\n"
    project("bundle", "a", "-o", "a.tar")
    engine.untag(f"{project.name}:a")
    project("build", "--bundle", "a.tar", "--no-test", "--builder", builder)
    assert engine.image(f"{project.name}:a")["Config"]["Cmd"][-1] == script
