"""The shipped lock's real packages, from stand-ins for Debian's mirrors and archives."""

import json

import pytest

from envbuild.base import paths
from envbuild.lock.file import lock_path, read_lock
from tests.support.fetching import closed_port


@pytest.mark.heavy
@pytest.mark.parametrize("has_moved", [False, True], ids=["point release", "old release"])
def test_the_shipped_lock_outlives_the_pool(cli, server, fetcher, tmp_path, has_moved):
    locked = read_lock(lock_path(paths.default_matrix()))["cpu"]
    debs = {file for file in locked.files() if file.kind == "deb"}
    # A point release replaces the packages that earlier ones have updated.
    replaced = {file for file in debs if "+deb12u" in file.version}
    assert replaced and debs - replaced
    for file in debs:
        folder = "/old/debian" if has_moved else "/mirror"
        if file in replaced:
            folder = f"/snapshot/debian/{file.snapshot}"
        server.files[f"{folder}/{file.path}"] = fetcher.path(file).read_bytes()
    server.tricks[next(path for path in server.files if path.startswith("/snapshot"))] = [
        lambda asker: asker.reply(429, Retry_After=1)
    ]
    mirrors = {
        "debian": [f"http://127.0.0.1:{closed_port()}", f"{server.url}/mirror"],
        "debian-old-releases": f"{server.url}/old",
        "debian-snapshot": f"{server.url}/snapshot",
    }
    (tmp_path / "config.yaml").write_text(json.dumps({"defaults": False, "mirrors": mirrors}))
    store = tmp_path / "cache/sha256"
    store.mkdir(parents=True)
    for file in set(locked.files()) - debs:
        (store / file.sha256).symlink_to(fetcher.path(file))

    assert "connection refused; trying another address" in cli("fetch", "cpu").stderr
    assert all((store / file.sha256).stat().st_size == file.size for file in debs)
    assert sum(path.startswith("/snapshot") for path, _ in server.requests) == len(replaced) + 1
