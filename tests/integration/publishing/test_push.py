"""What `push` sends, and what it does when the registry is slow, broken or strict."""

import base64
import gzip
import itertools
import json
import os
import pty
import signal
import threading
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from envbuild.engine import embedded
from envbuild.publish import blobs
from envbuild.publish.policy import Policy
from envbuild.publish.push import Destination
from envbuild.publish.push import push as push_environment
from envbuild.store import tarstream
from envbuild.store.layout import PARTIAL
from envbuild.workspace import open_workspace
from tests.integration.conftest import open_engine, project_in
from tests.integration.test_engines import inner_docker
from tests.support import tools
from tests.support.registry import DOCKER_TYPES, Relay, engine_push, running
from tests.support.tokens import TokenService

MATRIX = "environments: {small: {env: {RELEASE: '%s'}}, other: {}}"


@pytest.fixture
def image(user):
    return build(user, 1)


def build(user, release):
    user.matrix(MATRIX % release)
    return user.json("build", "small", "--no-test", "--no-pull")["small"]


def push(user, where, *options, status=0):
    arguments = ("small", "--allow-unchecked", "--registry", where, *options)
    return user.json("push", *arguments, status=status)["small"]


def id_under(registry, name, tag):
    return registry.manifest(name, tag)["config"]["digest"]


def error(status, code, message):
    return status, {}, json.dumps({"errors": [{"code": code, "message": message}]}).encode()


def test_only_what_the_registry_lacks_is_sent(user, image, registry):
    with Relay(registry) as relay:
        first = push(user, relay.address, "--tag", "v1", "--tag", "{env}-v1")
        assert first["uploaded"] == first["layers"] == 3
        for tag in ("small", "v1", "small-v1", first["digest"]):
            assert id_under(registry, user.name, tag) == image["id"]
        assert first["tags"][2:] == [f"{relay.address}/{user.name}:{tag}" for tag in ("v1", "small-v1")]
        assert {one["mediaType"] for one in registry.manifest(user.name, "v1")["layers"]} == {DOCKER_TYPES[2]}

        relay.uploads.clear()
        assert push(user, relay.address)["digest"] == first["digest"] and not relay.uploads
        mounted = push(user, f"{relay.address}/elsewhere")
        assert (mounted["digest"], mounted["uploaded"]) == (first["digest"], 0)

        edited = build(user, 2)
        assert push(user, relay.address)["uploaded"] == 1
    assert id_under(registry, user.name, "small") == edited["id"]
    assert id_under(registry, user.name, "v1") == image["id"]


@pytest.mark.heavy
@pytest.mark.guard
def test_a_published_image_keeps_its_digest_until_it_is_overwritten(user, image, registry, engine):
    repository = f"{registry.address}/{user.name}"
    fixed = f"small-{engine.image(image['image'])['Config']['Labels']['envbuild.inputs'][:16]}"
    engine_push(engine, image["image"], repository, fixed)
    theirs = registry.manifest(user.name, fixed)
    kept = push(user, registry.address, "--compression", "zstd")
    assert registry.manifest(user.name, "small") == theirs
    assert "compression-kept" in [one["code"] for one in kept["warnings"]]

    # Its ID is right, but a layer is not the one that the config names.
    forged = registry._upload(user.name, DOCKER_TYPES[2], gzip.compress(tarstream.END))
    registry.add_manifest(user.name, fixed, theirs | {"layers": [*theirs["layers"][:-1], forged]})
    assert "--overwrite" in push(user, registry.address, status=1)["error"]
    assert registry.manifest(user.name, "small") == theirs

    push(user, registry.address, "--compression", "zstd", "--overwrite")
    assert all(one["mediaType"].endswith("+zstd") for one in registry.manifest(user.name, "small")["layers"])


@pytest.mark.parametrize(
    "fault", ["kill", *(pytest.param(one, marks=pytest.mark.heavy) for one in ("refuse", "cut"))]
)
def test_a_push_that_stops_half_way_moves_no_tag_and_the_next_finishes_it(user, image, registry, fault):
    with Relay(registry) as relay:
        stopped, started = threading.Event(), []

        def is_half_way(method, _path):
            if method not in ("PUT", "PATCH") or len(relay.uploads) < 2 or stopped.is_set():
                return False
            if fault == "kill":
                started[0].send_signal(signal.SIGKILL)
            return True

        setattr(relay, "refuse" if fault == "refuse" else "cut", is_half_way)
        started.append(user.start("push", "small", "--allow-unchecked", "--registry", relay.address))
        said = started[0].communicate()[1]
        assert started[0].returncode == (-signal.SIGKILL if fault == "kill" else 3), said
        assert registry.tags(user.name) == []
        stopped.set()
        assert push(user, relay.address)["uploaded"] < 3
    assert id_under(registry, user.name, "small") == image["id"]
    assert all(
        relay.uploads.count(one["digest"]) == 1 for one in registry.manifest(user.name, "small")["layers"]
    )


