import os

import pytest

from envbuild.engine import resources
from envbuild.engine.resources import Volume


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
