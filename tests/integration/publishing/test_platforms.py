"""Real images for two platforms, from `build` through a registry to `verify`."""

import json

import pytest

from tests.support import tools

pytestmark = pytest.mark.heavy

BOTH = "environments: {both: {platforms: [%s], env: {RELEASE: '%s'}}}"
PLATFORMS = ("linux/amd64", "linux/arm64")


def built(user, release, *options):
    user.matrix(BOTH % (", ".join(PLATFORMS), release))
    user("lock")
    return {
        platform.partition("/")[2]: user.json("build", "--platform", platform, *options)["both"]
        for platform in PLATFORMS
    }


def ids(images):
    return {architecture: image["id"] for architecture, image in images.items()}


def test_one_push_publishes_both_platforms_and_pull_takes_one(user, private_registry, engine, emulator):
    user.write(private_registry.docker_config(), "docker/config.json")
    user.variables["ENVBUILD_REGISTRY"] = private_registry.address
    images = built(user, 1, "--no-test")
    user("test", "--platform", "linux/amd64")
    assert "`envbuild test both --platform linux/arm64`" in user("push", status=1).stderr
    assert "both" not in private_registry.tags(user.name)
    said = user("pull", "--platform", "linux/arm64", status=3).stderr
    assert "No linux/arm64 image is published" in said

    user("test", "--platform", "linux/arm64")
    results = json.loads(user("push", "--json").stdout)
    assert [(one["platform"], one["id"]) for one in results] == [
        *zip(PLATFORMS, ids(images).values(), strict=True)
    ]
    assert {tag.rpartition(":")[2] for one in results for tag in one["tags"]} == set(
        private_registry.tags(user.name)
    )
    assert results[0]["index"] == results[1]["index"] and results[0]["index"]["missing"] == []
    assert private_registry.images(user.name, results[0]["index"]["digest"]) == ids(images)
    source = (
        "--tls-verify=false",
        "--creds",
        ":".join(private_registry.login),
        f"docker://{results[0]['tags'][0]}",
    )
    listed = json.loads(tools.run("skopeo", "inspect", "--raw", *source))["manifests"]
    assert [f"{one['platform']['os']}/{one['platform']['architecture']}" for one in listed] == [*PLATFORMS]

    for image in images.values():
        platform = ("--platform", image["platform"])
        for command in (["pull"], ["pull", "--tag", "both"], ["build", "--no-test"]):
            engine.api.remove_image(image["image"])
            done = user(*command, *platform, "--json")
            assert json.loads(done.stdout)[0]["id"] == image["id"] and "building it here" not in done.stderr
            assert "pulling" in done.stderr
    assert user.json("pull")["both"]["image"] == f"{user.name}:both"
    verified = user.json("verify", "--platform", "linux/arm64", "--registry", private_registry.address)[
        "both"
    ]
    assert verified["id"] == verified["rebuilt_id"] == images["arm64"]["id"]


def test_a_push_for_each_platform_ends_in_one_index(user, registry, engine, emulator):
    push = ("push", "--allow-unchecked", "--registry", registry.address)
    old = built(user, 1, "--no-test")
    racing = [user.start(*push, "--platform", platform) for platform in PLATFORMS]
    assert [(process.communicate(), process.returncode)[1] for process in racing] == [0, 0]
    assert registry.images(user.name, "both") == ids(old)

    new = built(user, 2, "--no-test")
    done = user(*push, "--platform", "linux/arm64", "--json")
    (held,) = json.loads(done.stdout)
    assert held["index"] == {"digest": None, "platforms": ["linux/arm64"], "missing": ["linux/amd64"]}
    assert len(held["tags"]) == 1 and "still points to its earlier images" in done.stderr
    assert registry.images(user.name, "both") == ids(old)
    # The other machine has only its own image.
    engine.api.remove_image(new["arm64"]["image"])
    (whole,) = json.loads(user(*push, "--json").stdout)
    assert {one["code"] for one in whole["warnings"]} == {"check-not-passed"}
    assert registry.images(user.name, "both") == ids(new)

    user.matrix(BOTH % ("linux/amd64", 2))
    user("build", "--no-test")
    assert "no longer has an image for linux/arm64" in user(*push).stderr
    assert registry.manifest(user.name, "both")["config"]["digest"] == new["amd64"]["id"]
