"""Downloads, against loopback servers that misbehave."""

import os
import ssl
from dataclasses import replace

import pytest
import trustme

from envbuild.base.cancellation import Cancellation
from envbuild.errors import HostError
from envbuild.net import retry
from envbuild.store.artifact import Artifact
from tests.support.fetching import fetcher_for
from tests.support.packages import sha256
from tests.support.server import Server

BODY = bytes(range(256)) * 400
FILE = Artifact(
    kind="deb",
    name="git",
    repository="debian",
    path="pool/git.deb",
    sha256=sha256(BODY),
    size=len(BODY),
    snapshot="20260101T000000Z",
)
PATH = "/pool/git.deb"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "ORDINARY", replace(retry.ORDINARY, first_pause=0.001))


@pytest.fixture
def fetch(server, tmp_path):
    server.files[PATH] = BODY
    return lambda **settings: fetcher_for(tmp_path, {"debian": server.url}, **settings).path(FILE)


def test_a_stored_file_is_not_fetched_again(server, fetch):
    assert fetch().read_bytes() == fetch(offline=True).read_bytes() == BODY
    assert len(server.requests) == 1


@pytest.mark.parametrize("damage", [BODY[:-1], b"x" + BODY[1:]], ids=["truncated", "corrupt"])
def test_a_damaged_store_file_is_fetched_again(fetch, damage):
    fetch().write_bytes(damage)
    assert fetch().read_bytes() == BODY


def test_a_broken_transfer_resumes(server, fetch):
    server.tricks[PATH] = [lambda asker: asker.reply(200, BODY[:5000], Content_Length=len(BODY))]
    assert fetch().read_bytes() == BODY
    assert server.requests[1][1]["Range"] == "bytes=5000-"


@pytest.mark.parametrize("left", [b"junk", BODY + b"junk"], ids=["wrong", "too long"])
def test_a_bad_partial_file_is_started_over(fetch, tmp_path, left):
    (tmp_path / "partial").mkdir()
    (tmp_path / "partial" / FILE.sha256).write_bytes(left)
    assert fetch().read_bytes() == BODY
    assert not (tmp_path / "partial" / FILE.sha256).exists()


def test_retries_back_off_and_honour_retry_after(server, tmp_path):
    server.files[PATH] = BODY
    server.tricks[PATH] = [
        lambda asker: asker.reply(503),
        lambda asker: asker.reply(500),
        lambda asker: asker.reply(429, Retry_After=7),
    ]
    pauses, cancellation = [], Cancellation()
    cancellation.sleep = pauses.append
    fetcher = fetcher_for(tmp_path, {"debian": server.url}, cancellation=cancellation)
    assert fetcher.path(FILE).read_bytes() == BODY
    assert pauses[:3] == [0.001, 0.002, 7]


def test_mirrors_are_tried_in_order_past_a_404_a_wrong_hash_and_an_endless_file(server, tmp_path):
    server.files |= {f"/wrong{PATH}": BODY[::-1], f"/long{PATH}": BODY * 2, f"/good{PATH}": BODY}
    order = ["gone", "wrong", "long", "good"]
    fetcher = fetcher_for(tmp_path, {"debian": [f"{server.url}/{name}" for name in order]})
    assert fetcher.path(FILE).read_bytes() == BODY
    assert list(dict.fromkeys(path.split("/")[1] for path, _ in server.requests)) == order


def test_with_no_source_the_error_names_the_file_and_the_relock_but_no_password(server, tmp_path):
    fetcher = fetcher_for(tmp_path, {"debian": server.url.replace("//", "//me:hunter2@")})
    with pytest.raises(HostError, match=r"(?s)git\.deb.*404.*lock --upgrade-package git") as failed:
        fetcher.path(FILE)
    assert "hunter2" not in str(failed.value)


def test_offline_makes_no_connection(server, fetch):
    with pytest.raises(HostError, match=r"git\.deb is not in the store"):
        fetch(offline=True)
    assert not server.requests


def test_netrc_logins(server, fetch, tmp_path, monkeypatch):
    server.login = b"me:hunter2"
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with pytest.raises(HostError, match="netrc"):
        fetch()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password hunter2\n")
    assert fetch().read_bytes() == BODY


@pytest.mark.parametrize("where", ["settings", "environment"])
def test_a_proxy_is_used(server, tmp_path, monkeypatch, where):
    server.files[PATH] = BODY
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv(*(("http_proxy", server.url) if where == "environment" else ("no_proxy", "elsewhere")))
    settings = {"proxy": server.url} if where == "settings" else {}
    with Server() as empty:
        assert fetcher_for(tmp_path, {"debian": empty.url}, **settings).path(FILE).read_bytes() == BODY
        assert not empty.requests


def test_a_custom_ca_bundle(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Server(tls) as server:
        server.files[PATH] = BODY
        with pytest.raises(HostError, match="ca_bundle"):
            fetcher_for(tmp_path, {"debian": server.url}).path(FILE)
        trusting = fetcher_for(tmp_path, {"debian": server.url}, ca_bundle=str(tmp_path / "ca.pem"))
        assert trusting.path(FILE).read_bytes() == BODY
