"""What `clean` takes for envbuild's own. A loopback server stands in for the engine."""

import json
from contextlib import closing

import docker

from envbuild.build.clean.engine_items import engine_items
from envbuild.engine.client import Engine
from envbuild.store.blobs import Store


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
