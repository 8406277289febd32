"""Locking models and data sets, against a loopback Hub."""

import hashlib
import json
import re
import shutil

import pytest

from envbuild.base import paths
from envbuild.check.digests import check_digests
from envbuild.errors import HostError, InputError
from envbuild.lock import file as lock_file
from envbuild.lock.diff import changes
from envbuild.lock.environment import Upgrade
from envbuild.publish.bundle import manifest
from envbuild.sources.huggingface import resolver
from envbuild.workspace import open_workspace
from tests.conftest import Cli

FILES = {
    "config.json": b"{}",
    "pooling/config.json": b"{}",
    "a b#?%41 词.txt": b"words",
    "model.safetensors": b"weights",
    "onnx/model.onnx": b"other weights",
}


def matrix(entry="huggingface: lab/net", rest=""):
    return f"environments:\n  a:\n    data:\n      net: {{{entry}}}\n    checks: {{name: c, run: ls}}\n{rest}"


def hashes(files):
    return {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}


def locked_hashes(locked):
    return {path: file.sha256 for path, file in locked.data["net"].by_path.items()}


def commit_of(locked, name="net"):
    (commit,) = {file.version for file in locked.data[name].files}
    return commit


def fetch(stack):
    with open_workspace(stack.matrix, locked=True) as workspace:
        files = workspace.lock["a"].data["net"].by_path
        return {path: workspace.fetcher.path(file).read_bytes() for path, file in files.items()}


def test_a_model_is_locked_by_commit_and_hashes_without_downloading_its_weights(stack, hub):
    commit = hub.commit("lab/net", FILES)
    locked = stack.lock(matrix())
    assert (commit_of(locked), locked_hashes(locked)) == (commit, hashes(FILES))
    assert not hub.cdn.requests
    assert "127.0.0.1" not in stack.lock_text()
    hub.commit("lab/net", {"config.json": b"new"})
    shutil.rmtree(paths.cache_folder())
    assert fetch(stack) == FILES


def test_the_commit_moves_only_when_asked_to(stack, hub):
    old = hub.commit("lab/net", FILES)
    before = stack.lock(matrix())
    new = hub.commit("lab/net", FILES | {"config.json": b"new"})
    tagged = hub.commit("lab/net", {"config.json": b"tagged"}, "refs/pr/1")
    narrowed = stack.lock(matrix("huggingface: lab/net, exclude: onnx/, revision: main"))
    assert (commit_of(narrowed), locked_hashes(narrowed).keys()) == (old, FILES.keys() - {"onnx/model.onnx"})
    assert commit_of(stack.lock(matrix().replace("net:", "renamed:")), "renamed") == old
    assert commit_of(stack.lock(matrix())) == old
    after = stack.lock(upgrade=Upgrade.of(False, ["net"]))
    assert commit_of(after) == new
    assert [one.package for one in changes({"a": before}, {"a": after})] == ["data net/config.json"]
    assert commit_of(stack.lock(matrix("huggingface: lab/net, revision: refs/pr/1"))) == tagged
    assert commit_of(stack.lock(matrix(f"huggingface: lab/net, revision: {old}"))) == old


def test_a_new_environment_takes_the_commit_that_another_has(stack, hub):
    old = hub.commit("lab/net", FILES)
    stack.lock(matrix())
    hub.commit("lab/net", {"config.json": b"new"})
    stack.write(
        "envbuild.yaml", matrix(rest="  b: {data: {same: {huggingface: lab/net, include: '*.json'}}}")
    )
    with open_workspace(stack.matrix) as workspace:
        workspace.update_lock(())
        assert commit_of(workspace.lock["b"], "same") == old


