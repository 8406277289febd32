import json
import os
import socket

import pytest

from envbuild.engine.container import container
from envbuild.store import tarstream
from tests.support.registry import Relay, engine_push

SMALL = """
    environments:
      small:
        env: {RELEASE: "%s"}
        checks:
          - {name: shell, run: "%s"}
          - {name: card, run: nvidia-smi, gpus: 64}
"""
UNCHECKED = ("--allow-unchecked", "--registry")


def built(user, release="1"):
    user.matrix(SMALL % (release, "true"))
    return user.json("build", "--no-test", "--no-pull")["small"]


def names_of(engine, user):
    tags = [tag for image in engine.api.images() for tag in image["RepoTags"] or () if user.name in tag]
    return [tag.removeprefix("localhost/").removeprefix("docker.io/library/") for tag in tags]


@pytest.mark.heavy
@pytest.mark.guard
def test_one_image_id_from_build_through_the_registry_to_verify(user, private_registry, engine):
    where = private_registry.address
    user.matrix(SMALL % ("1", "true") + "    defaults: {entrypoint: env, workdir: /srv/app}")
    user.write(private_registry.docker_config(), "docker/config.json")
    image = user.json("build")["small"]

    pushed = user("push", "--registry", where, "--json")
    assert "check card was skipped" in pushed.stderr
    (result,) = json.loads(pushed.stdout)
    moving, fixed = private_registry.tags(user.name)
    assert result["tags"] == [f"{where}/{user.name}:{tag}" for tag in (moving, fixed)]
    labels = private_registry.config(user.name, fixed)["config"]["Labels"]
    assert (moving, fixed) == ("small", f"small-{labels['envbuild.inputs'][:16]}")
    assert labels["org.opencontainers.image.title"] == image["image"]
    ids = [
        result["id"],
        *(private_registry.manifest(user.name, t)["config"]["digest"] for t in (moving, fixed)),
    ]

    engine.api.remove_image(image["image"])
    assert engine.image(image["id"]) is None
    assert "envbuild pull small" in user("test", status=2).stderr

    ids.append(user.json("pull", "--registry", where)["small"]["id"])
    assert names_of(engine, user) == [image["image"]]
    tested = user.json("test")["small"]
    assert tested["checks"]["shell"]["status"] == "passed"
    verified = user.json("verify", "small", "--registry", where)["small"]
    engine.untag(verified["image"])
    assert [*ids, tested["id"], verified["id"], verified["rebuilt_id"]] == [image["id"]] * 7


def test_only_proven_images_are_published(user, registry):
    user.variables["ENVBUILD_REGISTRY"] = registry.address
    built(user)
    assert "check shell never ran" in user("push", status=1).stderr
    user("test", "--check", "shell")
    assert "check versions never ran" in user("push", status=1).stderr
    user("test")
    assert "GPU checks: card" in user("push", "--require", "gpu", status=1).stderr

    user.matrix(SMALL % ("1", "false"))
    assert "not proven: check shell never ran\n" in user("push", status=1).stderr
    user("test", "--check", "shell", status=1)
    assert "check shell failed" in user("push", status=1).stderr
    assert registry.tags(user.name) == []
    assert "check shell failed" in user("push", "--allow-unchecked").stderr
    assert len(registry.tags(user.name)) == 2

    user.matrix(SMALL % ("2", "true"))
    assert "envbuild build small" in user("push", "--allow-unchecked", status=2).stderr


def test_two_runs_of_one_check_do_not_read_each_others_logs(user):
    user.matrix(SMALL % ("1", "sleep 2; hostname; exit 77"))
    user("build", "--no-test")
    runs = [user.start("test", "--check", "shell", "--json") for _ in range(2)]
    reasons = {json.loads(run.communicate()[0])[0]["checks"][0]["reason"] for run in runs}
    assert len(reasons) == 2 and "it gave no reason" not in reasons


def test_logins_come_from_dockers_config_and_helpers(user, private_registry):
    where, (name, password) = private_registry.address, private_registry.login
    built(user)
    assert f"docker login {where}" in user("push", *UNCHECKED, where, status=3).stderr
    user.write(private_registry.docker_config("wrong-secret"), "docker/config.json")
    refused = user("push", *UNCHECKED, where, status=3)
    assert f"docker login {where}" in refused.stderr and "wrong-secret" not in refused.stderr
    assert f"docker login {where}" in user("pull", "--registry", where, status=3).stderr

    user.write(json.dumps({"credHelpers": {where: "sample"}}), "docker/config.json")
    assert "docker-credential-sample" in user("push", *UNCHECKED, where, status=3).stderr
    assert private_registry.tags(user.name) == []

    answer = json.dumps({"Username": name, "Secret": password})
    helper = user.write(f"#!/bin/sh\necho '{answer}'\n", "bin/docker-credential-sample")
    helper.chmod(0o755)
    user.variables["PATH"] += os.pathsep + str(helper.parent)
    done = user("push", *UNCHECKED, where)
    assert password not in done.stdout + done.stderr
    assert len(private_registry.tags(user.name)) == 2


