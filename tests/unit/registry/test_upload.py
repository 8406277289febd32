"""Debian's registry cannot resume an upload, so a small one that follows the specification stands in."""

import hashlib
import random
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

from envbuild.base.cancellation import Cancellation
from envbuild.errors import HostError, InputError
from envbuild.net import retry
from envbuild.net.http import Http
from envbuild.net.settings import Settings
from envbuild.registry import upload
from envbuild.registry.client import Registries
from envbuild.registry.manifests import describe
from envbuild.store.blobs import Store
from tests.support.server import LoopbackServer

CONTENT = random.Random(0).randbytes(300_000)
BLOB = describe("layer", CONTENT)


class Uploads(LoopbackServer):
    def __init__(self):
        super().__init__(_Uploading)
        self.sessions, self.blobs, self.received = [], {}, 0
        self.cut_after = None
        """How many bytes of each PATCH it reads before it hangs up."""
        self.resumes = "well"
        self.tricks = {}
        """For each method, the answers that come first. None is carried out, but not answered."""
        self.elsewhere = ""
        self.logins = []

    def handle_error(self, *_):
        pass


class _Uploading(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        if self.rfile.peek(1)[:1].isalpha():
            super().handle()

    def reply(self, status, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": 0, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        tricks = self.server.tricks.get(self.command)
        self.server.logins.append((self.headers["Host"], self.headers["Authorization"]))
        answer = tricks.pop(0) if tricks and tricks[0] else self.act()
        if tricks and not tricks[0]:
            tricks.pop(0)
        elif answer:
            self.reply(*answer)

    do_HEAD = do_POST = do_PATCH = do_PUT = do_GET

    def act(self):
        server, url = self.server, urlsplit(self.path)
        name = url.path.rpartition("/")[2]
        if self.command == "POST":
            server.sessions.append(bytearray())
            name = str(len(server.sessions) - 1)
        elif not name.isdigit():
            return (200 if name in server.blobs else 404,)
        if (data := server.sessions[int(name)]) is None:
            return (404,)
        if self.command == "PUT":
            digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
            if parse_qs(url.query) != {"state": ["a b"], "digest": [digest]}:
                return (400,)
            server.blobs[digest], server.sessions[int(name)] = bytes(data), None
            return (201,)
        if self.command == "GET" and server.resumes == "never":
            return (405,)
        if self.command == "PATCH":
            size = int(self.headers["Content-Length"])
            if self.headers["Content-Range"] != (f"{len(data)}-{len(data) + size - 1}" if data else None):
                return (416,)
            # Only the first upload is cut.
            part = self.rfile.read(min(size, server.cut_after or size) if name == "0" else size)
            server.received += len(part)
            data[0 if server.resumes == "wrongly" else len(data) :] = part
            if len(part) < size:
                return None
        place = f"{server.elsewhere}/v2/demo/blobs/uploads/{name}?state=a%20b"
        return 204 if self.command == "GET" else 202, {
            "Location": place,
            "Range": f"0-{max(len(data) - 1, 0)}",
        }


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setattr(upload, "PATIENT", retry.Backoff(4, 0.001, 360))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with Uploads() as server:
        server.host = f"127.0.0.1:{server.server_port}"

        def send(report=lambda _: None):
            with closing(Registries(Http(Settings(), Cancellation()), Store(tmp_path), None)) as registries:
                server.repository = repository = registries.repository(f"{server.host}/demo", push=True)
                upload.Upload(
                    repository, BLOB, lambda start: iter([CONTENT[start:]]), tmp_path / "note", report
                ).run()
            assert server.blobs == {BLOB.digest: CONTENT} and not (tmp_path / "note").exists()

        server.send = send
        yield server


def test_no_byte_is_sent_twice_however_often_the_connection_breaks(registry):
    registry.cut_after = 40_000
    registry.send()
    assert registry.received == len(CONTENT)


def test_a_later_process_resumes(registry, tmp_path):
    registry.cut_after, registry.tricks["GET"] = 100_000, [(200,), *[(503,)] * 3]
    with pytest.raises(HostError, match="HTTP 503"):
        registry.send()
    assert (tmp_path / "note").stat().st_mode & 0o077 == 0
    registry.send()
    assert registry.received == len(CONTENT)


@pytest.mark.parametrize("resumes", ["never", "wrongly"])
def test_it_starts_again_where_resuming_does_not_work(registry, resumes):
    registry.cut_after, registry.resumes = 200_000, resumes
    registry.send()
    assert len(registry.sessions) == 2


def test_a_lost_answer_does_not_cost_another_upload(registry):
    registry.tricks = {"PATCH": [None], "PUT": [None]}
    registry.send()
    assert registry.received == len(CONTENT)


def test_it_waits_as_long_as_it_is_asked_to(registry, monkeypatch):
    pauses = []
    monkeypatch.setattr(Cancellation, "sleep", lambda _, seconds: pauses.append(seconds))
    registry.tricks["PUT"] = [(429, {"Retry-After": "7"})]
    registry.send()
    assert 7 in pauses and registry.received == len(CONTENT)


def test_the_login_stays_with_the_registry_when_it_hands_an_upload_on(registry, tmp_path):
    (tmp_path / "config.json").write_text(f'{{"auths": {{"{registry.host}": {{"auth": "YTpi"}}}}}}')
    other = f"localhost:{registry.server_port}"
    registry.elsewhere, registry.tricks["GET"] = (
        f"http://{other}",
        [(401, {"WWW-Authenticate": "Negotiate, Basic"})],
    )
    registry.send()
    assert set(registry.logins[1:]) == {(registry.host, "Basic YTpi"), (other, None)}


def test_a_registrys_limits_are_named_and_not_tried_again(registry, monkeypatch):
    monkeypatch.setitem(upload.LIMITS, registry.host, upload.Limits(1000, 0.3))
    registry.cut_after, registry.resumes = 1, "never"
    with pytest.raises(HostError, match=r"allows 0\.3 s for a layer"):
        registry.send(lambda _: time.sleep(0.4))
    assert len(registry.sessions) <= 1
    upload.require_fit(registry.repository, "it", 1000)
    with pytest.raises(InputError, match="at most 1 kB"):
        upload.require_fit(registry.repository, "it", 1001)


@pytest.mark.parametrize("location", ["foo:bar", "http://127.0.0.1:x/", "http://[", ""])
@pytest.mark.parametrize("status", [202, 307])
def test_an_address_that_is_not_valid_is_a_clear_error(registry, status, location):
    registry.tricks["POST"] = [(status, {"Location": location})]
    with pytest.raises(HostError, match=r"address|HTTP 307"):
        registry.send()


def test_a_write_that_a_redirect_turns_into_a_read_is_no_success(registry):
    registry.tricks["PUT"] = [(302, {"Location": "0"})]
    with pytest.raises(HostError, match="redirects a write"):
        registry.send()
