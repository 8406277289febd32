"""Packages that are built for levels of the instruction set, laid out as on conda-forge."""

import pytest

from envbuild.sources.conda.spec import conda_build

LEVELS = ("x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4")
MATRIX = "environments: {a: {conda: [%s]}}"


@pytest.fixture
def offer(stack):
    for number, level in enumerate(LEVELS, 1):
        for processor in LEVELS[number - 1 :]:
            needs = f"__archspec 1.* {processor}"
            stack.conda.add("_x86_64-microarch-level", str(number), needs, build=f"{level}_on_{processor}")

    def add(name, version, *levels):
        for level in levels:
            needs = f"_x86_64-microarch-level >={level}"
            stack.conda.add(name, version, needs, build=f"v{level}", build_number=100 * level)

    return add


def chosen(stack, name, setting=""):
    file = stack.lock(setting + MATRIX % name).section("conda").installed()[name]
    return file.version, conda_build(file)


def test_the_newest_version_is_taken_in_the_build_that_runs_everywhere(stack, offer, capsys):
    stack.conda.add("solver", "1")
    offer("solver", "2", 1, 3, 4)
    assert chosen(stack, "solver") == ("2", "v1")
    assert "processor" not in capsys.readouterr().err


def test_a_version_with_no_baseline_build_is_taken_with_a_warning(stack, offer, capsys):
    stack.conda.add("solver", "1")
    offer("solver", "2", 3, 4)
    assert chosen(stack, "solver") == ("2", "v3")
    said = capsys.readouterr().err
    assert "will need an x86_64_v3 processor" in said and "'microarch: x86_64' gives solver 1" in said
    assert chosen(stack, "solver", "microarch: x86_64\n") == ("1", "0")
    assert "Taking solver 1, since 2 needs an x86_64_v3 processor" in capsys.readouterr().err


def test_a_newer_version_alone_is_no_reason_to_need_avx_512(stack, offer, capsys):
    offer("solver", "1", 1)
    offer("solver", "2", 4)
    assert chosen(stack, "solver") == ("1", "v1")
    assert "'microarch: x86_64_v4' allows it" in capsys.readouterr().err


def test_the_setting_picks_the_optimised_build_and_is_locked(stack, offer, capsys):
    offer("solver", "2", 1, 3, 4)
    assert chosen(stack, "solver") == ("2", "v1")
    assert chosen(stack, "solver", "microarch: x86_64_v3\n") == ("2", "v3")
    capsys.readouterr()
    assert chosen(stack, "solver", "microarch: x86_64_v3\n") == ("2", "v3")
    assert "resolving" not in capsys.readouterr().err
    assert chosen(stack, "solver") == ("2", "v1")


def test_a_setting_that_is_too_low_or_unknown_is_named(stack, offer):
    offer("solver", "2", 3)
    said = stack.refusal("microarch: x86_64\n" + MATRIX % "solver")
    assert "envbuild.yaml:1: change 'microarch: x86_64' to 'microarch: x86_64_v3'" in said
    said = stack.refusal("microarch: haswell\n" + MATRIX % "solver")
    assert "envbuild.yaml:1" in said and "x86_64_v3" in said
