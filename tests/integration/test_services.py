"""`user`, `expose`, `labels` and `healthcheck`, and checks of a service, on a real engine."""

import json
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from envbuild.base import paths
from tests.integration.conftest import shell
from tests.integration.test_engines import inner_docker, unprivileged_user
from tests.integration.test_old_podman import inner_podman
from tests.support import tools

pytestmark = pytest.mark.heavy
GUIDE = (paths.MATRICES.parent / "docs/guides/services.md").read_text(encoding="utf-8")
# Every image has Perl, so these need no packages.
LISTEN = (
    "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => shift, Listen => 5) or die;"
    " print STDERR qq(up\\n); while ($c = $s->accept)"
    " { exit 9 if <$c> =~ /crash/; print $c qq($<\\n); close $c }'"
)
ASK = "exec 3<>/dev/tcp/127.0.0.1/8000; echo {} >&3; cat <&3"
SMALL = {
    "command": f"{LISTEN} 0.0.0.0:8000",
    "user": 10001,
    "expose": [8000, "53/udp"],
    "labels": {"team": 'a "b" $C é', "empty": ""},
    "healthcheck": {"run": ASK.format("hi"), "interval": "1.5s", "timeout": "5s", "retries": 9},
    "checks": [{"name": "asks", "service": True, "run": ASK.format("hi")}],
}


def write(project, **environments):
    project.matrix(f"environments: {json.dumps(environments)}")


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], encoding="utf-8").strip()


@contextmanager
def healthy(image):
    """Gives a container that plain `docker run` has started, once Docker calls it healthy."""
    name = docker("run", "--detach", image)
    try:
        while (state := json.loads(docker("inspect", name))[0]["State"])["Health"]["Status"] != "healthy":
            assert state["Running"] and state["Health"]["Status"] == "starting", state
            time.sleep(0.2)
        yield name
    finally:
        docker("rm", "--force", name)


@pytest.fixture
def needs_docker(engine):
    if engine.kind != "docker" or not shutil.which("docker"):
        pytest.skip("it needs the docker command")


@pytest.mark.guard
def test_the_guides_service_turns_healthy_without_root(project, engine, needs_docker):
    (code,), (matrix,) = (re.findall(rf"(?s)```{kind}\n(.*?)```", GUIDE) for kind in ("python", "yaml"))
    project.write(code, "app/main.py").chmod(0o600)
    project.matrix(matrix.removeprefix("name: shop\n"))
    built = project.json("build", "--no-test")["serve"]
    assert project.json("test", "--check", "answers")["serve"]["checks"]["answers"]["status"] == "passed"
    with healthy(built["image"]) as name:
        assert "Uid:\t10001\t10001" in docker("exec", name, "cat", "/proc/1/status")
        script = "touch ~/a /tmp/a ./a; whoami; touch app/main.py || mv app b || echo refused"
        assert docker("exec", name, "sh", "-ec", script).split() == ["app", "refused"]
        (details,) = json.loads(docker("inspect", name))
        assert details["Config"]["ExposedPorts"] == {"8000/tcp": {}}
        assert details["Config"]["Labels"]["team"] == "vision"


def test_each_form_of_user_has_an_account_a_home_and_a_workdir(project, engine):
    if engine.single_user:
        pytest.skip("its containers have only root")
    expected = {
        "web": "uid=10001(web) gid=10001(web)",
        "2000000000:0": "uid=2000000000(app) gid=0(root)",
        "web:crew": "uid=10001(web) gid=10001(crew)",
        "1000:2000": "uid=1000(app) gid=2000(app)",
        "nobody": "uid=65534(nobody) gid=65534(nogroup)",
        "staff": "uid=10001(staff) gid=50(staff)",
    }
    entries = {
        f"e{index}": {
            "user": user,
            "workdir": "/srv/own",
            "run": f"install -d -o {user.split(':')[0]} /state",
        }
        for index, user in enumerate(expected)
    }
    write(project, **entries)
    built = project.json("build", "--all", "--no-test")
    for name, ids in zip(entries, expected.values(), strict=True):
        assert shell(built[name]["image"], "touch ~/a ./a /state/a; id").startswith(ids)


def test_a_workdir_is_writable_unless_the_system_or_a_step_has_made_it(project):
    project.write("", "app/note")
    entries = {
        "above": {"workdir": "/srv/own", "files": {"app/note": "/srv/own/"}},
        "inside": {"workdir": "/opt/project/app", "files": ["."]},
        "system": {"workdir": "/etc", "files": {"app/note": "/etc/note"}},
        "step": {"workdir": "/opt/project/copy", "files": ["."], "run": "cp -r app copy"},
    }
    write(project, **{name: {"user": "web", **entry} for name, entry in entries.items()})
    built = project.json("build", "--all", "--no-test")
    modes = [shell(built[name]["image"], "test -e note && stat -c %a .").strip() for name in entries]
    assert modes == ["1777", "1777", "755", "755"]


