"""What `run` decides, with no engine."""

import csv
import os
import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.engine.facts import EngineFacts
from envbuild.engine.host.android import Android, find_android
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.host.nvidia import Card, Nvidia, find_toolkit
from envbuild.engine.options import Volume
from envbuild.errors import InputError
from envbuild.matrix.host import HostNeeds
from envbuild.run import options as request
from envbuild.run.launch import Caller, plan_launch
from envbuild.run.options import RunOptions, Variable
from envbuild.run.user import User, account_files, safe_name
from tests.support.adb import adb_server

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
    return shlex.join(launch(*hosts, **given).words())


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
    gpus = request.parse_gpus(text)
    assert docker in line(gpus=gpus)
    names = [f"nvidia.com/gpu={name}" for name in podman]
    assert " ".join(f"--device {name}" for name in names) in line(gpus=gpus, engine=PODMAN)
    assert (
        launch(gpus=gpus, engine=PODMAN).container_options().host_config()["device_requests"][0]["DeviceIDs"]
        == names
    )


def test_no_gpus_also_overrules_a_default_nvidia_runtime():
    said = line(CUDA, hardware=GPU, gpus=request.parse_gpus("none"))
    assert "--gpus" not in said
    assert "NVIDIA_VISIBLE_DEVICES=void" in said


def test_the_toolkit_is_dockers_runtime_or_a_cdi_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_toolkit(replace(DOCKER, runtimes=("nvidia",)), [tmp_path]) == "hook"
    assert find_toolkit(replace(DOCKER, in_desktop=True), [tmp_path]) == "hook"
    assert find_toolkit(PODMAN, [tmp_path / "absent", tmp_path]) is None
    (tmp_path / "nvidia.yaml").write_text("kind: nvidia.com/gpu\n")
    assert find_toolkit(PODMAN, [tmp_path]) == "cdi"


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


def test_phones_are_found_through_the_server_and_on_usb(tmp_path, monkeypatch):
    for name, number, kind in (("1-1", 7, "ff 42 01"), ("1-2", 8, "03 01 01")):
        interface = tmp_path / name / "interface"
        interface.mkdir(parents=True)
        (tmp_path / name / "busnum").write_text("1\n")
        (tmp_path / name / "devnum").write_text(f"{number}\n")
        for part, value in zip(("Class", "SubClass", "Protocol"), kind.split(), strict=True):
            (interface / f"bInterface{part}").write_text(value + "\n")
    with adb_server("R58\tdevice\nX1\tunauthorized\n") as port:
        monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
        found = find_android(tmp_path)
    assert found == Android(port, {"R58": "device", "X1": "unauthorized"}, ("/dev/bus/usb/001/007",))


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


@given(st.text(), st.integers(1, 2**31), st.sampled_from([0, 20, 5000]))
def test_any_login_name_makes_one_account(name, uid, gid):
    user = User(safe_name(name), uid, gid, (20, 44))
    files = account_files(
        user, "root:x:0:0::/root:/bin/sh\nuser:x:9:9::/:/bin/sh", "root:x:0:\ndialout:x:20:"
    )
    accounts = [row.split(":") for row in files["passwd"].splitlines()]
    assert {len(row) for row in accounts} == {7}
    assert [row[5] for row in accounts if row[0] == user.name or row[2] == str(uid)] == [user.home]
    assert accounts[0][0] == "root"
    assert sorted(int(row.split(":")[2]) for row in files["group"].splitlines()) == sorted({0, 20, 44, gid})


@given(st.lists(st.text(), min_size=1, max_size=4), st.text(), st.text(st.characters(min_codepoint=1)))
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


def test_volumes_as_people_write_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    here = os.path.abspath("data")
    assert request.parse_volume("./data:/data/:ro,z") == Volume(here, "/data", read_only=True)
    assert request.parse_volume("data:/data") == Volume(here, "/data")
    assert request.parse_volume("cache:/cache") == Volume("cache", "/cache", named=True)
    assert request.parse_volume("~:/h").source == os.path.abspath(os.path.expanduser("~"))
    assert request.parse_volume(r"C:\sets:/data").source.endswith(r"C:\sets")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-v", "data"], "not a volume"),
        (["-v", "./a:b"], "not a volume"),
        (["-v", "./a:/"], "not a volume"),
        (["-v", "./a:/a:rx"], "unknown option 'rx'"),
        (["-v", "./a:/a:ro"], "there is no"),
        (["-e", "=1"], "needs a name"),
        (["-p", "web"], "not a port"),
        (["-p", "80:70000"], "not a port"),
        (["--gpus", "some"], "names no GPUs"),
        (["--shm-size", "big"], "not a size"),
        (["--nodes", "0"], "out of range"),
        (["--nodes", "2", "--print"], "no single command line"),
        (["--nodes", "2", "--network", "host"], "network of their own"),
    ],
)
def test_bad_flags_are_refused_before_any_engine_is_needed(cli, flags, words):
    assert words in cli("run", "cpu", *flags, "--", "true", status=2).stderr


def test_shell_takes_the_options_of_run(cli):
    assert "is not a port" in cli("shell", "cpu", "-p", "web", status=2).stderr


def test_the_commands_own_options_are_never_taken_for_ours(cli):
    error = cli("run", "-e", "A=1", "cpuu", "python", "-m", "pip", "-v", "x", status=2).stderr
    assert "Did you mean 'cpu'" in error