@pytest.mark.heavy
@pytest.mark.guard
def test_build_pulls_what_is_published_and_tag_takes_an_older_one(user, registry, engine):
    old = built(user, "1")
    old_tag = user.json("push", *UNCHECKED, registry.address)["small"]["tags"][1].rpartition(":")[2]

    user.matrix(f"\n    registry: {registry.address}" + SMALL % ("2", "true"))
    assert "--tag small" in user("pull", status=3).stderr
    assert "building it here; the registry has no" in user("build", "--no-test").stderr
    new = user.json("push", "--allow-unchecked")["small"]
    assert "check-not-passed" in [warning["code"] for warning in new["warnings"]]
    assert registry.manifest(user.name, "small")["config"]["digest"] == new["id"] != old["id"]

    assert user.json("pull", "--tag", old_tag)["small"]["id"] == old["id"]
    assert user("run", "small", "--", "printenv", "RELEASE").stdout == "1\n"
    # With an empty store, anything but a pull would have to download.
    store = user.folder / "empty-store"
    user.variables["ENVBUILD_CACHE"] = str(store)
    if engine.kind == "embedded":
        # Another store would bring another engine.
        user.variables |= {"ENVBUILD_ENGINE": "podman", "CONTAINER_HOST": f"unix://{engine.socket_path}"}
    assert user.json("build", "--no-test")["small"]["id"] == new["id"]
    assert not list(store.glob("sha256/*"))

    engine.api.remove_image(new["image"])
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "building it here; cannot pull" in user("build", "--no-test", "--registry", dead).stderr


def test_another_image_under_the_immutable_tag_is_neither_taken_nor_replaced(user, registry, engine):
    image = built(user)
    fixed = user.json("push", *UNCHECKED, registry.address)["small"]["tags"][1].rpartition(":")[2]
    # It inherits every label, and the lock inside.
    with container(engine, image["image"], ["true"]) as box:
        box.put([tarstream.data("extra", b"extra"), tarstream.END])
        engine.api.commit(box.name, user.name, "altered")
    engine_push(engine, f"{user.name}:altered", f"{registry.address}/{user.name}", fixed)

    assert "4 layers, not 3" in user("pull", "--registry", registry.address, status=1).stderr
    assert user.json("build", "--no-test")["small"]["id"] == image["id"]
    assert "--overwrite" in user("push", *UNCHECKED, registry.address, status=1).stderr
    assert registry.manifest(user.name, fixed)["config"]["digest"] != image["id"]
    user("push", "--overwrite", *UNCHECKED, registry.address)
    assert registry.manifest(user.name, fixed)["config"]["digest"] == image["id"]


@pytest.mark.heavy
def test_an_image_on_a_base_image_goes_through_the_registry(user, registry, registry_image, engine):
    user.matrix(f"environments: {{upper: {{base: {{image: '{registry_image}'}}}}}}")
    image = user.json("build", "--no-test", "--report", "report.html")["upper"]
    assert "<h2>Layers</h2>" in (user.folder / "report.html").read_text(encoding="utf-8")
    assert registry_image in [one["name"] for one in json.loads(user("sbom", "upper").stdout)["components"]]
    user("push", *UNCHECKED, registry.address)
    engine.api.remove_image(image["image"])
    assert user.json("pull", "--registry", registry.address)["upper"]["id"] == image["id"]


@pytest.mark.heavy
def test_a_sibling_uploads_only_the_layers_that_differ(user, registry):
    with Relay(registry) as relay:
        where = ("-m", "mindspore", *UNCHECKED, f"{relay.address}/{user.name}")
        user("build", "cpu", "cpu-ucx", "-m", "mindspore", "--no-test")
        user("push", "cpu", *where)
        relay.uploads.clear()
        result = user.json("push", "cpu-ucx", *where)["cpu-ucx"]
    first, second = (
        {layer["digest"] for layer in registry.manifest(f"{user.name}/mindspore", tag)["layers"]}
        for tag in ("cpu", "cpu-ucx")
    )
    assert len(first & second) >= 3
    assert sorted(one for one in relay.uploads if one in second) == sorted(second - first)
    assert result["uploaded"] == len(second - first)


def test_a_verdict_on_other_data_or_a_stale_image_is_not_a_plain_pass(user, registry):
    matrix = """
        environments:
          a:
            env: {RELEASE: "%s"}
            checks:
              - {name: train, run: test -f /envbuild/inputs/data/good, inputs: {data: {apt: hello}}}
              - {name: saved, after: train, run: "true"}
          broken: {apt: [no-such-package]}
    """
    user.matrix(matrix % 1)
    user.write("", "mine/good")
    built = user.json("build", "--all", "--data", "mine", status=2)
    assert "no-such-package" in built["broken"]["error"]
    assert (built["a"]["checks"]["saved"]["status"], built["a"]["stale"]) == ("passed", False)
    push = ("push", "a", "--registry", registry.address)
    assert "check train never ran, check saved never ran" in user(*push, status=1).stderr
    user("test", "a", "--check", "train", status=1)
    user("test", "a", "--check", "saved", "--data", "mine")
    assert "check train failed" in user(*push, status=1).stderr

    user.matrix(matrix % 2)
    reports = {"--junit": "junit.xml", "--summary": "summary.md", "--report": "page.html"}
    tested = user.json(
        "test", "a", "--check", "versions", *(word for pair in reports.items() for word in pair), status=1
    )
    assert tested["a"]["stale"] is True
    assert all("stale" in (user.folder / name).read_text() for name in reports.values())
