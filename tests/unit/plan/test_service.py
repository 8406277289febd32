"""`user`, `expose`, `labels` and `healthcheck`, from a matrix to an image's config."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.image import archive
from envbuild.image.config import config_of
from envbuild.image.lookup import described, why_not_from
from envbuild.matrix.service import SECOND, Healthcheck
from envbuild.plan.startup import Health, Startup
from envbuild.publish.bundle import manifest
from tests.support.plans import plan_of, problems_of
from tests.unit.render.test_injection import plan_and_render, recipe_of

SERVICE = {
    "command": ["serve"],
    "user": "10001",
    "expose": ["8000"],
    "labels": {"team": "vision"},
    "healthcheck": {"run": ["ping"], "interval": "30s"},
}


def test_the_keys_are_inherited_and_take_placeholders(tmp_path):
    plan = plan_of(
        tmp_path,
        """
defaults:
  user: app
  expose: 9100
  labels: {team: vision, tier: any}
  healthcheck: {run: [ping, a], interval: 1m30s, retries: 5}
environments:
  on{port}:
    axes: {port: [80, 81]}
    user: 100{port}
    expose: ["{port}", 9100/TCP, 53-54/udp]
    labels: {tier: "web-{port}"}
    healthcheck: {run: [ping, "{port}"], timeout: "{port}"}
  plain: {user: root, expose: [], healthcheck: false}
  again: {extends: plain, healthcheck: [pong]}
""",
    )
    health = Health(("ping", "81"), 90 * SECOND, 81 * SECOND, retries=5)
    ports = ("53/udp", "54/udp", "81/tcp", "9100/tcp")
    assert plan["on81"].startup == Startup(user="10081", ports=ports, health=health)
    assert plan["on81"].labels == {"team": "vision", "tier": "web-81"}
    assert plan["plain"].startup == Startup() and len(plan["plain"].layers) == 1
    assert plan["again"].startup.health == Health(("pong",), 90 * SECOND, retries=5)


@given(st.integers(0, 23), st.integers(0, 59), st.integers(0, 59_999), st.sampled_from(["", " "]))
def test_a_time_is_the_sum_of_its_parts(hours, minutes, milliseconds, space):
    text = f"{hours}h{space}{minutes}m{space}{milliseconds / 1000}s"
    expected = (hours * 3600 + minutes * 60) * SECOND + milliseconds * 10**6
    assert Healthcheck.model_validate({"interval": text}).interval == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("user: a b", "is not a user"),
        ("user: -1", "is not a user"),
        ("user: 4294967296", "over the limit"),
        ("expose: '80:8000'", "under 'host: {ports: ...}'"),
        ("expose: 0", "1 to 65535"),
        ("expose: 9-8", "the lower one first"),
        ("expose: 1-60000", "limit of 1,000 ports"),
        ("labels: {Envbuild.inputs: x}", "envbuild's own"),
        ("labels: {a b: x}", "not a label's name"),
        ("labels: {com.example.db-password: s3cret}", "has a login"),
        ("labels: {source: 'https://ada:s3cret@example.com/a.git'}", "has a login"),
        ("healthcheck: curl -u ada:s3cret localhost", "has a login"),
        ("healthcheck: true", "has no command"),
        ("healthcheck: {interval: 5s}", "has no command"),
        ("healthcheck: {run: a, interval: soon}", "like 30s"),
        ("healthcheck: {run: a, timeout: 0.1ms}", "out of range"),
        ("healthcheck: {run: a, start-period: 1s}", "Did you mean 'start_period'"),
        ("healthcheck: [CMD, curl, localhost]", "Leave out 'CMD'"),
        ("expose: 80, checks: {name: c, run: a, service: true}", "no service to start"),
        ("command: a, checks: {name: c, run: a, service: true}", "cannot tell when"),
        ("checks: {name: c, run: a, service: true, nodes: 2}", "both 'service' and 'nodes'"),
    ],
)
def test_mistakes_are_reported_at_their_line(tmp_path, text, words):
    (problem,) = problems_of(tmp_path, f"environments:\n  a: {{{text}}}")
    assert problem.place.line == 2
    assert words in str(problem)
    assert "s3cret" not in str(problem)


def image_of(recipe):
    layers = [archive.digest_of(b"")]
    config = config_of(recipe, ["image"], layers, {})
    return described("a", archive.digest_of(config), json.loads(config)["config"], layers, "linux/amd64")


@pytest.mark.parametrize(
    ("key", "other"),
    [
        ("user", "10002"),
        ("expose", "8000/udp"),
        ("labels", {}),
        ("healthcheck", {"run": ["ping"], "interval": "31s"}),
    ],
)
def test_each_key_decides_whether_an_image_is_current(key, other):
    recipe = recipe_of(SERVICE)
    image = image_of(recipe)
    assert why_not_from(image, recipe) is None
    assert why_not_from(image, recipe_of(SERVICE | {key: other})) == "it was built from other inputs"


@pytest.mark.parametrize("setting", ["User", "ExposedPorts", "Healthcheck"])
def test_an_image_that_has_lost_a_setting_is_not_ours(setting):
    recipe = recipe_of(SERVICE)
    image = image_of(recipe)
    changed = replace(image, settings={**image.settings, setting: None})
    assert why_not_from(changed, recipe) == "its configuration has been changed"


def test_a_bundle_keeps_the_keys(tmp_path):
    environment, recipe = plan_and_render(SERVICE)

    def add(content):
        name = archive.digest_of(content).removeprefix("sha256:")
        (tmp_path / name).write_bytes(content)
        return name

    text = json.dumps(manifest.save(environment, recipe, add).model_dump(by_alias=True))
    loaded = manifest.load_recipe(
        manifest.SavedEnvironment.model_validate_json(text), None, tmp_path.joinpath
    )
    assert (loaded.startup, loaded.key) == (recipe.startup, recipe.key)