@pytest.mark.heavy
@pytest.mark.guard
def test_a_push_outlasts_429s_and_broken_connections(user, image, registry):
    with Relay(registry) as relay:
        tries, seen = {}, []

        def misbehave(method, path, _headers):
            seen.append((method, path))
            if next(tries.setdefault(method, itertools.count())) == 1:
                return 429, {"Retry-After": "1"}, b""
            return None

        relay.answer = misbehave
        cuts = {method: itertools.count() for method in ("GET", "HEAD", "POST", "PATCH", "PUT")}
        relay.cut = lambda method, _path: next(cuts[method]) == 3
        push(user, relay.address)
    assert id_under(registry, user.name, "small") == image["id"]
    writes = [path for method, path in seen if method == "PUT"]
    assert writes[-1].endswith("/manifests/small")


@pytest.mark.heavy
@pytest.mark.guard
def test_a_registry_that_fixes_its_tags_is_told_from_a_broken_network(user, image, registry):
    def as_ecr(method, path, _headers):
        if method == "PUT" and path.rpartition("/manifests/")[2] in registry.all_tags(user.name):
            return error(400, "TAG_INVALID", "The image tag already exists and cannot be overwritten")
        return None

    with Relay(registry) as relay:
        relay.answer = as_ecr
        push(user, relay.address, "--tag", "v1")
        push(user, relay.address, "--tag", "v1")
        edited = build(user, 2)
        said = push(user, relay.address, "--tag", "v2", status=3)["error"]
    assert "does not let this tag move" in said and "network" not in said and ":v2" in said
    assert [id_under(registry, user.name, tag) for tag in ("small", "v2")] == [image["id"], edited["id"]]


@pytest.mark.heavy
def test_a_write_is_never_made_with_a_token_for_reading(user, image, registry_image):
    """Some registries answer that with 403 and no challenge. This one also gives each token a short life."""
    with (
        TokenService(("ada", "secret")) as tokens,
        running(registry_image, ("ada", "secret"), tokens) as real,
    ):
        uses = Counter()

        def strictly(method, _path, headers):
            if not (token := headers["Authorization"]):
                return None
            if method not in ("GET", "HEAD") and b"push" not in base64.urlsafe_b64decode(
                token.split(".")[1] + "=="
            ):
                return error(403, "DENIED", "read only")
            uses[token] += 1
            if uses[token] == 10:
                return 401, {"WWW-Authenticate": f'Bearer realm="{tokens.url}",service="{tokens.NAME}"'}, b""
            return None

        with Relay(real) as relay:
            relay.answer = strictly
            user.write(real.docker_config().replace(real.address, relay.address), "docker/config.json")
            push(user, relay.address)
            assert push(user, f"{relay.address}/mounted")["uploaded"] == 0
        assert id_under(real, user.name, "small") == image["id"] and len(uses) > 3


@pytest.mark.heavy
def test_the_store_and_the_engine_give_the_same_blobs(user, image, registry, engine, monkeypatch):
    """The first push has only the store, and keeps no blob on the disk. The second has only the engine."""
    engine.api.tag(image["image"], user.name, "aside")
    engine.untag(image["image"])
    monkeypatch.setattr(blobs, "_MOST_KEPT_BYTES", 0)
    with Relay(registry) as relay, open_workspace(user.folder / "envbuild.yaml") as workspace:
        small, to = workspace.plan.environments["small"], Destination(relay.address)
        (first,) = push_environment(workspace, small, to, Policy(allow_unchecked=True), every_platform=True)
    assert (first.id, first.size > 0, first.uploaded) == (image["id"], True, 3)

    engine.api.tag(f"{user.name}:aside", user.name, "small")
    user.variables["ENVBUILD_CACHE"] = str(user.folder / "empty-store")
    if engine.kind == "embedded":
        user.variables |= {"ENVBUILD_ENGINE": "podman", "CONTAINER_HOST": f"unix://{engine.socket_path}"}
    second = push(user, registry.address, "--overwrite")
    assert (second["digest"], second["uploaded"]) == (first.digest, 0)


def test_the_immutable_tag_is_not_written_unless_it_can_be_read(user, image, registry):
    with Relay(registry) as relay:
        relay.refuse = lambda method, path: method in ("GET", "HEAD") and "/manifests/" in path
        assert "cannot tell whether" in push(user, relay.address, status=3)["error"]
        assert registry.tags(user.name) == []
        push(user, relay.address, "--overwrite")
    assert id_under(registry, user.name, "small") == image["id"]


