"""The index, in a real registry. Its images are made up, so these tests need no emulator."""

import json
import os
import secrets
from contextlib import ExitStack, closing

import pytest

from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64
from envbuild.engine import embedded
from envbuild.errors import BuildError, HostError
from envbuild.image.config import INPUTS_LABEL, LAYERS_LABEL
from envbuild.publish import names
from envbuild.publish.index import publish_index
from envbuild.publish.pull import pull
from envbuild.registry.client import Registries
from envbuild.registry.errors import AccessDenied
from envbuild.render.recipe import ENVIRONMENT_LABEL
from envbuild.workspace import open_workspace
from tests.integration.test_engines import inner_docker
from tests.support import registry as registries
from tests.support import tools
from tests.support.registry import DOCKER_TYPES, OCI_TYPES, Relay
from tests.support.tokens import TokenService

OLD = {LINUX_AMD64: ["a" * 64], LINUX_ARM64: ["b" * 64]}
NEW = {LINUX_AMD64: ["c" * 64], LINUX_ARM64: ["d" * 64]}


class Publisher:
    """Does what `push` does for the environment `both`, with OLD and NEW in place of two locks."""

    def __init__(self, user, workspace):
        self.name, self.workspace = user.name, workspace
        self.environment = workspace.plan.environments["both"]

    def add(self, registry, platform, lock, architecture=None, types=DOCKER_TYPES, labels=()):
        key = lock[platform][-1]
        labels = {INPUTS_LABEL: key, LAYERS_LABEL: "image", ENVIRONMENT_LABEL: "both", **dict(labels)}
        tag = names.immutable("", self.environment, key).tag
        return registry.add_image(self.name, tag, architecture or platform.architecture, labels, types)

    def index(self, registry, lock, *tags):
        # A command reads the login once, and these tests change it.
        with closing(Registries(self.workspace.connections.http, self.workspace.store, None)) as client:
            repository = client.repository(f"{registry.address}/{self.name}", push=True)
            return publish_index(repository, registry.address, self.environment, lock, tags)

    def pull(self, registry, platform, tag):
        (environment,) = self.workspace.plan.select(["both"], platform)
        return pull(self.workspace, environment, registry.address, tag)


@pytest.fixture
def publisher(user, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", user.variables["DOCKER_CONFIG"])
    user.matrix("environments: {both: {platforms: [linux/amd64, linux/arm64]}}")
    with open_workspace(user.folder / "envbuild.yaml") as workspace:
        yield Publisher(user, workspace)


@pytest.fixture(scope="module")
def token_registry(registry_image):
    login = ("ada", secrets.token_hex(8))
    with TokenService(login) as tokens, registries.running(registry_image, login, tokens) as running:
        yield running


@pytest.mark.parametrize(
    ("first", "second"), [(LINUX_AMD64, LINUX_ARM64), (LINUX_ARM64, LINUX_AMD64)], ids=str
)
def test_the_tag_never_mixes_two_locks_or_loses_a_platform(publisher, registry, first, second):
    old = {first.architecture: publisher.add(registry, first, OLD)}
    partial = publisher.index(registry, OLD)
    assert (partial.missing, partial.tags) == ((str(second),), ())
    assert registry.images(publisher.name, "both") == old
    old[second.architecture] = publisher.add(registry, second, OLD)
    (fixed,) = publisher.index(registry, OLD).tags
    assert registry.images(publisher.name, "both") == old

    new = {first.architecture: publisher.add(registry, first, NEW)}
    held = publisher.index(registry, NEW)
    assert (held.digest, held.missing) == (None, (str(second),))
    assert registry.images(publisher.name, "both") == old
    new[second.architecture] = publisher.add(registry, second, NEW)
    complete = publisher.index(registry, NEW)
    assert registry.images(publisher.name, "both") == registry.images(publisher.name, complete.digest) == new
    assert publisher.index(registry, NEW) == complete
    assert registry.images(publisher.name, fixed.rpartition(":")[2]) == old


def test_a_chosen_tag_waits_for_the_complete_index(publisher, registry):
    publisher.add(registry, LINUX_AMD64, OLD)
    publisher.index(registry, OLD, "{env}-v1")
    assert "both-v1" not in registry.tags(publisher.name)
    publisher.add(registry, LINUX_ARM64, OLD)
    publisher.index(registry, OLD, "{env}-v1")
    assert registry.images(publisher.name, "both-v1").keys() == {"amd64", "arm64"}


def test_a_machine_that_overwrites_a_complete_index_restores_it(publisher, registry):
    images = {"amd64": publisher.add(registry, LINUX_AMD64, OLD)}

    def let_the_other_overtake(method, _path):
        if method == "PUT" and "arm64" not in images:
            images["arm64"] = publisher.add(registry, LINUX_ARM64, OLD)
            assert not publisher.index(registry, OLD).missing

    with Relay(registry) as relay:
        relay.refuse = let_the_other_overtake
        assert not publisher.index(relay, OLD).missing
    assert registry.images(publisher.name, "both") == images and len(images) == 2


def test_a_single_image_from_0_1_is_kept_until_it_joins_the_index(publisher, registry):
    single = registry.add_image(publisher.name, "both", "amd64", {})
    lock = {LINUX_AMD64: [*NEW[LINUX_AMD64], *OLD[LINUX_AMD64]], LINUX_ARM64: NEW[LINUX_ARM64]}
    images = {"arm64": publisher.add(registry, LINUX_ARM64, lock)}
    assert publisher.index(registry, lock).digest is None
    assert registry.manifest(publisher.name, "both")["config"]["digest"] == single
    images["amd64"] = publisher.add(registry, LINUX_AMD64, lock)
    publisher.index(registry, lock)
    assert registry.images(publisher.name, "both") == images


def test_a_platform_that_the_matrix_does_not_list_is_reported_when_it_goes(publisher, registry):
    registry.add_image(publisher.name, "both", "ppc64le", {})
    publisher.add(registry, LINUX_AMD64, OLD)
    assert publisher.index(registry, OLD).dropped == ("linux/ppc64le",)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"architecture": "amd64"}, "another platform"),
        ({"labels": {INPUTS_LABEL: "other"}}, "other inputs"),
        ({"labels": {LAYERS_LABEL: "base image"}}, "1 layers, not 2"),
    ],
)
def test_a_wrong_image_under_an_immutable_tag_stays_out(publisher, registry, fault, said):
    publisher.add(registry, LINUX_AMD64, OLD)
    publisher.add(registry, LINUX_ARM64, OLD, **fault)
    with pytest.raises(BuildError, match=said):
        publisher.index(registry, OLD)
    assert "both" not in registry.tags(publisher.name)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "types", [(DOCKER_TYPES, DOCKER_TYPES), (OCI_TYPES, OCI_TYPES), (DOCKER_TYPES, OCI_TYPES)]
)
def test_skopeo_finds_each_platform_whichever_engines_pushed_them(publisher, registry, types):
    for platform, own in zip(OLD, types, strict=True):
        publisher.add(registry, platform, OLD, types=own)
    publisher.index(registry, OLD)
    for platform, (key,) in OLD.items():
        source = ("--tls-verify=false", f"docker://{registry.address}/{publisher.name}:both")
        seen = json.loads(tools.run("skopeo", f"--override-arch={platform.architecture}", "inspect", *source))
        assert (seen["Architecture"], seen["Labels"][INPUTS_LABEL]) == (platform.architecture, key)