def test_mounted_data_changes_the_checks_and_a_layer_changes_the_image(stack, hub):
    def identities(text, upgrade=None):
        stack.lock(text, upgrade)
        with open_workspace(stack.matrix) as workspace:
            one = workspace.plan.environments["a"]
            return workspace.recipe(one).key, check_digests(one, workspace.lock["a"])["c"]

    hub.commit("lab/net", FILES)
    bare, mounted = identities("environments: {a: {checks: {name: c, run: ls}}}"), identities(matrix())
    layer = identities(matrix("huggingface: lab/net, layer: true"))
    hub.commit("lab/net", FILES | {"model.safetensors": b"trained further"})
    new_layer, new_mounted = identities(None, Upgrade.of(False, ["net"])), identities(matrix())
    assert bare[0] == mounted[0] == new_mounted[0]
    assert len({bare[0], layer[0], new_layer[0]}) == len({bare[1], mounted[1], new_mounted[1]}) == 3


@pytest.mark.parametrize("saved", [False, True])
def test_the_token_goes_to_the_endpoint_and_nowhere_else(stack, hub, server, tmp_path, monkeypatch, saved):
    hub.commit("lab/net", FILES)
    hub.token = "hf_s3cret"
    settings = json.loads(paths.config_file().read_text())
    settings["mirrors"]["huggingface"], settings["defaults"] = f"{server.url}/mirror", True
    paths.config_file().write_text(json.dumps(settings))
    (tmp_path / "netrc").write_text("default login ada password other")
    stack.write("envbuild.yaml", matrix())
    user = Cli(stack.folder, NETRC=tmp_path / "netrc")
    assert "HF_TOKEN" in user("lock", status=2).stderr
    if saved:
        (tmp_path / "hf").mkdir(exist_ok=True)
        (tmp_path / "hf/token").write_text("hf_s3cret\n")
    else:
        user.variables["HF_TOKEN"] = "hf_s3cret"
        monkeypatch.setenv("HF_TOKEN", "hf_s3cret")
    said = user("lock").stderr
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert fetch(stack) == FILES
    assert server.requests
    assert hub.cdn.requests
    assert "s3cret" not in repr([server.requests, hub.cdn.requests, said, stack.lock_text()])


def test_a_mirror_in_the_settings_serves_alone(stack, hub, monkeypatch, server):
    hub.commit("lab/net", FILES)
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"{server.url}/hub")
    settings = json.loads(paths.config_file().read_text())
    settings["mirrors"]["huggingface"] = hub.url
    paths.config_file().write_text(json.dumps(settings))
    stack.lock(matrix())
    assert fetch(stack) == FILES
    assert not server.requests


def test_the_proxy_of_the_settings_is_used(stack, hub, monkeypatch):
    hub.commit("lab/net", {"config.json": b"{}"})
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", "http://hub.example")
    settings = json.loads(paths.config_file().read_text())
    paths.config_file().write_text(json.dumps(settings | {"proxy": hub.url}))
    assert locked_hashes(stack.lock(matrix())) == hashes({"config.json": b"{}"})


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("huggingface: lab/nett", "Check the name"),
        ("huggingface: lab/net, revision: v9", "lab/net at v9"),
        (
            "huggingface: lab/net, include: [config.json, model.safetensor]",
            "Did you mean 'model.safetensors'",
        ),
        ("huggingface: lab/net, exclude: '*'", "no file of lab/net is left"),
        ("huggingface: lab/odd", "unusable path '../up'"),
        ("huggingface: lab/many", "over the limit of 6"),
    ],
)
def test_what_cannot_be_locked_is_refused_at_its_line(stack, hub, monkeypatch, entry, words):
    monkeypatch.setattr(resolver, "MAX_FILES", 6)
    hub.commit("lab/net", FILES)
    hub.commit("lab/odd", {"../up": b""})
    hub.commit("lab/many", {str(number): b"" for number in range(7)})
    with pytest.raises(InputError, match=r"envbuild\.yaml:4: ") as refused:
        stack.lock(matrix(entry))
    assert words in str(refused.value)


def test_a_server_that_sends_other_bytes_than_it_lists_is_not_believed(stack, hub):
    commit = hub.commit("lab/net", FILES)
    path = f"/lab/net/resolve/{commit}/config.json"
    hub.server.files[path] = b"[]"
    with pytest.raises(HostError, match="not the one which it lists"):
        stack.lock(matrix())
    hub.server.files[path] = b"{}"
    stack.lock()
    hub.cdn.files = dict.fromkeys(hub.cdn.files, b"weighty")
    with pytest.raises(HostError, match="locked SHA-256"):
        fetch(stack)


