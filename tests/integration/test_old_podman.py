"""GPUs on Debian 12's Podman 4.3, which runs in a container. A script stands in for the driver."""

import json
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import docker
import pytest

from envbuild.engine.client import Engine
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions, HostFlags
from envbuild.engine.resources import Volume
from tests.conftest import Cli
from tests.integration.test_engines import NestingOptions
from tests.support.nvidia import nvidia_smi

pytestmark = pytest.mark.heavy

DRIVER = {"hostPath": "/shared/nvidia-smi", "containerPath": "/usr/bin/nvidia-smi", "options": ["bind"]}
CDI = {
    "cdiVersion": "0.5.0",
    "kind": "nvidia.com/gpu",
    "devices": [{"name": name, "containerEdits": {"env": [f"CARD={name}"]}} for name in ("all", "1")],
    "containerEdits": {"mounts": [DRIVER]},
}
SETTINGS = """
    [containers]
    cgroups = "disabled"
    default_sysctls = []
    default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
    keyring = false
    [engine]
    cgroup_manager = "cgroupfs"
    events_logger = "file"
"""
START = """
    mount -o remount,bind,rw /proc/sys
    mkdir -p /etc/cdi && cp /shared/nvidia.json /etc/cdi
    CONTAINERS_CONF=/shared/containers.conf exec podman system service --time=0 unix:///shared/podman
"""


@contextmanager
def inner_podman(project, engine, smi='#!/bin/sh\necho "GPU 0: $CARD"\n'):
    """Yield a user of that engine, and a connection to it."""
    if engine.is_podman:
        pytest.skip("it needs a local Docker that lets a container run another")
    project.matrix("environments: {podman: {apt: [podman, crun, mount]}}")
    project("build", "--no-test")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "nvidia.json").write_text(json.dumps(CDI))
        (folder / "containers.conf").write_text(SETTINGS)
        (folder / "nvidia-smi").write_text(smi)
        (folder / "nvidia-smi").chmod(0o755)
        options = NestingOptions(
            mounts=(Volume(name, "/shared"),), anonymous_volumes=("/var/lib/containers",)
        )
        options = replace(options, mounts=(*options.mounts, Volume(str(project.folder), str(project.folder))))
        with container(engine, f"{project.name}:podman", ["sh", "-c", START], options) as box:
            engine.api.start(box.name)
            while not (folder / "podman").exists():
                assert engine.api.inspect_container(box.name)["State"]["Running"], engine.api.logs(box.name)
                time.sleep(0.2)
            address = f"unix://{folder}/podman"
            with closing(Engine(docker.APIClient(address, version="auto", timeout=600))) as inner:
                assert inner.is_podman and inner.version < (5, 4)
                yield Cli(project.folder, CONTAINER_HOST=address, ENVBUILD_ENGINE="podman"), inner


def settings_of(engine, image, options):
    with container(engine, image, ["true"], options) as box:
        details = engine.api.inspect_container(box.name)
    host = ("NetworkMode", "PortBindings", "ShmSize", "CapAdd", "GroupAdd")
    return (
        {
            key: details["Config"][key]
            for key in ("User", "Hostname", "WorkingDir", "Cmd", "Tty", "OpenStdin")
        },
        {key: details["HostConfig"][key] for key in host},
        [limit for limit in details["HostConfig"]["Ulimits"] if "MEMLOCK" in limit["Name"]],
        sorted((mount["Type"], mount["Destination"], mount["RW"]) for mount in details["Mounts"]),
        sorted(details["Config"]["Env"]),
        details["NetworkSettings"]["Networks"].keys(),
    )


def test_checks_and_commands_get_their_gpus_and_every_other_setting(project, engine):
    with inner_podman(project, engine) as (user, inner):
        project.matrix("environments: {a: {checks: [{name: card, gpus: 1, run: nvidia-smi -L}]}}")
        user("build", "a", "--require", "gpu")
        run = ("run", "a", "--network", "none", "--gpus")
        assert user(*run, "device=1", "--", "nvidia-smi").stdout == "GPU 0: 1\n"
        assert "CDI" in user(*run, "device=7", "--", "true", status=3).stderr

        flags = HostFlags(0, True, "2g", groups=(44,), cap_add=("IPC_LOCK",), ulimits={"memlock": -1})
        options = ContainerOptions(
            user="0:8",
            hostname="node1",
            working_dir="/work",
            environment={"A": "b c"},
            anonymous_volumes=("/scratch",),
            mounts=(Volume("/shared", "/work", read_only=True), Volume("data", "/data", named=True)),
            ports=("8001:80", "127.0.0.1:8002:53/udp"),
            stdin_open=True,
            tty=True,
        )
        inner.api.create_network("private-network")
        for network in ("default", "bridge", "slirp4netns", "host", "private-network"):
            plain = replace(options, network=network, flags=flags, ports=options.ports * (network != "host"))
            with_gpus = replace(plain, flags=replace(flags, gpus="all"))
            image = f"{project.name}:a"
            assert settings_of(inner, image, with_gpus) == settings_of(inner, image, plain)


def test_gpu_checks_get_only_the_cards_and_the_driver_that_the_image_can_use(project, engine):
    needs = {"mixed": "capability: 3.0..7.5", "card": "capability: 8.0..8.6", "driver": "driver: 580"}
    for name, need in needs.items():
        component = f"{{title: Kit, summary: A kit., host: {{gpu: {{{need}}}}}}}"
        project.write(component, f"components/{name}.yaml")
    with inner_podman(project, engine, nvidia_smi("535.54", ("H100", "9.0"), ("T4", "7.5"))) as (user, _):
        check = "{name: card, gpus: 1, run: test $CARD = 1}"
        entries = ", ".join(f"{name}: {{components: {{{name}: 1}}, checks: [{check}]}}" for name in needs)
        project.matrix(f"environments: {{{entries}}}")
        found = {
            one["name"]: one["checks"][-1] for one in json.loads(user("build", "--all", "--json").stdout)
        }
        assert [found[name]["status"] for name in needs] == ["passed", "skipped", "skipped"]
        assert "H100 (compute capability 9.0) is too new for Kit 1" in found["card"]["reason"]
        assert "535.54 is too old: Kit 1 needs 580" in found["driver"]["reason"]
        user("test", "card", "--check", "card", "--require", "gpu", status=1)
