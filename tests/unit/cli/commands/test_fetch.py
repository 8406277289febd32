"""Kills, a full disk and concurrent runs, on a scratch store. After each, the next run succeeds."""

import json
import signal
import threading
from pathlib import Path

import pytest

from envbuild.base import paths
from envbuild.store.artifact import Artifact
from tests.support.faults import disk_full_at, posix
from tests.support.packages import sha256

BODY = bytes(range(256)) * 8000
PATH = "/data.bin"


@pytest.fixture
def stored(cli, server):
    """A project whose lock names one file, on the server. Returns where the store keeps it."""
    server.files[PATH] = BODY
    check = {"name": "c", "run": "c", "inputs": {"d": {"url": server.url + PATH}}}
    cli.write(json.dumps({"environments": {"a": {"checks": [check]}}}))
    (cli.folder / "envbuild.lock").write_bytes(paths.default_matrix().with_suffix(".lock").read_bytes())
    cli("lock")
    # Every other file of the lock becomes that one, so that fetching needs no outside network.
    only = Artifact(
        kind="url", name="d", repository="url", path=server.url + PATH, sha256=sha256(BODY), size=len(BODY)
    )
    document = json.loads((cli.folder / "envbuild.lock").read_bytes())
    for entry in document["files"].values():
        entry |= only.model_dump(exclude_defaults=True, exclude={"name"})
    (cli.folder / "envbuild.lock").write_text(json.dumps(document))
    path = Path(cli.variables["ENVBUILD_CACHE"], "sha256", sha256(BODY))
    path.unlink()
    server.requests.clear()
    return path


@posix
@pytest.mark.parametrize(("blow", "status"), [("SIGKILL", -9), ("SIGINT", 130), ("SIGTERM", 130)])
def test_a_download_that_is_stopped_is_resumed(cli, server, stored, blow, status):
    half_sent, over = threading.Event(), threading.Event()

    def stall(asker):
        asker.reply(200, BODY[:-1000], Content_Length=len(BODY))
        half_sent.set()
        over.wait(60)

    server.tricks[PATH] = [stall]
    partial = stored.parent.parent / "partial" / stored.name
    with cli.start("fetch", "a") as running:
        assert half_sent.wait(60)
        while not partial.stat().st_size:
            over.wait(0.01)
        running.send_signal(getattr(signal, blow))
        assert running.wait() == status
    over.set()
    assert not stored.exists()
    cli("fetch", "a")
    assert stored.read_bytes() == BODY
    assert "Range" in server.requests[-1][1]


@posix
def test_a_full_disk_during_a_download(cli, stored):
    assert "Free some disk" in cli("fetch", "a", status=3, preexec_fn=disk_full_at(100_000)).stderr
    assert not stored.exists()
    cli("fetch", "a")
    assert stored.read_bytes() == BODY


def test_four_processes_on_one_store_download_once(cli, server, stored):
    four = [cli.start("fetch", "a") for _ in range(4)]
    said = [one.communicate() for one in four]
    assert [one.returncode for one in four] == [0] * 4, said
    assert stored.read_bytes() == BODY
    assert len(server.requests) == 1


def test_a_file_that_fetch_refuses_is_not_kept(cli, tmp_path):
    cut_short = cli.write("PK", "android-ndk-r20b-linux-x86_64.zip")
    assert "but the lock has" in cli("fetch", "--add", cut_short, status=2).stderr
    assert not list((tmp_path / "cache").glob("sha256/[0-9a-f]*"))


def test_a_file_that_fetch_accepts_is_kept(cli, stored, tmp_path):
    (cli.folder / "download").write_bytes(BODY)
    cli("fetch", "--add", "download")
    assert stored.read_bytes() == BODY
    assert (tmp_path / "cache/added" / stored.name).exists()
