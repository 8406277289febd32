"""An address whose variables, or whose query, the lock does not record."""

import json
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest

from envbuild.base import paths
from envbuild.errors import InputError
from envbuild.workspace import open_workspace
from tests.conftest import Cli
from tests.support.indexes import wheel
from tests.support.packages import sha256

NAME = wheel("d", "1")[0]
ENTRIES = {
    "data": "data: {d: {url: 'URL'}}",
    "layer": "data: {d: {url: 'URL', layer: true}}",
    "input": "checks: [{name: c, run: c, inputs: {d: {url: 'URL'}}}]",
    "pip": "components: {python: 3.11}, pip: ['d @ URL']",
}


def version(number):
    return wheel("d", "1", code=f"v = {number}")[1]


@pytest.fixture
def write(stack, server, monkeypatch):
    def answer(asker):
        query = parse_qs(urlsplit(asker.path).query)
        if query.get("token") == ["expired"]:
            asker.reply(401)
        else:
            asker.reply(404 if query["v"] == ["0"] else 200, version(query["v"][0]))

    def write(query="v=${V}&token=${TOKEN}", kind="data"):
        entry = ENTRIES[kind].replace("URL", f"{server.url}/{NAME}?{query}")
        stack.write("envbuild.yaml", f"environments: {{a: {{{entry}}}}}")

    server.tricks[f"/{NAME}"] = [answer] * 20
    monkeypatch.setenv("V", "1")
    monkeypatch.setenv("TOKEN", "s3cret")
    return write


def locked_hash(stack, **options):
    with open_workspace(stack.matrix, **options) as workspace:
        workspace.ensure_locked(workspace.plan.select(["a"]))
        return next(file.sha256 for file in workspace.lock["a"].files() if file.name == "d")


@pytest.mark.parametrize("is_emptied", [False, True])
@pytest.mark.parametrize("kind", ENTRIES)
def test_a_value_that_chooses_another_file_is_noticed(stack, write, monkeypatch, kind, is_emptied):
    write(kind=kind)
    assert locked_hash(stack) == sha256(version(1))
    if is_emptied:
        shutil.rmtree(paths.cache_folder())
    monkeypatch.setenv("V", "2")
    with pytest.raises(InputError, match="gives another file"):
        locked_hash(stack, locked=True)


def test_the_command_line_reports_it_and_the_upgrade_takes_the_new_file(stack, write, monkeypatch):
    write()
    stack.lock()
    monkeypatch.setenv("V", "2")
    user = Cli(stack.folder)
    said = user("lock", "--check", status=1).stderr + user("fetch", "a", status=2).stderr
    assert said.count("lock --upgrade-package d") == 2 and "s3cret" not in said
    user("lock", "--upgrade-package", "d")
    assert locked_hash(stack, locked=True, offline=True) == sha256(version(2))


def test_an_edit_to_the_query_of_a_wheel_is_noticed(stack, write):
    write("v=1", "pip")
    stack.lock()
    write("v=2", "pip")
    assert "gives another file" in stack.refusal()


def test_a_new_token_is_tried_once_and_leaves_the_lock_as_it_is(stack, write, server, monkeypatch):
    write()
    stack.lock()
    before = stack.lock_text()
    for token, requests in (("s3cret", 0), ("rotated", 1), ("rotated", 0), ("", 0)):
        server.requests.clear()
        monkeypatch.setenv("TOKEN", token)
        stack.lock()
        assert (len(server.requests), stack.lock_text()) == (requests, before)


def test_a_full_store_serves_when_only_a_token_cannot_be_tried(stack, write, monkeypatch):
    write("v=1&token=${TOKEN}")
    stack.lock()
    monkeypatch.setenv("TOKEN", "expired")
    assert locked_hash(stack) == locked_hash(stack, offline=True) == sha256(version(1))


@pytest.mark.parametrize(("value", "offline"), [("2", True), ("0", False)])
def test_another_value_that_cannot_be_tried_is_refused(stack, write, monkeypatch, value, offline):
    write()
    stack.lock()
    monkeypatch.setenv("V", value)
    with pytest.raises(InputError, match="may choose another d"):
        locked_hash(stack, offline=offline)


def test_a_mirror_does_not_answer_for_a_query_that_it_never_sees(stack, write, server, monkeypatch):
    server.files[f"/mirror/{NAME}"] = version(1)
    settings = json.loads(paths.config_file().read_text())
    settings["mirrors"][server.url] = f"{server.url}/mirror"
    paths.config_file().write_text(json.dumps(settings | {"defaults": True}))
    write()
    monkeypatch.setenv("V", "2")
    assert locked_hash(stack) == sha256(version(2))
