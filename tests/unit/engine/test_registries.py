import json
from contextlib import closing

import docker
import pytest

from envbuild.engine.client import Engine
from envbuild.engine.registries import is_insecure

SETTINGS = {
    "IndexConfigs": {"docker.io": {"Secure": True}, "lab.example:5000": {"Secure": False}},
    "InsecureRegistryCIDRs": ["127.0.0.0/8", "192.0.2.0/24"],
}


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:5000", True),
        ("[::1]:5000", True),
        ("lab.example:5000", True),
        ("192.0.2.7:5000", True),
        ("lab.example", False),
        ("localhost.example", False),
        ("198.51.100.7", False),
        ("docker.io", False),
    ],
)
def test_a_registry_is_insecure_only_on_loopback_or_if_the_engine_lists_it(server, host, expected):
    server.files["/v1.41/info"] = json.dumps({"RegistryConfig": SETTINGS}).encode()
    with closing(Engine(docker.APIClient(server.url, version="1.41"))) as engine:
        assert is_insecure(engine, host) is expected
