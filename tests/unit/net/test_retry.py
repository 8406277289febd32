"""Mirrors that are slow, silent or down."""

import gzip
from contextlib import ExitStack

import pytest

from envbuild.base.cancellation import Cancellation
from envbuild.errors import HostError
from envbuild.net.http import first_of
from envbuild.store.artifact import Artifact
from tests.support.fetching import closed_port, connections_for, fetcher_for
from tests.support.packages import sha256
from tests.support.server import STALLS, Server, slowly

pytestmark = pytest.mark.usefixtures("impatient")
BODY = bytes(range(256)) * 300


def add(server, body=BODY, name="a"):
    server.files[f"/{name}"] = body
    return Artifact(kind="deb", name=name, repository="r", path=name, sha256=sha256(body), size=len(body))


@pytest.fixture
def bad():
    with Server() as running:
        yield running


@pytest.mark.parametrize("stall", STALLS)
def test_a_download_leaves_a_stalling_mirror_and_says_so(bad, server, tmp_path, capsys, stall):
    bad.always = STALLS[stall]
    secret = bad.url.replace("//", "//me:hunter2@") + "/hunter2"
    assert fetcher_for(tmp_path, {"r": [secret, server.url]}).path(add(server)).read_bytes() == BODY
    said = capsys.readouterr().err
    assert f"{bad.url}: it sent " in said and "trying another address" in said and "hunter2" not in said


@pytest.mark.parametrize("stall", ["trickles headers", "trickles"])
def test_a_document_leaves_a_stalling_folder_for_another_on_the_same_server(server, tmp_path, stall):
    server.tricks["/bad/page"] = [STALLS[stall]]
    server.always = lambda asker: asker.reply(200, gzip.compress(b"text"), Content_Encoding="gzip")
    http, roots = connections_for(tmp_path, {}).http, [f"{server.url}/bad", f"{server.url}/good"]
    assert first_of(roots, lambda root: http.read(f"{root}/page").content, "a page") == b"text"


def test_a_dead_mirror_is_not_waited_for_again_with_each_file(bad, server, tmp_path, capsys):
    bad.always = STALLS["silent"]
    files = [add(server, b"%d" % number, f"f{number}") for number in range(60)]
    fetcher = fetcher_for(tmp_path, {"r": [bad.url, server.url]})
    fetcher.start(files)
    assert [int(fetcher.path(file).read_bytes()) for file in files] == list(range(60))
    assert len(bad.requests) <= 8
    assert capsys.readouterr().err.count(f"{bad.url}:") == 1


def test_a_dead_mirror_of_urls_is_remembered_too(bad, server, tmp_path):
    bad.always = STALLS["silent"]
    fetcher = fetcher_for(tmp_path, {"https://vendor.example": [bad.url, server.url]})
    for name in "ab":
        file = add(server, name.encode(), name)
        assert fetcher.pin(f"https://vendor.example/{name}", name) == (file.sha256, 1)
    assert len(bad.requests) == 1


@pytest.mark.parametrize("others", [[], ["slow"], ["lacks it"], ["trickles"]], ids=str)
def test_a_slow_mirror_finishes_if_no_other_is_better(server, tmp_path, others):
    server.always, file = slowly(10_000), add(server, BODY[:6000])
    with ExitStack() as stack:
        servers = [server, *(stack.enter_context(Server()) for _ in others)]
        for kind, other in zip(others, servers[1:], strict=True):
            other.files = server.files
            other.always = {"slow": slowly(10_000), "lacks it": lambda one: one.reply(404), **STALLS}[kind]
        fetcher = fetcher_for(tmp_path, {"r": [one.url for one in servers]})
        assert fetcher.path(file).read_bytes() == BODY[:6000]


def test_a_refused_connection_is_retried(tmp_path):
    port, cancellation = closed_port(), Cancellation()
    with ExitStack() as stack:
        cancellation.sleep = lambda _seconds: add(stack.enter_context(Server(port=port)))
        fetcher = fetcher_for(tmp_path, {"r": f"http://127.0.0.1:{port}"}, cancellation=cancellation)
        file = Artifact(kind="deb", name="a", repository="r", path="a", sha256=sha256(BODY))
        assert fetcher.path(file).read_bytes() == BODY


def test_a_mirror_that_asks_for_a_long_pause_is_left_for_another(bad, server, tmp_path):
    bad.always = lambda asker: asker.reply(429, Retry_After=100)
    assert fetcher_for(tmp_path, {"r": [bad.url, server.url]}).path(add(server)).read_bytes() == BODY
    assert len(bad.requests) == 1


def test_a_pause_too_long_to_wait_for_is_reported_and_still_honoured(server, tmp_path):
    server.always = lambda asker: asker.reply(429, Retry_After=3600)
    fetcher = fetcher_for(tmp_path, {"r": server.url})
    for name in "ab":
        with pytest.raises(HostError, match="asks for a pause of 3600 s"):
            fetcher.path(add(server, name.encode(), name))
    assert len(server.requests) == 1


def test_a_silent_server_does_not_delay_cancelling(server, tmp_path):
    cancellation = Cancellation()
    server.always = lambda asker: (cancellation.cancel(), STALLS["silent"](asker))
    with pytest.raises(KeyboardInterrupt):
        fetcher_for(tmp_path, {"r": server.url}, cancellation=cancellation).path(add(server))


def test_a_host_that_the_proxy_forbids_is_asked_for_once(server, tmp_path, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "elsewhere")
    server.always = lambda asker: asker.reply(403)
    fetcher = fetcher_for(tmp_path, {"r": f"https://127.0.0.1:{closed_port()}"}, proxy=server.url)
    with pytest.raises(HostError, match="the proxy forbids it"):
        fetcher.path(add(server))
    assert len(server.requests) == 1
