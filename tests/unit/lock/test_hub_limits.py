"""A Hub that limits its rate, fails, pages its listings, or has very large files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from requests.structures import CaseInsensitiveDict

from envbuild.base.cancellation import Cancellation
from envbuild.errors import HostError
from envbuild.net import health, http
from envbuild.workspace import open_workspace

MATRIX = "environments: {a: {data: {net: {huggingface: lab/net}}}}"
FILES = {"a.json": b"1", "b.json": b"2", "model.bin": bytes(range(250))}


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that envbuild asks for, none of which takes any time."""
    asked = []
    monkeypatch.setattr(Cancellation, "sleep", lambda _self, seconds: asked.append(seconds))
    monkeypatch.setattr(health.MirrorHealth, "pause_left", 0)
    return asked


def refusing(status, **headers):
    return lambda asker: asker.reply(status, **headers)


def fetch(stack):
    with open_workspace(stack.matrix, locked=True) as workspace:
        return workspace.fetcher.path(workspace.lock["a"].data["net"].by_path["model.bin"]).read_bytes()


@pytest.mark.parametrize("path", ["/api/models/lab/net", "/lab/net/resolve/{}/a.json"])
@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([refusing(429, RateLimit='"api";r=0;t=299')] * 5, [300] * 5),
        ([refusing(429, RateLimit='"day";r=9;t=9999, "api";r=0;t=7', Retry_After=2)], [8]),
        ([refusing(503)], [0.5]),
    ],
)
def test_it_waits_as_long_as_the_hub_asks(stack, hub, pauses, path, answers, expected):
    hub.server.tricks[path.format(hub.commit("lab/net", FILES))] = list(answers)
    assert stack.lock(MATRIX).data["net"].by_path.keys() == FILES.keys()
    assert pauses == expected


@pytest.mark.parametrize(("seconds", "cause", "waits"), [(9999, "a pause of 10000 s", 0), (9, "HTTP 429", 5)])
def test_the_waiting_is_bounded(stack, hub, pauses, seconds, cause, waits):
    hub.server.always = refusing(429, RateLimit=f'"api";r=0;t={seconds}')
    assert cause in stack.refusal(MATRIX)
    assert len(pauses) == waits


def test_a_second_try_keeps_the_files_of_the_first(stack, hub):
    commit = hub.commit("lab/net", FILES)
    hub.server.tricks[f"/lab/net/resolve/{commit}/b.json"] = [refusing(403)]
    assert "403" in stack.refusal(MATRIX)
    hub.server.requests.clear()
    stack.lock()
    assert [path for path, _ in hub.server.requests if "/resolve/" in path] == [
        f"/lab/net/resolve/{commit}/b.json"
    ]


def test_every_page_is_read_and_only_the_endpoint_gets_the_token(stack, hub, server, monkeypatch):
    tree = f"/api/models/lab/net/tree/{hub.commit('lab/net', FILES)}"
    *first, last = json.loads(hub.server.files[tree])
    server.files["/page"] = json.dumps([last]).encode()
    link = f'<{server.url}/page?cursor=1>; rel="next"'
    hub.server.tricks[tree] = [lambda asker: asker.reply(200, json.dumps(first).encode(), Link=link)]
    monkeypatch.setenv("HF_TOKEN", "hf_s3cret")
    assert stack.lock(MATRIX).data["net"].by_path.keys() == FILES.keys()
    assert "s3cret" not in repr(server.requests)


def serve_in_ranges(hub, body, longest):
    def answer(asker):
        first, _, last = asker.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        if not last or int(last) - int(first) >= longest:
            asker.reply(400)
            return
        part = body[int(first) : int(last) + 1]
        asker.reply(206, part, Content_Range=f"bytes {first}-{int(first) + len(part) - 1}/{len(body)}")

    hub.cdn.always = answer


def test_a_file_of_over_50_gb_is_asked_for_in_ranges(stack, hub):
    tree = f"/api/models/lab/net/tree/{hub.commit('lab/net', FILES)}"
    hub.server.files[tree] = hub.server.files[tree].replace(b'"size": 250', b'"size": 60000000000')
    serve_in_ranges(hub, FILES["model.bin"], 50 * 10**9)
    stack.lock(MATRIX)
    assert fetch(stack) == FILES["model.bin"]


def test_the_ranges_are_joined_and_a_second_try_goes_on_from_the_last(stack, hub, monkeypatch):
    monkeypatch.setattr(http, "_LONGEST_RESPONSE", 100)
    monkeypatch.setattr(http, "_RANGE_BYTES", 100)
    hub.commit("lab/net", FILES)
    serve_in_ranges(hub, FILES["model.bin"], 100)
    hub.cdn.tricks[next(iter(hub.cdn.files))] = [hub.cdn.always, refusing(403)]
    stack.lock(MATRIX)
    with pytest.raises(HostError, match="403"):
        fetch(stack)
    assert fetch(stack) == FILES["model.bin"]
    assert [asked["Range"][6:] for _, asked in hub.cdn.requests] == ["0-99", "100-199", "100-199", "200-299"]


@given(st.text('rt=;," 0123456789api-'), st.text("0123456789 ,:-GMTJan"))
def test_no_header_gives_a_negative_pause_or_an_exception(limit, after):
    from envbuild.net.retry import asked_pause

    assert (asked_pause(CaseInsensitiveDict({"ratelimit": limit, "retry-after": after})) or 0) >= 0
