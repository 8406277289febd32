"""`cpu` has one ID on every engine. Each Docker runs in a container, so it shares no folder with envbuild."""

import json
import os
import shutil
import sys
import sysconfig
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import docker
import pytest

from envbuild.base import paths
from envbuild.engine import embedded
from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from envbuild.engine.resources import Volume
from envbuild.image import archive
from envbuild.image.config import LAYERS_LABEL
from envbuild.image.lookup import inspect_image
from envbuild.store import tarstream
from tests.conftest import Cli
from tests.integration.test_cpu import CPU_ID
from tests.support import tools

pytestmark = pytest.mark.heavy

DOCKERS = {
    "20.10 overlay2": ("bookworm", {"storage-driver": "overlay2"}),
    "20.10 fuse-overlayfs": ("bookworm", {"storage-driver": "fuse-overlayfs"}),
    "26 overlay2": ("trixie", {"storage-driver": "overlay2"}),
    "26 containerd": ("trixie", {"features": {"containerd-snapshotter": True}}),
}
NESTING = {
    # `docker exec` needs SYS_PTRACE to enter a container that does not run as root.
    "cap_add": ["SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE"],
    "security_opt": ["seccomp=unconfined", "apparmor=unconfined"],
    "devices": ["/dev/fuse"],
    "cgroupns": "private",
    "init": True,
}
START = """
    for folder in /proc/sys /sys/fs/cgroup /sys/fs/cgroup/*/; do mount -o remount,bind,rw "$folder"; done
    if [ -f /sys/fs/cgroup/cgroup.procs ]; then
        # A group that holds processes cannot hand out its controllers.
        mkdir /sys/fs/cgroup/daemon
        for process in 1 $$; do echo $process >/sys/fs/cgroup/daemon/cgroup.procs; done
    fi
    echo "$0" >/etc/daemon.json
    exec dockerd --config-file /etc/daemon.json --host unix:///socket/docker
"""


class NestingOptions(ContainerOptions):
    def host_config(self):
        return super().host_config() | NESTING


@contextmanager
def inner_docker(project, engine, name, beside=None):
    """Gives a user of that engine, and a client. It shares the network of the container `beside`.

    It must never have the host's network, from which it would delete docker0.
    """
    if engine.is_podman or sys.platform != "linux":
        pytest.skip("it needs a local Docker that lets a container run another")
    release, settings = DOCKERS[name]
    project.matrix(
        f"environments: {{docker: {{base: {{debian: {release}}}, apt: [docker.io, fuse-overlayfs, mount]}}}}"
    )
    project("build", "--no-test")
    settings = settings | {"bridge": "none", "iptables": False, "group": str(os.getgid())}
    with tempfile.TemporaryDirectory() as folder:
        network = f"container:{beside}" if beside else "none"
        options = NestingOptions(
            network=network, mounts=(Volume(folder, "/socket"),), anonymous_volumes=("/var/lib/docker",)
        )
        command = ["sh", "-c", START, json.dumps(settings)]
        with container(engine, f"{project.name}:docker", command, options) as box:
            engine.api.start(box.name)
            while b"API listen on" not in (said := engine.api.logs(box.name)):
                assert engine.api.inspect_container(box.name)["State"]["Running"], said.decode()
                time.sleep(0.2)
            address = f"unix://{folder}/docker"
            with closing(docker.APIClient(address, version="auto", timeout=600)) as api:
                assert api.version()["Version"].startswith(name.split()[0])
                yield Cli(project.folder, DOCKER_HOST=address, ENVBUILD_ENGINE="docker"), api


@pytest.mark.parametrize("name", DOCKERS)
def test_cpu_has_its_id_on_each_docker(project, engine, name):
    with inner_docker(project, engine, name) as (user, _):
        shipped = ("cpu", "-m", "mindspore", "--json")
        assert json.loads(user("build", *shipped, "--no-test", "--no-cache").stdout)[0]["id"] == CPU_ID
        user("test", *shipped, "--check", "tensor-add")


def test_an_image_of_another_architecture_has_a_size_in_containerds_store(project, engine):
    with inner_docker(project, engine, "26 containerd") as (_, api):
        inner, layer = Engine(api), tarstream.data("file", b"x" * 100_000) + tarstream.END
        config = {
            "os": "linux",
            "architecture": "arm64",
            "config": {"Labels": {LAYERS_LABEL: "image"}},
            "rootfs": {"type": "layers", "diff_ids": [archive.digest_of(layer)]},
            "history": [{"created_by": "a test"}],
        }
        ending = archive.docker_ending(json.dumps(config).encode(), ["arm:1"], ["layer.tar"])
        assert inner.load([tarstream.data("layer.tar", layer), ending]) is None
        # Docker 26 unpacks it at once. Later versions wait, and then the sizes must be unknown, not 0.
        assert all(size >= 100_000 for size in inner.layer_sizes("arm:1"))
        assert inspect_image(inner, "arm:1").size >= 100_000


@pytest.mark.skipif(not shutil.which("docker"), reason="it needs the docker command")
def test_a_dockerfile_is_built_in_containerds_store(project, engine, tmp_path_factory):
    with inner_docker(project, engine, "26 containerd") as (user, _):
        user.variables["DOCKER_CONFIG"] = tools.docker_config_with_buildx(tmp_path_factory.mktemp("docker"))
        user.write("environments: {a: }")
        user("build", "--builder", "dockerfile")


def test_clean_names_the_build_cache_once_a_dockerfile_of_ours_is_in_it(project, engine, tmp_path_factory):
    with inner_docker(project, engine, "20.10 overlay2") as (user, _):
        user.variables["ENVBUILD_CACHE"] = str(tmp_path_factory.mktemp("store"))
        user.write("environments: {a: }")
        assert "docker builder prune" not in user("clean").stderr
        user("build", "--no-test", "--builder", "dockerfile")
        assert "docker builder prune" in user("clean").stderr


@contextmanager
def unprivileged_user():
    """Gives a user of a new embedded engine, and the options with which to start each command."""
    if why := embedded.PODMAN.why_unsupported():
        pytest.skip(str(why))
    nobody = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        user = Cli(folder, ENVBUILD_CACHE=folder / "store", ENVBUILD_ENGINE="embedded", HOME=folder)
        user.variables.pop("XDG_RUNTIME_DIR", None)
        # Nothing but the store needs to be writable.
        user.variables["XDG_CACHE_HOME"] = f"{os.devnull}/cache"
        if nobody:
            # root's own interpreter may be in root's home.
            user.python = shutil.which(f"python3.{sys.version_info.minor}", path=os.defpath) or sys.executable
            user.variables["PYTHONPATH"] = f"{sysconfig.get_path('purelib')}:{paths.MATRICES.parent}"
        try:
            yield user, nobody
        finally:
            user("clean", "--all", **nobody)


def test_cpu_has_its_id_on_the_embedded_engine_without_privileges():
    with unprivileged_user() as (user, nobody):
        done = user("build", "cpu", "--no-test", "--json", **nobody)
        assert json.loads(done.stdout)[0]["id"] == CPU_ID
        user("test", "cpu", "--check", "tensor-add", **nobody)
