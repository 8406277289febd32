"""A service's settings come through a registry."""

import json

import pytest

from tests.integration.test_services import SMALL, write

pytestmark = pytest.mark.heavy


def test_a_pulled_service_is_current_and_is_checked_by_its_name(user, engine, registry, tmp_path_factory):
    write(user, a=SMALL)
    built = user.json("build")["a"]
    user("push", "--registry", registry.address)
    engine.api.remove_image(built["image"])
    assert user.json("pull", "--registry", registry.address)["a"]["id"] == built["id"]
    assert "is up to date" in user("build", "--no-test").stderr

    user.folder, name = tmp_path_factory.mktemp("elsewhere"), f"{registry.address}/{built['image']}"
    try:
        (tested,) = json.loads(user("test", name, "--check", "asks", "--json").stdout)
    finally:
        engine.untag(name)
    assert [(one["name"], one["status"]) for one in tested["checks"]] == [("asks", "passed")]
