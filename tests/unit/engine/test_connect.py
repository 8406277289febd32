"""Finding the engine, with a loopback server that answers as one."""

import hashlib
import json
from contextlib import closing

import pytest

from envbuild.engine.connect import connect
from tests.support.fetching import connections_for


@pytest.fixture
def docker_config(server, tmp_path, monkeypatch):
    """Docker's settings with one context, `lab`, laid out as its command line writes them."""
    server.files["/version"] = json.dumps({"ApiVersion": "1.41"}).encode()
    folder = tmp_path / "contexts/meta" / hashlib.sha256(b"lab").hexdigest()
    folder.mkdir(parents=True)
    endpoint = {"Host": server.url.replace("http", "tcp"), "SkipTLSVerify": False}
    (folder / "meta.json").write_text(
        json.dumps({"Name": "lab", "Metadata": {}, "Endpoints": {"docker": endpoint}})
    )
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("ENVBUILD_ENGINE", "docker")
    return tmp_path / "config.json"


def address_of_engine(folder):
    made = connections_for(folder, {})
    with closing(connect(made.store, made.fetcher)) as engine:
        return engine.api.base_url


def test_the_current_context_is_used(server, docker_config, tmp_path):
    docker_config.write_text('{"currentContext": "lab"}')
    assert address_of_engine(tmp_path) == server.url


def test_the_variable_outranks_the_current_context(server, docker_config, tmp_path, monkeypatch):
    docker_config.write_text('{"currentContext": "other"}')
    monkeypatch.setenv("DOCKER_CONTEXT", "lab")
    assert address_of_engine(tmp_path) == server.url


def test_the_variable_needs_no_config_file(server, docker_config, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONTEXT", "lab")
    assert not docker_config.exists() and address_of_engine(tmp_path) == server.url
