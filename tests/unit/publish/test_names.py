import json
import re
import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.errors import InputError
from envbuild.publish import names as address
from envbuild.publish.names import parse_registry
from tests.support.properties import given_accepted, may_refuse, near


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("images.example/Team/Project/", "images.example/team/project"),
        ("https://images.example:8443/a_b", "images.example:8443/a_b"),
        ("localhost", "localhost"),
        ("[::1]:5000", "[::1]:5000"),
    ],
)
def test_registries_are_read_as_people_write_them(written, meant):
    assert parse_registry(written, "--registry") == meant


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("team", "docker.io/team"),
        ("a.example/x:cpu", "no image name"),
        ("a.example/../x", "not a"),
        ("", "not a"),
    ],
)
def test_other_text_is_refused(written, said):
    with pytest.raises(InputError, match=said):
        parse_registry(written, "--registry")


REGISTRIES = st.from_regex(
    r"(https?://)?[a-zA-Z]{1,4}\.example(:5000)?(/[a-zA-Z0-9]{1,4}){0,2}/?", fullmatch=True
)
NOISE = st.text() | st.from_regex(r"[a-zA-Z0-9.:/_ #%-]{1,20}", fullmatch=True)


@given_accepted(near(REGISTRIES, NOISE), ["https://Images.example:8443/a_b/", "[::1]:5000"])
def test_what_is_accepted_is_safe_in_a_url_and_stays_as_it_is(text):
    with may_refuse():
        registry = parse_registry(text, "--registry")
    assert re.fullmatch(r"[a-z0-9.:/_\[\]-]+", registry) and ".." not in registry
    assert parse_registry(registry, "--registry") == registry


@given(st.from_regex(r"[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}", fullmatch=True))
def test_every_environment_has_a_valid_immutable_tag(name):
    environment = SimpleNamespace(name=name, image=f"demo:{name}")
    fixed = address.immutable("a.example", environment, "0123456789abcdef" * 4)
    assert len(fixed.tag) <= 128 and fixed.tag.endswith("-0123456789abcdef")
    assert len(address.immutable_index("a.example", environment, ["a", "b"]).tag) <= 128
    assert address.from_tag("a.example", environment, fixed.tag) == fixed
    assert address.from_tag("a.example", environment, "0123456789abcdef") == fixed


def test_the_flag_beats_the_variable_which_beats_the_matrix(cli):
    def image(*flag):
        cli("export", "cpu", "-m", "shipped.yaml", "--format", "devcontainer", "-o", "out.json", *flag)
        return json.loads((cli.folder / "out.json").read_bytes())["image"]

    shipped = paths.default_matrix()
    cli.write(shipped.read_text(encoding="utf-8") + "registry: matrix.invalid\n", "shipped.yaml")
    shutil.copy(shipped.with_suffix(".lock"), cli.folder / "shipped.lock")
    cli.variables["ENVBUILD_REGISTRY"] = ""
    assert re.fullmatch(r"matrix.invalid/mindspore:cpu-[0-9a-f]{16}", image())
    cli.variables["ENVBUILD_REGISTRY"] = "variable.invalid"
    assert image().startswith("variable.invalid/")
    assert image("--registry", "flag.invalid").startswith("flag.invalid/")


def test_no_registry_or_one_with_a_login_is_bad_input(cli):
    cli.variables["ENVBUILD_REGISTRY"] = ""
    assert "ENVBUILD_REGISTRY" in cli("push", "cpu", status=2).stderr
    said = cli("pull", "cpu", "--registry", "https://ada:hunter2@localhost:1/x", status=2).stderr
    assert "docker login" in said and "hunter2" not in said


DIGEST = "sha256:" + "0a" * 32
NAMES = {
    "ghcr.io/Team/app:Py3.11": "ghcr.io/team/app:Py3.11",
    "docker://localhost:5000/app": "localhost:5000/app:latest",
    f"[::1]:5000/app:cpu@{DIGEST}": f"[::1]:5000/app@{DIGEST}",
}


@pytest.mark.parametrize("written", NAMES)
def test_an_image_is_named_as_for_docker(written):
    assert str(address.parse_name(written)) == NAMES[written]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("team/app:cpu", "names no host"),
        ("./train.py", "neither an environment nor"),
        ("scripts/train.sh", "neither an environment nor"),
        ("ghcr.io/app:a/../b", "neither an environment nor"),
        ("ghcr.io/app@sha256:0a0a", "64 hex digits"),
        ("ada:hunter2@ghcr.io/app:cpu", "64 hex digits"),
    ],
)
def test_a_mistaken_name_of_an_image_is_explained(written, said):
    with pytest.raises(InputError, match=said) as refused:
        address.parse_name(written)
    assert "hunter2" not in str(refused.value)


@given_accepted(near(st.sampled_from(list(NAMES)), st.text("/:@.?#%a \n", max_size=2)), list(NAMES))
def test_an_accepted_name_is_safe_in_an_address_and_reads_the_same_again(text):
    with may_refuse():
        name = address.parse_name(text)
    assert address.parse_name(str(name)) == name
    assert not re.search(r"[?#%\s]|/\.", f"{name.repository}/{name.reference}") and "/" not in name.reference


@pytest.mark.parametrize(
    ("tag", "said"),
    [
        ("v1", "cannot name both a and b"),
        ("{env}/v1", "is not a tag"),
        ("{name}", "is not a tag"),
        ("", "is not a tag"),
        ("b", "envbuild's own"),
        ("{env}-0123456789abcdef", "envbuild's own"),
        ("0123456789abcdef", "envbuild's own"),
        ("sha256-" + "0" * 64, "envbuild's own"),
    ],
)
def test_a_chosen_tag_names_one_image_and_takes_the_place_of_no_other(tag, said):
    plan = SimpleNamespace(
        environments={name: SimpleNamespace(name=name, image=f"m:{name}") for name in "ab"}
    )
    both = list(plan.environments.values())
    address.check_chosen(["{env}", "{env}-v1"], both, plan)
    with pytest.raises(InputError, match=said):
        address.check_chosen([tag], both, plan)
