import json

from envbuild.migrate.repack import write_repacked
from envbuild.store import archives
from tests.support.packages import tar


def test_a_repacked_conda_package_lists_only_what_it_keeps(tmp_path):
    payload = {"lib/a.py": b"kept", "lib/test/t.py": b"pruned", "lib/__pycache__/a.pyc": b"stale"}
    payload |= {"t/x/xterm": b"spared", "t/z/z19": b"pruned"}
    prune = ("/opt/conda/lib/test", "/opt/conda/t/*/*", "!*/xterm", "!*/t.py")
    listing = json.dumps({"paths": [{"_path": name} for name in payload]}).encode()
    (tmp_path / "old").write_bytes(tar({"info/paths.json": listing, **payload}, "bz2"))
    with (tmp_path / "new").open("wb") as out:
        write_repacked(tmp_path / "old", "a-1-0.tar.bz2", prune, out)

    def read(part):
        return {
            i.name: c.read()
            for i, c in archives.members(tmp_path / "new", "a.conda", metadata=part == "info")
        }

    assert read("pkg") == {"lib/a.py": b"kept", "t/x/xterm": b"spared"}
    assert json.loads(read("info")["info/paths.json"]) == {
        "paths": [{"_path": "lib/a.py"}, {"_path": "t/x/xterm"}]
    }
