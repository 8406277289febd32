"""An environment is planned once for each of its platforms."""

import pytest

from envbuild.base import platforms
from envbuild.base.platforms import LINUX_AMD64, LINUX_ARM64
from envbuild.errors import InputError
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from tests.support.lock_files import CHANNEL, conda_lock, uv_lock, uv_package
from tests.support.plans import problems_of

BOTH = "platforms: [linux/amd64, linux/arm64]"
TOOL = """
title: Tool
summary: A tool.
default: 1
platforms: [linux/amd64]
versions:
  - {when: 1, bases: [trixie]}
  - {when: 2}
  - {when: 3, platforms: [amd64, arm64]}
"""


@pytest.fixture(autouse=True)
def host(monkeypatch):
    def be(machine):
        monkeypatch.setattr(platforms, "host_machine", lambda: machine)

    be("x86_64")
    return be


def plan(folder, text, **files):
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_text(content, encoding="utf-8")
    (folder / "m.yaml").write_text(text, encoding="utf-8")
    return make_plan(load_matrix(folder / "m.yaml"))


def specs(environment, key):
    return [
        spec for layer in environment.layers if not layer.version for spec in getattr(layer.settings, key)
    ]


def test_the_plain_tag_follows_the_host_and_nothing_else_does(tmp_path, host):
    text = f"environments: {{a: {{{BOTH}}}, old: , arm: {{platforms: arm64}}}}"

    def seen():
        made = plan(tmp_path, text)
        assert [(key, one.title, one.stem) for key, one in made.by_key.items()] == [
            ("a", "m:a", "a"),
            ("a@linux/arm64", "m:a", "a-arm64"),
            ("old", "m:old", "old"),
            ("arm@linux/arm64", "m:arm", "arm-arm64"),
        ]
        return [one.image for one in made.by_key.values()], [one.platform for one in made.select(())]

    assert seen() == (["m:a", "m:a-arm64", "m:old", "m:arm"], [LINUX_AMD64, LINUX_AMD64, LINUX_ARM64])
    host("arm64")
    assert seen() == (["m:a-amd64", "m:a", "m:old", "m:arm"], [LINUX_ARM64, LINUX_AMD64, LINUX_ARM64])


def test_a_list_of_platforms_replaces_the_one_that_it_inherits(tmp_path):
    made = plan(
        tmp_path,
        f"{BOTH}\nenvironments: {{a: , b: {{platforms: [amd64]}}, c: {{extends: b, platforms: [arm64]}}}}",
    )
    assert [*made.by_key] == ["a", "a@linux/arm64", "b", "c@linux/arm64"]


def test_a_shipped_matrix_does_not_pass_its_platforms_on(tmp_path):
    text = "extends: mindspore\nenvironments: {mine: {extends: cpu-latest}}"
    assert {one.platform for one in plan(tmp_path, text).by_key.values()} == {LINUX_AMD64}
    assert "mine@linux/arm64" in plan(tmp_path, text.replace("}}", f", {BOTH}}}}}")).by_key


def test_a_platform_selects_among_all_but_is_required_of_a_named_environment(tmp_path):
    made = plan(tmp_path, f"environments: {{a: {{{BOTH}}}, b: }}")
    assert [one.key for one in made.select((), LINUX_ARM64)] == ["a@linux/arm64"]
    with pytest.raises(InputError, match="b is for linux/amd64, not linux/arm64"):
        made.select(["a", "b"], LINUX_ARM64)
    with pytest.raises(InputError, match="no environment is for linux/arm64"):
        plan(tmp_path, "environments: {b: }").select((), LINUX_ARM64)


@pytest.mark.parametrize("name", ["a-arm64", "a-amd64"])
def test_a_name_that_a_platforms_tag_would_take_is_refused(tmp_path, name):
    (problem,) = problems_of(tmp_path, f"environments:\n  a: {{{BOTH}}}\n  {name}:\n")
    assert problem.place.line == 3
    assert f"a-{name[2:]}" in plan(tmp_path, f"environments:\n  a:\n  {name}:\n").environments


@pytest.mark.parametrize(
    ("entry", "cause", "way_out"),
    [
        (
            f"{BOTH}, components: {{tool: 2}}",
            "tool 2 exists for linux/amd64, not linux/arm64",
            "or use tool 3.",
        ),
        ("components: {tool: 1}", "tool 1 needs Debian trixie, not bookworm", "'base: trixie'"),
        ("platforms: [darwin/arm64]", "'darwin/arm64' is not a platform", "Apple Silicon"),
    ],
)
def test_a_wrong_pair_is_refused_while_planning(tmp_path, entry, cause, way_out):
    (tmp_path / "components").mkdir()
    (tmp_path / "components/tool.yaml").write_text(TOOL, encoding="utf-8")
    (problem,) = problems_of(tmp_path, f"environments:\n  a: {{{entry}}}")
    assert (problem.place.line, cause in problem.cause, way_out in problem.way_out) == (2, True, True)
    assert len(plan(tmp_path, f"environments: {{a: {{{BOTH}, components: {{tool: 3}}}}}}").by_key) == 2


def test_microarch_applies_to_x86_only(tmp_path):
    made = plan(tmp_path, f"environments: {{a: {{{BOTH}, microarch: v3}}}}")
    assert [one.microarch for one in made.by_key.values()] == ["x86_64_v3", None]


def test_conda_selectors_and_pixi_targets_follow_the_platform(tmp_path):
    made = plan(
        tmp_path,
        f"{BOTH}\nenvironments: {{a: {{conda_file: env.yml}}, b: {{conda_file: pixi.toml}}}}",
        env_yml="dependencies:\n- mkl  # [linux64]\n- openblas  # [aarch64]\n"
        "- nasm  # [not aarch64]\n- a  # [arm64]\n",
        pixi_toml='[workspace]\nplatforms = ["linux-64", "linux-aarch64"]\n'
        '[target.linux-64.dependencies]\nmkl = "*"\n[target.linux-aarch64.dependencies]\nopenblas = "*"\n',
    )
    found = [specs(one, "conda") for one in made.by_key.values()]
    assert found == [["mkl", "nasm"], ["openblas"], ["mkl"], ["openblas"]]


def test_a_lock_gives_each_platform_its_own_packages(tmp_path):
    needs = """[{name = "triton", marker = "platform_machine == 'x86_64'"},
        {name = "neon", marker = "platform_machine == 'aarch64'"}]"""
    made = plan(
        tmp_path,
        f"{BOTH}\nenvironments: {{a: {{requirements: uv.lock}}}}",
        uv_lock=uv_lock(needs, uv_package("triton"), uv_package("neon")),
    )
    assert [specs(one, "pip") for one in made.by_key.values()] == [["triton==1"], ["neon==1"]]


def test_a_conda_lock_that_lacks_a_platform_is_refused(tmp_path):
    text = conda_lock((f"{CHANNEL}/linux-64/zlib-1-0.conda", {"sha256": "a" * 64}))
    (tmp_path / "conda-lock.yml").write_text(text, encoding="utf-8")
    (problem,) = problems_of(tmp_path, f"{BOTH}\nenvironments: {{a: {{conda_file: conda-lock.yml}}}}")
    assert problem.cause == "the file has nothing for linux-aarch64, only for linux-64"
