import os
import socket

import pytest

from envbuild.engine import resources
from envbuild.engine.host.hardware import Hardware
from envbuild.engine.resources import Volume
from envbuild.errors import HostError, InputError
from envbuild.features.run.options import RunOptions, with_own_host, without_busy_ports
from tests.support.plans import plan_of
from tests.unit.features.run.test_launch import GPU


def test_volumes_as_people_write_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    here = os.path.abspath("data")
    assert resources.parse_volume("./data:/data/:ro,z") == Volume(here, "/data", read_only=True)
    assert resources.parse_volume("data:/data") == Volume(here, "/data")
    assert resources.parse_volume("cache:/cache") == Volume("cache", "/cache", named=True)
    assert resources.parse_volume("~:/h").source == os.path.abspath(os.path.expanduser("~"))
    assert resources.parse_volume(r"C:\sets:/data").source.endswith(r"C:\sets")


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


def merged(tmp_path, host, hardware=None, **typed):
    environment = plan_of(tmp_path, f"environments: {{a: {{host: {{{host}}}}}}}")["a"]
    given = RunOptions(**{"command": (), **typed})
    return without_busy_ports(with_own_host(given, environment, hardware or Hardware()), given, environment)


def test_options_win_over_the_matrix(tmp_path):
    host = "ports: ['127.0.0.1::80', '127.0.0.1::81'], volumes: './missing:/a:ro', shm_size: 1g, gpus: all"
    typed = {"ports": ("9:80/tcp",), "volumes": (Volume("/x", "/a"),), "shm_size": "2g", "gpus": 0}
    assert merged(tmp_path, host, GPU, **typed) == RunOptions(
        (), **typed | {"ports": ("127.0.0.1::81", "9:80/tcp")}
    )
    assert not merged(tmp_path, "ports: 80", network="none").ports
    with pytest.raises(InputError, match="missing to mount at /a"):
        merged(tmp_path, host)


@pytest.mark.parametrize(
    ("written", "with_one", "with_none"),
    [("all", "all", None), ("4", 1, None), ("None", 0, 0), ("true", "all", None), ("device=0", ("0",), None)],
)
def test_a_machine_gives_the_gpus_that_it_has(tmp_path, written, with_one, with_none):
    assert merged(tmp_path, f"gpus: {written}", GPU).gpus == with_one
    assert merged(tmp_path, f"gpus: {written}").gpus == with_none


def test_a_port_in_use_stops_only_the_environments_own_command(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"ports: '{listener.getsockname()[1]}:80'"
        assert not merged(tmp_path, host, command=("bash",)).ports
        with pytest.raises(HostError, match="is in use"):
            merged(tmp_path, host)
    assert merged(tmp_path, host).ports