@pytest.fixture(
    params=["usual", *(pytest.param(one, marks=pytest.mark.heavy) for one in ("embedded", "26 containerd"))]
)
def each_engine(request, user, engine, monkeypatch):
    with ExitStack() as cleanup:
        if request.param == "embedded":
            if why := embedded.PODMAN.why_unsupported():
                pytest.skip(str(why))
            monkeypatch.setenv("ENVBUILD_ENGINE", "embedded")
        elif request.param != "usual":
            inner, _ = cleanup.enter_context(inner_docker(user, engine, request.param))
            monkeypatch.setenv("DOCKER_HOST", inner.variables["DOCKER_HOST"])
        yield


def test_pull_takes_the_platform_that_is_asked_for_or_none(each_engine, publisher, registry):
    engine = publisher.workspace.engine
    images = {LINUX_AMD64: publisher.add(registry, LINUX_AMD64, OLD)}
    publisher.index(registry, OLD)
    for tag in ("both", OLD[LINUX_AMD64][0][:16]):
        with pytest.raises(HostError, match="has no image for linux/arm64, only for linux/amd64"):
            publisher.pull(registry, LINUX_ARM64, tag)
    assert not [one for one in engine.api.images() if publisher.name in str(one["RepoTags"])]

    images[LINUX_ARM64] = publisher.add(registry, LINUX_ARM64, OLD)
    publisher.index(registry, OLD)
    pulled = {platform: publisher.pull(registry, platform, "both") for platform in images}
    for platform, result in pulled.items():
        assert engine.image(result.image)["Architecture"] == platform.architecture
        assert result.platform == str(platform)
        assert len(engine.image(result.image)["RepoTags"]) == 1
        engine.untag(result.image)


@pytest.mark.parametrize("kind", ["private_registry", "token_registry"])
def test_the_index_is_pushed_with_dockers_login(publisher, user, request, monkeypatch, capfd, kind):
    registry = request.getfixturevalue(kind)
    name, password = registry.login
    publisher.add(registry, LINUX_AMD64, OLD)
    for config in ("{}", registry.docker_config("wrong-secret")):
        user.write(config, "docker/config.json")
        with pytest.raises(AccessDenied, match=f"docker login {registry.address}") as refused:
            publisher.index(registry, OLD)
        assert "wrong-secret" not in str(refused.value)
    assert "both" not in registry.tags(publisher.name)

    monkeypatch.setenv("NETRC", str(user.write("default login someone password else", "netrc")))
    user.write(registry.docker_config(), "docker/config.json")
    assert publisher.index(registry, OLD).digest

    monkeypatch.setenv("PATH", f"{user.folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    user.write(json.dumps({"credHelpers": {registry.address: "sample"}}), "docker/config.json")
    for who, secret in [
        (name, password),
        *([("<token>", registry.tokens.identity_token)] if registry.tokens else ()),
    ]:
        answer = json.dumps({"Username": who, "Secret": secret})
        user.write(f"#!/bin/sh\necho '{answer}'\n", "bin/docker-credential-sample").chmod(0o755)
        assert publisher.index(registry, OLD).digest
    assert capfd.readouterr() == ("", "")


def test_a_refused_index_is_an_error_with_the_registrys_reason(publisher, registry):
    publisher.add(registry, LINUX_AMD64, OLD)
    with Relay(registry) as relay:
        relay.refuse = lambda method, _path: method == "PUT"
        with pytest.raises(HostError, match=r"cannot push to .*:both: HTTP 403: over quota"):
            publisher.index(relay, OLD)
