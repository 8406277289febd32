"""What `run` decides, with no engine."""

import csv
import shlex
import sys
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from envbuild.engine import resources
from envbuild.engine.host.android import Android
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.host.nvidia import Card, Nvidia
from envbuild.engine.info import EngineFacts
from envbuild.engine.resources import Volume
from envbuild.errors import EnvbuildError, InputError
from envbuild.features.run.launch import Caller, plan_launch
from envbuild.features.run.options import RunOptions, Variable
from envbuild.features.run.user import User
from envbuild.matrix.host import HostNeeds

DOCKER = EngineFacts("Docker", "20.10")
PODMAN = EngineFacts("Podman", "5.8", rootless=True)
WEI = Caller(User("wei", 1001, 100), "/home/wei/project")
GPU = Hardware(Nvidia("440.33", (Card("RTX 2080 Ti", "7.5"),)), toolkit="hook")
CUDA = HostNeeds.model_validate({"gpu": {}, "shm_size": "2g"})
ADB = HostNeeds(adb=True)
UCX = HostNeeds.model_validate(
    {
        "shm_size": "512m",
        "devices": {
            "title": "InfiniBand",
            "path": "/dev/infiniband",
            "cap_add": "IPC_LOCK",
            "ulimits": {"memlock": "unlimited"},
        },
    }
)


def launch(*hosts, engine=DOCKER, hardware=None, caller=WEI, command=("true",), **asked):
    return plan_launch("demo:a", hosts, RunOptions(command, **asked), caller, engine, hardware or Hardware())


def line(*hosts, **given):
    return shlex.join(launch(*hosts, **given).cli_arguments())


def test_gpus_are_given_only_if_wanted_present_and_passable():
    assert "--gpus all" in line(CUDA, hardware=GPU)
    assert launch(CUDA, hardware=GPU).container_options().host_config()["device_requests"][0]["Count"] == -1
    assert "--gpus" not in line(UCX, hardware=GPU)
    assert "--gpus" not in line(CUDA)
    assert "--gpus" not in line(CUDA, hardware=replace(GPU, toolkit=None))


@pytest.mark.parametrize(
    ("text", "docker", "podman"),
    [
        ("all", "--gpus all", ["all"]),
        ("2", "--gpus 2", ["0", "1"]),
        ("device=1", """--gpus '"device=1"'""", ["1"]),
        ('"device=0,2"', """--gpus '"device=0,2"'""", ["0", "2"]),
        ("0,GPU-3a", """--gpus '"device=0,GPU-3a"'""", ["0", "GPU-3a"]),
    ],
)
def test_chosen_gpus_on_both_engines(text, docker, podman):
    gpus = resources.parse_gpus(text)
    assert docker in line(gpus=gpus)
    names = [f"nvidia.com/gpu={name}" for name in podman]
    assert " ".join(f"--device {name}" for name in names) in line(gpus=gpus, engine=PODMAN)
    assert (
        launch(gpus=gpus, engine=PODMAN).container_options().host_config()["device_requests"][0]["DeviceIDs"]
        == names
    )


def test_no_gpus_also_overrules_a_default_nvidia_runtime():
    said = line(CUDA, hardware=GPU, gpus=resources.parse_gpus("none"))
    assert "--gpus" not in said
    assert "NVIDIA_VISIBLE_DEVICES=void" in said


def test_infiniband_flags_come_with_the_device_and_the_largest_shared_memory_wins():
    present = Hardware(devices={"/dev/infiniband": 0}, hard_limits={"memlock": 65536})
    flags = "--device /dev/infiniband --cap-add IPC_LOCK --ulimit memlock=-1 --shm-size 2g"
    assert flags in line(UCX, CUDA, hardware=present)
    assert "memlock=65536" in line(UCX, hardware=present, engine=PODMAN)
    assert "IPC_LOCK" not in line(UCX)


