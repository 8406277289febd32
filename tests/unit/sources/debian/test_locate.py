"""The first build on a host that is not Debian, with stand-ins for the public addresses."""

import threading

import pytest

from envbuild.base import paths
from envbuild.base.cancellation import Cancellation
from envbuild.errors import HostError
from envbuild.lock.file import lock_path, read_lock
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings
from envbuild.sources.debian import locate
from tests.support.fetching import closed_port, fetcher_for
from tests.support.packages import sha256
from tests.support.server import STALLS


@pytest.fixture(scope="module")
def files():
    """Some of the shipped lock's files. Each has its path as its content, which needs no download."""
    locked = read_lock(lock_path(paths.default_matrix()))["cpu"].section("debian").files()
    return [one.model_copy(update={"sha256": sha256(one.path.encode()), "size": None}) for one in locked][:20]


def put(server, files, snapshot=False):
    for file in files:
        server.files[f"/debian{f'/{file.snapshot}' * snapshot}/{file.path}"] = file.path.encode()


@pytest.fixture
def pauses():
    return []


@pytest.fixture
def fetch(tmp_path, public, pauses):
    cancellation = Cancellation()
    cancellation.sleep = pauses.append
    fetcher = fetcher_for(tmp_path, {}, defaults=True, cancellation=cancellation)

    def fetch(files):
        fetcher.start(files)
        for file in files:
            assert fetcher.path(file).read_text() == file.path

    return fetch


@pytest.mark.parametrize("archive", ["debian", "debian-security"])
def test_public_mirrors_come_before_old_releases_and_the_snapshot_archive(monkeypatch, archive):
    monkeypatch.setattr(locate, "debian_mirrors", lambda _archive: [])
    *mirrors, old, snapshot = locate.roots(Mirrors(Settings()), archive, "STAMP")
    assert len({mirror.split("/")[2] for mirror in mirrors}) >= 3
    assert all(root.startswith("https://") and root.endswith(f"/{archive}") for root in (*mirrors, old))
    assert old.startswith("https://archive.") and snapshot.endswith(f"/{archive}/STAMP")


def test_without_defaults_only_the_addresses_in_the_settings_are_tried():
    def roots(**mirrors):
        settings = Settings(defaults=False, mirrors={"debian": ("https://a.example",), **mirrors})
        return locate.roots(Mirrors(settings), "debian", "STAMP")

    assert roots() == ["https://a.example"]
    named = {"debian-snapshot": ("https://c.example/",), "debian-old-releases": ("https://b.example",)}
    assert roots(**named)[1:] == ["https://b.example/debian", "https://c.example/debian/STAMP"]


def test_only_files_that_a_point_release_removed_come_from_the_snapshot_archive(public, files, fetch):
    put(public.first, files[6:])
    put(public.second, files[3:])
    put(public.snapshot, files, snapshot=True)
    fetch(files)
    assert sorted(path.split("/", 3)[3] for path, _ in public.snapshot.requests) == sorted(
        file.path for file in files[:3]
    )


def test_a_release_that_has_moved_comes_from_the_archive_of_old_releases(public, files, fetch):
    put(public.old_releases, files)
    fetch(files)
    assert not public.snapshot.requests


@pytest.mark.usefixtures("impatient")
def test_a_dead_mirror_is_not_preferred_to_the_snapshot_archive(public, files, fetch):
    public.first.always = STALLS["silent"]
    put(public.snapshot, files, snapshot=True)
    fetch(files)
    assert len(public.first.requests) <= 8


def test_the_snapshot_archive_gets_one_connection_and_long_pauses(public, files, fetch, pauses, capsys):
    put(public.snapshot, files, snapshot=True)
    busy, overlaps = threading.Lock(), []
    refusals = {2: {}, 3: {}, 9: {"Retry_After": 300}}

    def throttle(asker):
        if not busy.acquire(blocking=False):
            overlaps.append(asker.path)
            return asker.reply(503)
        public.snapshot.closed.wait(0.01)
        headers = refusals.get(len(public.snapshot.requests))
        busy.release()
        return asker.serve() if headers is None else asker.reply(429, **headers)

    public.snapshot.always = throttle
    fetch(files)
    assert not overlaps
    assert pauses[:3] == [5, 10, 300]
    assert "HTTP 429; trying again in 300 s" in capsys.readouterr().err


def test_when_all_fail_each_address_is_listed_and_the_queue_does_not_wait_again(public, files, fetch):
    public.snapshot.always = lambda asker: asker.reply(503)
    for file in files[:3]:
        with pytest.raises(HostError) as failed:
            fetch([file])
        lines = failed.value.cause.splitlines()
        assert [line.rpartition(": ")[2] for line in lines[1:]] == ["HTTP 404"] * 3 + ["HTTP 503"]
        assert f"--upgrade-package {file.name}" in failed.value.way_out
    assert len(public.snapshot.requests) == 6


@pytest.mark.usefixtures("impatient")
def test_with_no_network_the_advice_is_not_to_lock_again(tmp_path, files):
    with pytest.raises(HostError, match="connection refused") as failed:
        fetcher_for(tmp_path, {"debian": f"http://127.0.0.1:{closed_port()}"}).path(files[0])
    assert "proxy" in failed.value.way_out and "upgrade" not in failed.value.way_out
