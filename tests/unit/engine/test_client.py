"""What Docker 28 and 29 answer, according to their source, from a loopback server that stands in for them."""

import io
import json
from contextlib import closing

import docker
import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.engine import buildkit
from envbuild.engine.client import Engine
from envbuild.errors import HostError
from envbuild.image.config import LAYERS_LABEL
from envbuild.image.lookup import inspect_image, is_envbuild_image

CONTAINERD = [["driver-type", "io.containerd.snapshotter.v1"]]
IMAGE = {
    "Id": "sha256:" + "a" * 64,
    "Os": "linux",
    "Architecture": "amd64",
    "Size": 900,
    "Config": {"Labels": {LAYERS_LABEL: "base image"}},
    "RootFS": {"Layers": ["sha256:" + "b" * 64, "sha256:" + "c" * 64]},
}


@pytest.fixture
def answer(server, monkeypatch):
    """A function that sets the answer to a path of the API, for GET and POST alike."""
    handler = server._http.RequestHandlerClass

    def post(request):
        if request.headers["Transfer-Encoding"]:
            while request.rfile.readline() not in (b"0\r\n", b""):
                pass
            request.rfile.readline()
        request.do_GET()

    monkeypatch.setattr(handler, "do_POST", post, raising=False)
    return lambda path, value: server.files.update({f"/v1.53/{path}": json.dumps(value).encode()})


@pytest.fixture
def docker29(server, answer):
    answer("version", {"Version": "29.2.0", "ApiVersion": "1.53", "MinAPIVersion": "1.44"})
    server.files["/version"] = server.files["/v1.53/version"]
    answer("info", {"DriverStatus": CONTAINERD})
    with closing(Engine(docker.APIClient(server.url.replace("http", "tcp"), version="auto"))) as engine:
        yield engine


@pytest.mark.parametrize(
    ("sizes", "total", "known"),
    [(None, 900, []), ([0, 0], 900, []), ([0, 700], 900, []), ([100, 0, 700], 800, [700, 0, 100])],
    ids=["before 28.4", "not unpacked", "only the base unpacked", "unpacked"],
)
def test_an_image_of_another_architecture_has_a_size(server, docker29, answer, sizes, total, known):
    answer("images/a:1/json", IMAGE)
    answer("images/a:1/history", [{"Size": size} for size in sizes or ()])
    if sizes is None:
        refusal = b'{"message": "snapshot sha256:bbb does not exist: not found"}'
        server.tricks["/v1.53/images/a:1/history"] = [lambda request: request.reply(500, refusal)] * 2
    assert inspect_image(docker29, "a:1").size == total
    assert docker29.layer_sizes("a:1") == known


def test_an_image_whose_empty_fields_are_left_out_is_read(docker29, answer):
    answer("images/a:1/json", IMAGE | {"Config": {}, "RootFS": {"Type": "layers"}})
    assert inspect_image(docker29, "a:1").labels == {}
    assert not is_envbuild_image(docker29, "a:1")


@pytest.mark.parametrize(
    "message",
    [{"errorDetail": {"message": "no space left"}}, {"stream": "Error unpacking image a:1: no space left\n"}],
)
def test_a_failed_load_is_noticed_without_the_deprecated_field(docker29, answer, message):
    answer("images/load", message)
    assert "no space left" in docker29.load([b"archive"])


def test_a_dockerfile_is_built_without_a_session_and_its_failure_is_noticed(docker29, answer):
    answer("build", {"errorDetail": {"message": "exit code: 1"}})
    target = buildkit.BuildTarget("a:1", {}, {}, False, LINUX_AMD64)
    assert buildkit.build(docker29, target, [b"context"], io.BytesIO()) == "exit code: 1"


@pytest.mark.parametrize(
    "usage", [{"BuildCache": [{"ID": "x"}]}, {"BuildCacheUsage": {"Items": [{"ID": "x"}]}}]
)
def test_the_build_cache_is_listed_in_the_old_form_and_the_new(docker29, answer, usage):
    answer("system/df", usage)
    assert docker29.build_cache() == [{"ID": "x"}]


def test_an_answer_that_is_not_json_is_the_error_of_a_load(docker29, answer, server):
    server.files["/v1.53/images/load"] = b"<h1>Log in</h1>"
    assert docker29.load([b"archive"]) == "<h1>Log in</h1>"


def test_an_older_containerd_store_needs_buildx(docker29, answer, monkeypatch, tmp_path):
    answer("version", {"Version": "27.4.1"})
    monkeypatch.setenv("PATH", str(tmp_path))
    target = buildkit.BuildTarget("a:1", {}, {}, False, LINUX_AMD64)
    with pytest.raises(HostError, match="Install the docker command and its buildx plugin"):
        buildkit.build(docker29, target, [b"context"], io.BytesIO())
