import json
import re

from envbuild.base import paths


def test_a_damaged_lock_stops_every_command_until_lock_repairs_it(cli):
    cli.write("environments: {a: , b: }")
    path = cli.write(paths.default_matrix().with_suffix(".lock").read_text(encoding="utf-8"), "envbuild.lock")
    cli("lock")
    sound = path.read_text(encoding="utf-8")
    path.write_text(re.sub(r' +"bash_.*,\n', "", sound, count=1), encoding="utf-8")
    for command in (["lock", "--check"], ["render", "a"]):
        assert "a.debian do not match their checksum" in cli(*command, status=2).stderr
    assert "up to date" not in cli("lock").stderr
    assert json.loads(path.read_bytes()) == json.loads(sound)
