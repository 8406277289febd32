"""Small environments, for what a build and a check do when things go wrong."""

import json
import os
import shutil
import signal
import time

import pytest

from envbuild.base import paths
from envbuild.base.platforms import LINUX_AMD64
from envbuild.engine import buildkit
from envbuild.engine.lease import CONTAINER_LABEL
from envbuild.image.contents import read_contents
from envbuild.image.lookup import inspect_image
from envbuild.store import tarstream
from tests.conftest import Cli
from tests.integration.conftest import shell
from tests.support import tools
from tests.support.packages import sha256
from tests.support.relay import Relay


def component(project, name, script):
    project.write(
        f"{{title: {name}, summary: For a test., default: 1, script: {name}.sh}}", f"components/{name}.yaml"
    )
    project.write(script, f"components/{name}.sh")


def containers_of(engine, image):
    return engine.api.containers(all=True, filters={"label": CONTAINER_LABEL, "ancestor": image})


def trees_with(text):
    """The small results in the store that hold this text, each with its inode."""
    found = {path: path.stat() for path in (paths.cache_folder() / "trees").glob("[0-9a-f]" * 64)}
    return {
        (path, one.st_ino) for path, one in found.items() if one.st_size < 10**7 and text in path.read_bytes()
    }


def test_a_failed_step_shows_its_component_its_last_lines_and_its_log(project):
    component(project, "broken", "echo the cause; exit 9")
    project.matrix("environments: {bad: {components: {broken: 1}}, good: }")
    done = project("build", "--all", "--no-test", "--json", status=1)
    bad, good = json.loads(done.stdout)
    assert bad["id"] is None and good["id"].startswith("sha256:")
    assert "layer 'broken'" in bad["error"] and "| the cause" in bad["error"] and bad["error"] in done.stderr
    with open(bad["error"].rpartition("Full log: ")[2]) as log:
        assert "the cause" in log.read()


@pytest.mark.parametrize("builder", ["direct", "dockerfile"])
def test_components_may_have_any_names(project, builder):
    names = ("image", "base", "foo", "foo-build", "foo-bar", "foo_bar", "from", "scratch")
    for name in names:
        component(project, name, f"touch /made-by-{name}")
    project.matrix(f"environments: {{a: {{components: {json.dumps(dict.fromkeys(names, 1))}}}}}")
    project("build", "a", "--no-test", "--builder", builder)
    assert shell(f"{project.name}:a", "ls /made-by-*").split() == sorted(f"/made-by-{one}" for one in names)


def test_a_build_sees_only_loopback_and_a_same_size_change_is_kept(project):
    component(project, "probe", "ls /sys/class/net >/seen; sed -i s/root:x/root:y/ /etc/group")
    project.matrix(r"""
        environments:
          a:
            components: {probe: 1}
            env: {ODD: 'a "b" $HOME \ #c'}
            checks:
              - {name: network, run: 'test "$(cat /seen)" = lo && test "$(ls /sys/class/net)" = lo'}
              - {name: change, run: grep root:y /etc/group}
              - {name: text, run: 'echo "$ODD"; exit 77'}
    """)
    checks = project.json("build", "a")["a"]["checks"]
    assert (checks["network"]["status"], checks["change"]["status"]) == ("passed", "passed")
    assert (checks["text"]["status"], checks["text"]["reason"]) == ("skipped", r'a "b" $HOME \ #c')


def test_a_check_is_stopped_at_its_limit_or_by_ctrl_c_and_leaves_no_container(project, engine):
    project.matrix("""
        environments:
          a:
            checks:
              - {name: hang, run: echo waiting; sleep 999, timeout: 3}
              - {name: long, run: sleep 999}
              - {name: gpu, run: "true", gpus: 99}
    """)
    image = project.json("build", "a", "--no-test")["a"]["image"]
    hang = project.json("test", "a", "--check", "hang", status=1)["a"]["checks"]["hang"]
    assert "time limit of 3 s" in hang["reason"] and "waiting" in hang["reason"]
    assert project.json("test", "a", "--check", "gpu")["a"]["checks"]["gpu"]["status"] == "skipped"
    project("test", "a", "--check", "gpu", "--require", "gpu", status=1)
    with project.start("test", "a", "--check", "long") as running:
        while not any(
            "999" in one["Command"] and one["State"] == "running" for one in containers_of(engine, image)
        ):
            assert running.poll() is None
            time.sleep(0.1)
        os.kill(running.pid, signal.SIGINT)
        assert running.wait() == 130
    assert not containers_of(engine, image)