def test_a_service_that_fails_shows_its_output(project):
    check = {"name": "asks", "service": True, "run": ASK.format("crash") + "; sleep 1", "timeout": 4}
    entries = {
        "exits": {"command": "echo no database >&2; exit 3"},
        "sick": {"healthcheck": "echo still loading; exit 1"},
        "hangs": {"healthcheck": {"run": "sleep 60", "timeout": "500ms"}},
        "deaf": {"healthcheck": False, "expose": [8000, 8001]},
        "private": {"command": f"{LISTEN} 127.0.0.1:8000"},
        "crashes": {"healthcheck": False},
    }
    write(project, **{name: SMALL | {"checks": [check]} | own for name, own in entries.items()})
    project("build", "--all", "--no-test")
    done = project("test", "--all", "--check", "asks", "--json", status=1)
    reasons = {one["name"]: one["checks"][0]["reason"] for one in json.loads(done.stdout)}
    assert reasons == {
        "exits": "the service exited with status 3 before it was ready: no database",
        "sick": "the service was not ready after 4 s: its health check exited with status 1: still loading",
        "hangs": "the service was not ready after 4 s: its health check took over 0.5 s",
        "deaf": "the service was not ready after 4 s: nothing listens on port 8001",
        "private": "the service listens on port 8000 only at localhost, so nothing outside its container "
        "could connect. Make it listen on 0.0.0.0",
        "crashes": "the service exited with status 9 during the check: up",
    }
    assert done.stderr.count("| service: up") == 5 and "| service: no database" in done.stderr


def test_a_plain_docker_build_and_a_bundle_have_the_settings(
    project, engine, needs_docker, tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DOCKER_CONFIG", tools.docker_config_with_buildx(tmp_path_factory.mktemp("docker")))
    write(project, a=SMALL)
    built = project.json("build", "--no-test")["a"]
    direct, out = engine.image(built["image"])["Config"], tmp_path_factory.mktemp("out")
    project("bundle", "a", "-o", out / "a.bundle")
    project("render", "a", "--context", out / "context")
    docker("rmi", built["image"])
    again = project.json("build", "--bundle", out / "a.bundle")["a"]
    assert (again["id"], again["checks"]["asks"]["status"]) == (built["id"], "passed")

    tag = f"{project.name}:plain"
    project("build", "--no-test", "--builder", "dockerfile")
    docker("build", "--network", "none", "--tag", tag, out / "context")
    for config in (engine.image(name)["Config"] for name in (built["image"], tag)):
        assert all(config[key] == direct[key] for key in ("User", "ExposedPorts", "Healthcheck"))
        assert config["Labels"].items() >= SMALL["labels"].items()
    with healthy(tag) as name:
        assert docker("exec", name, "bash", "-c", "touch ~/a; " + ASK.format("hi")) == "10001"


def test_a_service_has_one_id_in_containerds_store(project, engine):
    with inner_docker(project, engine, "26 containerd") as (inner, _):
        write(project, a=SMALL)
        (there,) = json.loads(inner("build", "--json").stdout)
        assert "is up to date" in inner("build", "--no-test").stderr
    assert there["id"] == project.json("build", "--no-test")["a"]["id"]


def test_a_service_has_one_id_on_an_old_podman(project, engine):
    with inner_podman(project, engine) as (inner, _):
        write(project, a=SMALL)
        (there,) = json.loads(inner("build", "--json").stdout)
        assert "is up to date" in inner("build", "--no-test").stderr
    assert there["id"] == project.json("build", "--no-test")["a"]["id"]


def test_a_service_has_one_id_on_the_embedded_engine_without_privileges(project):
    write(project, a=SMALL)
    with unprivileged_user() as (user, nobody):
        for name in ("envbuild.yaml", "envbuild.lock"):
            user.write((project.folder / name).read_text(encoding="utf-8"), name).chmod(0o666)
        (there,) = json.loads(user("build", "--json", **nobody).stdout)
        assert "is up to date" in user("build", "--no-test", **nobody).stderr
        assert user("run", "--", "echo", "hi", **nobody).stdout == "hi\n"
    assert there["id"] == project.json("build", "--no-test")["a"]["id"]
