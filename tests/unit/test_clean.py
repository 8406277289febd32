"""What `clean` takes for envbuild's own. A loopback server stands in for the engine."""

import json
from contextlib import closing

import docker

from envbuild.build.clean.engine_items import engine_items
from envbuild.build.clean.store_items import cache_items
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult, Verdict
from envbuild.engine.client import Engine
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.store.blobs import Store


def test_check_results_are_freed_only_with_all(cli, tmp_path):
    (environment,) = make_plan(load_matrix(cli.write("environments: {bare: {}}"))).select(())
    store = Store(tmp_path / "store")
    VerdictRecord(store, environment, None, "sha256:aa").add(
        CheckResult("versions", Verdict("passed"), 1.0, None)
    )

    (item,) = (item for item in cache_items(store.root) if item.count)
    assert (item.title, item.precious) == ("check results", True)
    item.free()
    assert not list(store.root.rglob("*.json"))


def test_a_killed_clusters_nodes_and_network_go_and_a_running_one_stays(server, tmp_path, monkeypatch):
    def node(name, state):
        return {"Id": f"{name}-node", "State": state, "NetworkSettings": {"Networks": {name: {}}}}

    answers = {
        "containers/json": [node("killed", "exited"), node("alive", "running")],
        "networks": [{"Name": "killed"}, {"Name": "alive"}],
        "images/json": [],
        "system/df": {},
        "version": {},
    }
    server.files = {f"/v1.41/{path}": json.dumps(answer).encode() for path, answer in answers.items()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Engine(docker.APIClient(server.url, version="1.41"))) as engine:
        for item in engine_items(engine, Store(tmp_path)):
            item.free()
    assert server.deleted == ["/v1.41/containers/killed-node", "/v1.41/networks/killed"]


def test_a_file_that_fetch_refuses_is_not_kept(cli, tmp_path):
    cut_short = cli.write("PK", "android-ndk-r20b-linux-x86_64.zip")
    assert "but the lock has" in cli("fetch", "--add", cut_short, status=2).stderr
    assert not any(item.count for item in cache_items(tmp_path / "cache"))
