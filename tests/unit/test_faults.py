"""Kills, a full disk, rivals and bad bundles, on a scratch store. After each, the next run succeeds."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from envbuild import paths
from envbuild.lock import file as lock_file
from envbuild.store.artifact import Artifact
from tests.support.packages import sha256, tar

posix = pytest.mark.skipif(sys.platform == "win32", reason="it uses POSIX signals and limits")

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


def disk_full_at(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@posix
def test_a_full_disk_during_a_download(cli, stored):
    assert "Free some disk" in cli("fetch", "a", status=3, preexec_fn=disk_full_at(100_000)).stderr
    assert not stored.exists()
    cli("fetch", "a")
    assert stored.read_bytes() == BODY


@posix
def test_a_full_disk_or_a_kill_during_a_lock_write_keeps_the_old_lock(cli):
    path = cli.folder / "envbuild.lock"
    path.write_bytes(old := paths.default_matrix().with_suffix(".lock").read_bytes())
    cli.write("environments: {a: }")
    cli("lock", status=3, preexec_fn=disk_full_at(1000))
    assert path.read_bytes() == old
    # The kill comes at the last moment: all is written, and the rename is next.
    program = (
        "import os, sys; from envbuild.__main__ import main; sys.argv[1:] = ['lock']; "
        "sys.addaudithook(lambda event, _: event == 'os.rename' and os.kill(os.getpid(), 9)); main()"
    )
    assert (
        subprocess.run([sys.executable, "-Bc", program], cwd=cli.folder, env=cli.variables).returncode == -9
    )
    assert path.read_bytes() == old
    cli("lock")
    assert list(lock_file.read_lock(path)) == ["a"]


def test_four_processes_on_one_store_download_once(cli, server, stored):
    four = [cli.start("fetch", "a") for _ in range(4)]
    said = [one.communicate() for one in four]
    assert [one.returncode for one in four] == [0] * 4, said
    assert stored.read_bytes() == BODY
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (tar({"../escaped": b"x"}), "leads outside"),
        (tar({"/escaped": b"x"}), "leads outside"),
        (tar({"up/escaped": b"x"}, links=[("up", "..")]), "leads outside"),
        (tar({}, links=[("root", "/")]), "is a link"),
        (tar({f"store/{sha256(b'a')}": b"b"}), "does not have that SHA-256"),
        (tar({f"store/{sha256(BODY)}": BODY})[:5000], "not a whole bundle"),
        (tar({"bundle.json": b'{"version": 3}'}), "Upgrade envbuild"),
        (tar({"bundle.json": b'{"version": 1}'}), "not a whole bundle"),
        (b"just text", "not a readable archive"),
    ],
    ids=["dots", "absolute", "link up", "absolute link", "damaged", "cut short", "newer", "empty", "no tar"],
)
def test_a_bad_bundle_is_refused(cli, content, words):
    (cli.folder / "bad").write_bytes(content)
    assert words in cli("build", "--bundle", "bad", "--offline", status=2).stderr
    assert not list(cli.folder.parent.rglob("escaped"))
