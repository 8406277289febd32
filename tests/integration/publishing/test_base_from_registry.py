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
    engine.api.remove_image(f"{repository}:1")
    publish("new")
    assert f"@{base['digest']}" in user("build", "-m", "own.yaml", "--locked", "--no-test").stderr
    for name in (f"envbuild-layer:from-{base['content'][:32]}", f"{repository}@{base['digest']}"):
        if engine.image(name):
            engine.api.remove_image(name)