@pytest.mark.heavy
@pytest.mark.guard
@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_skopeo_copies_it_with_the_same_id_and_layers(user, image, registry, engine, tmp_path, compression):
    name = push(user, registry.address, "--compression", compression)["tags"][0]
    source = ("--src-tls-verify=false", "--dest-decompress", f"docker://{name}")
    tools.run("skopeo", "--insecure-policy", "copy", *source, f"dir:{tmp_path / 'copy'}")
    manifest = json.loads((tmp_path / "copy/manifest.json").read_bytes())
    assert manifest["config"]["digest"] == image["id"]
    assert [one["digest"] for one in manifest["layers"]] == engine.image(image["image"])["RootFS"]["Layers"]


@pytest.mark.heavy
@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_podman_pulls_it_with_the_same_id(user, image, registry, monkeypatch, compression):
    if why := embedded.PODMAN.why_unsupported():
        pytest.skip(str(why))
    name = push(user, registry.address, "--compression", compression)["tags"][0]
    monkeypatch.setenv("ENVBUILD_ENGINE", "embedded")
    with closing(open_engine()) as podman:
        asked = {"reference": name, "tlsVerify": "false"}
        said = podman.request("POST", "libpod/images/pull", params=asked).text
        try:
            assert (podman.image(name) or {}).get("Id") == image["id"], said
        finally:
            podman.untag(name)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "compression"),
    [
        ("20.10 overlay2", "gzip"),
        ("26 overlay2", "zstd"),
        ("26 containerd", "gzip"),
        ("26 containerd", "zstd"),
    ],
)
def test_docker_pulls_it_with_the_same_id(
    user, image, registry_image, engine, tmp_path_factory, name, compression
):
    with ExitStack() as cleanup:
        registry = cleanup.enter_context(running(registry_image, apart=True))
        pushed = push(user, registry.address, "--compression", compression)
        host = cleanup.enter_context(project_in(tmp_path_factory.mktemp("docker"), engine))
        _, api = cleanup.enter_context(inner_docker(host, engine, name, registry.container))
        assert "error" not in api.pull(pushed["tags"][0]).lower()
        # containerd's store names an image by its manifest.
        expected = pushed["digest"] if "containerd" in name else image["id"]
        assert api.inspect_image(pushed["tags"][0])["Id"] == expected
        box = api.create_container(pushed["tags"][0], ["sh", "-c", "exit $RELEASE"], network_disabled=True)
        api.start(box)
        assert api.wait(box)["StatusCode"] == 1


@pytest.mark.heavy
def test_an_image_that_another_machine_publishes_meanwhile_keeps_the_immutable_tag(
    user, image, registry, engine
):
    fixed = f"small-{engine.image(image['image'])['Config']['Labels']['envbuild.inputs'][:16]}"
    theirs = []

    def overtake(method, path, _headers):
        if method == "PUT" and "/manifests/sha256-" in path and not theirs:
            theirs.append(registry.add_image(user.name, fixed, "amd64", {}))

    with Relay(registry) as relay:
        relay.answer = overtake
        assert "published already" in push(user, relay.address, status=1)["error"]
    assert id_under(registry, user.name, fixed) == theirs[0] and "small" not in registry.tags(user.name)


@pytest.mark.heavy
def test_an_interrupted_push_waits_for_nothing_and_leaves_nothing(user, image, registry, tmp_path_factory):
    """It is stuck both in an upload and in gathering the evidence, and shows its bars on a terminal."""
    git = tmp_path_factory.mktemp("bin") / "git"
    git.write_text('#!/bin/sh\ncase "$*" in *--show-prefix*) while [ -e "$0" ]; do sleep 0.1; done; esac\n')
    git.chmod(0o755)
    user.variables |= {"PATH": f"{git.parent}:{user.variables['PATH']}", "TERM": "xterm"}
    partial = Path(user.variables["ENVBUILD_CACHE"], PARTIAL)
    stuck, over = threading.Event(), threading.Event()
    screen, terminal = pty.openpty()
    with Relay(registry) as relay, ExitStack() as cleanup:
        relay.cut = lambda method, _path: method == "PATCH" and (stuck.set() or over.wait())
        cleanup.callback(over.set)
        cleanup.callback(git.unlink)
        cleanup.callback(os.close, screen)
        process = user.start(
            "push", "small", "--allow-unchecked", "--registry", relay.address, stderr=terminal
        )
        os.close(terminal)
        shown = b""
        while not stuck.is_set():
            shown += os.read(screen, 1 << 16)
        process.terminate()
        process.communicate(timeout=60)
        with suppress(OSError):
            while part := os.read(screen, 1 << 16):
                shown += part
    assert process.returncode == 130 and not list(partial.glob("*/blob"))
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l") >= 0, "the cursor stays hidden"