def test_adb_uses_the_hosts_server_else_the_phones_usb_node():
    served = Hardware(android=Android(5037, {"R58": "device"}))
    assert "--network host" in line(ADB, hardware=served)
    assert "tcp:host.docker.internal:5037" in line(
        ADB, hardware=served, engine=replace(DOCKER, in_desktop=True)
    )
    assert "--network" not in line(hardware=served)
    with pytest.raises(InputError, match="adb server"):
        launch(ADB, hardware=served, ports=("80:80",))
    node = "/dev/bus/usb/001/007"
    plugged = Hardware(android=Android(usb_nodes=(node,)), devices={node: 46})
    assert f"--device {node} --group-add 46" in line(ADB, hardware=plugged)


def test_without_privileges_the_caller_is_the_containers_root():
    assert "--user 1001:100" in line()
    assert "--user 0:0" in line(engine=PODMAN)
    assert "--user 0:0" in line(root=True)
    assert "--userns host" in line(engine=replace(DOCKER, remaps_users=True))
    assert "label=disable" in line(engine=replace(DOCKER, selinux=True))


def test_the_embedded_engine_has_the_hosts_network_unless_ports_are_published():
    embedded = replace(PODMAN, embedded=True)
    assert "--network host" in line(engine=embedded)
    assert "--network slirp4netns" in line(engine=embedded, ports=("80:80",))
    assert "--network" not in line(engine=PODMAN)


@given(
    st.lists(st.text(), min_size=1, max_size=4),
    st.text(),
    st.text(st.characters(codec="utf-8", min_codepoint=1)),
)
@example(["a b"], "$(id)", '12:30,"ro"')
def test_no_text_adds_a_word_to_the_printed_line(command, value, folder):
    given = {"command": tuple(command), "variables": (Variable("A", value),)}
    words = shlex.split(line(caller=replace(WEI, folder="/a/" + folder), **given))
    assert len(words) == len(shlex.split(line())) + len(command) + 1
    assert words[-len(command) - 2 :] == [f"A={value}", "demo:a", *command]
    if ":" in folder:
        (fields,) = csv.reader([words[words.index("--mount") + 1]])
        assert fields == ["type=bind", f"source=/a/{folder}", "target=/work"]


def test_a_path_that_podman_would_misread_is_refused():
    with pytest.raises(InputError, match="a colon and a comma"):
        launch(engine=PODMAN, caller=replace(WEI, folder="/a/12:30,ro"))


def test_pip_may_write_to_the_containers_home_but_the_hosts_packages_stay_out():
    def user_site_is_on(**asked):
        variables = launch(caller=replace(WEI, home="/home/wei"), **asked).container_options().environment
        return variables.get("PYTHONNOUSERSITE") == ""

    assert user_site_is_on() and user_site_is_on(volumes=(Volume("/home/wei/project/home", "/home/wei"),))
    for source in ("/home", "/home/wei", "/home/wei/.local/lib"):
        assert not user_site_is_on(volumes=(Volume(source, source),))
    assert not user_site_is_on(variables=(Variable("HOME", "/work"),))


@pytest.mark.parametrize(("gpus", "visible"), [("all", None), (2, "0,1"), (("1",), "1")])
def test_under_wsl2_the_cdi_device_is_all_and_cuda_chooses(gpus, visible):
    made = launch(CUDA, engine=replace(PODMAN, kernel="6.6.87.2-microsoft-standard-WSL2"), gpus=gpus)
    options = made.container_options()
    assert options.host_config()["device_requests"][0]["DeviceIDs"] == ["nvidia.com/gpu=all"]
    assert options.container_config()["environment"].get("CUDA_VISIBLE_DEVICES") == visible
    assert (f"CUDA_VISIBLE_DEVICES={visible}" in made.cli_arguments()) is bool(visible)


@pytest.mark.skipif(sys.platform == "win32", reason="its names are always Unicode")
@pytest.mark.parametrize(
    "asked",
    [
        {"caller": replace(WEI, folder="/home/\udccf\udcee")},
        {"volumes": (Volume("/sets/\udccf", "/data"),)},
        {"volumes": (Volume("/sets", "/\udccf"),)},
        {"command": ("cat", "\udccf.txt")},
        {"variables": (Variable("OUT", "/work/\udccf"),)},
    ],
)
def test_bytes_that_the_engine_would_replace_are_refused(asked):
    with pytest.raises(EnvbuildError, match="not UTF-8"):
        launch(**asked)
