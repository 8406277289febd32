"""A base image that the engine does not have."""

import json

import pytest


@pytest.mark.heavy
def test_a_base_is_pulled_by_its_digest_after_its_tag_has_moved(user, engine, registry):
    repository = f"{registry.address}/{user.name}"

    def publish(word):
        user.matrix(f"environments: {{theirs: {{run: echo {word} >/word}}}}")
        user("build", "--no-test")
        engine.api.tag(f"{user.name}:theirs", repository, "1")
        assert '"error"' not in engine.api.push(repository, "1")
        for name in (f"{repository}:1", f"{user.name}:theirs"):
            engine.api.remove_image(name)

    publish("old")
    user.write(
        f"name: {user.name}\nbase: {repository}:1\nenvironments: {{a: {{run: grep old /word}}}}", "own.yaml"
    )
    user("lock", "-m", "own.yaml")
    base = json.loads((user.folder / "own.lock").read_bytes())["environments"]["a"]["base"]
    user("render", "-m", "own.yaml", "-o", "out")
    assert f"{repository}:1@sha256:" in (user.folder / "out/a.Dockerfile").read_text(encoding="utf-8")
    assert not engine.image(f"{repository}:1")
    pinned = f"envbuild-layer:from-{base['content'][:32]}"
    assert "base images" in user("clean", "--dry-run").stdout
    engine.api.remove_image(pinned)
    publish("new")
    assert f"@{base['digest']}" in user("build", "-m", "own.yaml", "--locked", "--no-test").stderr
    engine.untag(pinned)


@pytest.mark.heavy
@pytest.mark.usefixtures("emulator")
def test_each_platform_takes_its_own_image_from_a_bases_index(user, engine, registry):
    both = "platforms: [linux/amd64, linux/arm64]"
    reference = f"{registry.address}/{user.name}:theirs"
    user.matrix(f"{both}\nenvironments: {{theirs: {{run: uname -m >/word}}}}")
    for platform in ("amd64", "arm64"):
        engine_tag = user.json("build", "--platform", platform)["theirs"]["image"]
        user("push", "--platform", platform, "--registry", registry.address)
        engine.api.remove_image(engine_tag)
    own = (
        f"name: {user.name}\n{both}\nbase: {reference}\nenvironments: {{a: {{run: grep $(uname -m) /word}}}}"
    )
    user.write(own, "own.yaml")
    user("lock", "-m", "own.yaml")
    bases = [
        one["base"] for one in json.loads((user.folder / "own.lock").read_bytes())["environments"].values()
    ]
    assert len({base["content"] for base in bases}) == 2
    assert bases[0]["digest"] == bases[1]["digest"] != ""

    def forget():
        names = [f"envbuild-layer:from-{base['content'][:32]}" for base in bases]
        for name in (*names, reference, f"{reference.rpartition(':')[0]}@{bases[0]['digest']}"):
            engine.untag(name)

    forget()
    for platform in ("arm64", "amd64"):
        user("build", "-m", "own.yaml", "--locked", "--no-test", "--platform", platform)
    forget()