def test_a_socks_proxy_and_a_mangled_token_are_named(stack, hub, monkeypatch):
    hub.commit("lab/net", FILES)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    assert "SOCKS" in stack.refusal(matrix())
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN", "\u201chf_a\u201d")
    assert "token has characters" in stack.refusal()
    monkeypatch.delenv("HF_TOKEN")
    assert locked_hashes(stack.lock()) == hashes(FILES)


def test_hf_hub_offline_makes_no_connection(stack, hub, monkeypatch):
    hub.commit("lab/net", FILES)
    stack.lock(matrix())
    hub.server.requests.clear()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for attempt in (lambda: fetch(stack), lambda: stack.lock(matrix("huggingface: lab/other"))):
        with pytest.raises(HostError, match="HF_HUB_OFFLINE"):
            attempt()
    assert not hub.server.requests


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: re.sub(r' *"model.onnx \w+ huggingface",\n', "", text),
        lambda text: re.sub(r' *"model.safetensors \w+ huggingface": .*\n', "", text),
        lambda text: text.replace('"include: *"', '"include: **"'),
    ],
)
def test_a_damaged_list_is_noticed_and_repaired_at_the_same_commit(stack, hub, damage):
    hub.commit("lab/net", FILES)
    stack.lock(matrix("huggingface: lab/net, include: '*'"))
    sound = stack.lock_text()
    hub.commit("lab/net", {"config.json": b"new"})
    stack.write("envbuild.lock", damage(sound).encode())
    with pytest.raises(lock_file.DamagedLockError):
        stack.lock()
    with open_workspace(stack.matrix) as workspace:
        workspace.update_lock(())
    assert stack.lock_text() == sound


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("/onnx/model.onnx", "/../../model.onnx", "with relative paths"),
        (r'(?<="version": ")\w{40}|(?<=/resolve/)\w{40}', "../../..", "with relative paths"),
        ('"kind": "huggingface"', '"kind": "url"', "from huggingface"),
    ],
)
def test_a_locked_path_that_leaves_its_folder_is_refused(stack, hub, old, new, said):
    hub.commit("lab/net", FILES)
    stack.lock(matrix("huggingface: lab/net, include: '*'"))
    stack.write("envbuild.lock", re.sub(old, new, stack.lock_text()).encode())
    assert f"should list files {said}" in stack.refusal()


def test_an_address_is_pinned_and_its_query_stays_out_of_the_lock(stack, server):
    server.tricks["/t/rows.csv"] = [lambda asker: asker.reply(200, asker.path.encode())] * 3
    address = f"{server.url}/t/rows.csv?id=1&key=s3cret#s3cret"
    stack.lock(matrix(f"url: '{address}'"))
    shutil.rmtree(paths.cache_folder())
    assert fetch(stack) == {"rows.csv": b"/t/rows.csv?id=1&key=s3cret"}
    with open_workspace(stack.matrix) as workspace:
        one = workspace.plan.environments["a"]
        saved = manifest.save(one, workspace.recipe(one), lambda content: hashlib.sha256(content).hexdigest())
    assert "s3cret" not in stack.lock_text() + saved.model_dump_json()
    stack.lock(matrix(f"url: '{address.replace('id=1', 'id=2')}'"))
    assert fetch(stack) == {"rows.csv": b"/t/rows.csv?id=2&key=s3cret"}


def test_an_address_with_a_hash_is_locked_without_a_download(stack, server):
    server.files["/rows.csv"] = b"changed"
    stack.lock(matrix(f"url: {server.url}/rows.csv, sha256: {hashlib.sha256(b'rows').hexdigest()}"))
    assert not server.requests
    with pytest.raises(HostError, match="locked SHA-256"):
        fetch(stack)