def test_versions_and_libraries_can_fail(project):
    # A copy of a real program that asks for a library that is not there.
    component(project, "liar", "sed s/libtinfo.so.6/libcudnn.so.7/ /usr/bin/bash >/usr/local/bin/train")
    with (project.folder / "components/liar.yaml").open("w") as file:
        file.write("{title: Liar, summary: For a test., script: liar.sh, reports: echo 1.9}")
    project.matrix("environments: {a: {components: {liar: 2.0}}}")
    checks = project.json("build", "a", status=1)["a"]["checks"]
    assert checks["versions"]["reason"] == "liar reports 1.9, the lock has 2.0"
    assert checks["libraries"]["reason"] == "not found: libcudnn.so.7 (needed by /usr/local/bin/train)"


def test_a_new_pip_package_rebuilds_only_from_its_layer_up_and_system_programs_work(project):
    matrix = "environments: {a: {components: {python: 3.7.5}, apt: [git, openssh-client], pip: [%s]}}"
    project.matrix(matrix % "six==1.16.0")
    assert "resolving debian" in project("build", "a", "--no-test").stderr
    project.matrix(matrix % "six==1.16.0, easydict==1.9")
    said = project("build", "a", "--no-test").stderr
    built = {line.rpartition(" ")[2] for line in said.splitlines() if "building layer" in line}
    assert built <= {"extra-pip", "image"}
    assert "resolving pypi" in said and "is up to date" not in said
    assert "resolving debian" not in said and "resolving conda" not in said
    script = "git --version; ssh -V; python -c 'import easydict, six, ssl'; ldd $(which git ssh bash)"
    assert "/opt/conda" not in shell(f"{project.name}:a", script)


@pytest.mark.heavy
def test_an_image_without_cudnn_fails_libraries(project):
    project.matrix("""
        environments:
          a:
            as_of: 2020-11-20
            components: {python: 3.7.5, gmp: 6.1.2, cuda: 10.1}
            pip: [mindspore-gpu==1.0.1]
    """)
    libraries = project.json("build", "a", status=1)["a"]["checks"]["libraries"]
    assert "libcudnn.so.7" in libraries["reason"]
    assert not [name for name in libraries["metrics"]["missing"] if name.startswith(("libcuda", "libcublas"))]


def test_a_context_can_go_through_buildx(project, engine, monkeypatch, tmp_path):
    """It is the only way into Docker 26's containerd store, and every Docker takes it."""
    if engine.is_podman or not shutil.which("docker"):
        pytest.skip("it needs Docker and its command")
    monkeypatch.setenv("DOCKER_CONFIG", tools.docker_config_with_buildx(tmp_path))
    monkeypatch.setenv("BUILDX_BUILDER", "another")
    monkeypatch.setattr(engine, "uses_containerd_store", True)
    monkeypatch.setattr(buildkit, "_FIRST_WITHOUT_SESSION", (1000, 0))
    data = os.urandom(3_000_000)
    context = [tarstream.data("Dockerfile", b"FROM scratch AS a\nCOPY data /"), tarstream.data("data", data)]
    target = buildkit.BuildTarget(f"{project.name}:a", {}, {"a": "b,c"}, no_cache=True, platform=LINUX_AMD64)
    with (tmp_path / "log").open("wb") as log:
        assert buildkit.build(engine, target, [*context, tarstream.END], log) is None
        assert buildkit.build(engine, target, [context[0], tarstream.END], log) == "exit status 1"
    assert '"/data"' in (tmp_path / "log").read_text()
    image = inspect_image(engine, target.tag)
    try:
        assert image.labels == {"a": "b,c"}
        assert read_contents(engine, image).files["/data"].content == sha256(data)
    finally:
        engine.untag(target.tag)


def test_only_what_the_engine_lacks_is_sent(project, engine, tmp_path_factory):
    project.matrix("environments: {a: {components: {python: 3.7.5}, pip: [pygments==2.7.2]}}")
    project("build", "a", "--no-test")

    def sent():
        with Relay(engine, tmp_path_factory.mktemp("relay") / "s") as relay:
            through = Cli(project.folder, DOCKER_HOST=f"unix://{relay.path}", ENVBUILD_ENGINE="docker")
            through("build", "a", "--no-test")
        return relay.sent

    assert 0 < sent() < 10_000
    before = trees_with(b"/pygments/lexer.")
    project.matrix("environments: {a: {components: {python: 3.7.5}, pip: [pygments==2.7.2, tqdm==4.52.0]}}")
    # The small wheels share a layer, and so does their bytecode. The base and Python are 160 MB more.
    assert 0 < sent() < (500_000_000 if engine.uses_containerd_store else 15_000_000)
    assert before and trees_with(b"/pygments/lexer.") == before, "it was unpacked or compiled again"
