"""What holds for every format."""

import re
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from pypi_simple import PYPI_SIMPLE_ENDPOINT

from envbuild.base.parsing.text import located
from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import Place
from envbuild.project.dependency_files import is_lock_or_manifest, read_dependency_file
from tests.support.indexes import Index, sdist, wheel
from tests.support.lock_files import LOCKS, NAMES, pip_of, sample


@pytest.fixture
def hashes(stack):
    stack.pypi.add(wheel("six", "1.16.0"), "2019-01-01")
    return stack.pypi.add(wheel("six", "1.15.0"), "2020-05-21"), stack.conda.add("python", "3.8.5")


def read(path, conda=False):
    problems = []
    found = read_dependency_file(located(str(path), Place("m.yaml", 1)), problems, LINUX_AMD64, conda=conda)
    return found, problems + [problem for _, problem in found.refused]


@pytest.mark.parametrize("name", NAMES)
def test_the_pin_and_the_python_are_locked(stack, hashes, name):
    path = stack.write(name, sample(name, *hashes))
    # A file that a lock names is taken whatever its date.
    as_of = ", as_of: {pypi: 2019-12-31, conda: 2019-12-31}" * (name in LOCKS)
    assert stack.versions(f"environments: {{a: {{requirements: {name}{as_of}}}}}") == {"six": "1.15.0"}
    assert stack.versions(section="conda")["python"] == "3.8.5"
    assert not any(layer.projects for layer in stack.plan()["a"].layers)
    assert read(path, conda=True) == read(path) and "3.8.5" in SpecifierSet(read(path)[0].python)


@pytest.mark.parametrize("name", LOCKS)
def test_a_wrong_hash_is_refused_at_its_line(stack, hashes, name):
    lines = stack.write(name, sample(name, "f" * 64, hashes[1])).read_text().splitlines()
    found = re.search(
        rf"{name}:(\d+): .*six.*(hash|SHA-256)", stack.refusal(f"environments: {{a: {{conda_file: {name}}}}}")
    )
    assert re.search("f{64}|six", lines[int(found[1]) - 1])


@pytest.mark.parametrize("name", NAMES)
def test_the_matrix_replaces_and_skips_entries(stack, name):
    stack.write(name, sample(name))
    assert pip_of(stack, name, "pip: [six==1.16.0]") == ["six==1.16.0"]
    assert not stack.plan()["a"].repositories.pip.hashes
    assert pip_of(stack, name, "skip: [six]") == []


def test_an_sdist_does_not_stand_in_for_a_wheel_with_a_wrong_hash(stack, hashes):
    source = stack.pypi.add(sdist("six", "1.15.0", "setup()"), "2020-05-21")
    text = sample("uv.lock", "f" * 64) + f'sdist = {{ url = "six-1.15.0.tar.gz", hash = "sha256:{source}" }}'
    stack.write("uv.lock", text)
    refusal = stack.refusal("environments: {a: {requirements: uv.lock}}")
    assert f"uv.lock:14: six-1.15.0-py3-none-any.whl has the SHA-256 {hashes[0]}" in refusal


@pytest.mark.parametrize("name", NAMES)
def test_how_a_file_was_saved_does_not_matter(tmp_path, name):
    (path := tmp_path / Path(name).name).write_text(sample(name))
    plain = read(path)
    path.write_bytes(sample(name).replace("\n", "\r\n").encode("utf-16"))
    assert read(path) == plain and not plain[1]


def test_formats_by_name_and_by_contents(tmp_path):
    names = [
        "gpu.conda-lock.yml",
        "pylock.dev.toml",
        "Pipfile",
        "pyproject.toml",
        "environment.yml",
        "a.lock",
    ]
    assert [is_lock_or_manifest(Path(name)) for name in names] == [True, True, True, False, False, False]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("uv.lock", "version = 1\n", "version = 2\n", "uv.lock:1: envbuild reads only version 1"),
        ("uv.lock", 'version = "1.15.0"', "version = 1.15", "uv.lock:12: 'package.version' must be text"),
        ("uv.lock", 'name = "six"\n', "", "uv.lock:10: 'package' has no 'name'"),
        ("uv.lock", '"six" }', '"ten" }', "uv.lock:8: 'ten' is a dependency here"),
        ("uv.lock", '"six" }', '"six", marker = "no" }', "the marker 'no' cannot be read"),
        ("uv.lock", "a" * 64, "abc", "uv.lock:14: a hash of six is not a SHA-256"),
        (
            "uv.lock",
            "\n\n",
            "\nsupported-markers = [\"os_name == 'nt'\"]\n",
            "uv.lock:3: the lock is not for Linux",
        ),
        ("poetry.lock", "[metadata]", "<<<<<<< HEAD", "poetry.lock:7: not valid TOML"),
        ("poetry.lock", '"~3.8"', '"new"', "poetry.lock:9: 'new' is not a range"),
        ("poetry.lock", '"1.15.0"', '"1 --pre"', "poetry.lock:2: 'six' has no valid version"),
        ("1.1-poetry.lock", '"main"', '"Main"', "poetry.lock:4: 'category' must be main or dev"),
        ("Pipfile.lock", '"default": {', '"default" {', "Pipfile.lock:13: not valid JSON"),
        ("Pipfile", '"==1.15.0"', '{hg = "https://example.org/six"}', "Pipfile:2: six cannot be locked"),
        ("Pipfile", "six = ", "six =\xa0", "This line has the invisible U+00A0"),
        ("Pipfile", "packages]", "package]", "Pipfile:1: the file has no [packages]"),
        ("pixi.toml", "conda-forge", "\\u0000", "there is a control character"),
        ("pylock.toml", '"1.15.0"', "1", "pylock.toml:7: this is not a valid pylock.toml"),
        ("pixi.lock", "version: 6", "version: 99", "Upgrade envbuild"),
        (
            "pixi.lock",
            "linux-64:",
            "osx-64:",
            "pixi.lock:8: the file has nothing for linux-64, only for osx-64",
        ),
        ("conda-lock.yml", ": linux-64", ": win-64", "nothing for linux-64, only for win-64"),
        (
            "conda-lock.yml",
            "manager: pip",
            "manager: [pip]",
            "conda-lock.yml:15: 'package.manager' must be text",
        ),
        ("pixi.toml", '"3.8.*"', '{path = "x"}', "pixi.toml:5: python is a conda package that only pixi"),
        (
            "poetry/pyproject.toml",
            '"1.15.0"',
            '"^x"',
            "pyproject.toml:3: the dependency 'six' cannot be read",
        ),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, name, old, new, message):
    (path := tmp_path / Path(name).name).write_text(sample(name).replace(old, new), "utf-8")
    assert message in "".join(map(str, read(path)[1]))


NOISE = st.sampled_from(
    ['""', '"*"', "1", "true", "[]", "{}", "[[]]", "[{}]", '"-e ."', '"a b"', '"\\n"', '"^"', ""]
)


@seed(1)
@settings(max_examples=200, deadline=None)
@given(st.sampled_from(NAMES), st.data())
def test_a_damaged_file_is_read_or_refused_with_a_way_out(tmp_path_factory, name, data):
    text = sample(name)
    values = list(re.finditer(r'(?m)"[^"\n]*"|(?<=[=:] )[\[{].*[\]}]$|(?<=: )\S+$|^.*$', text))
    values += re.finditer(r'"[^"\n]*"|(?<=: )\S+', text)
    damaged = data.draw(st.sampled_from(values))
    path = tmp_path_factory.mktemp("damaged") / Path(name).name
    path.write_text(text[: damaged.start()] + data.draw(NOISE) + text[damaged.end() :])
    found, problems = read(path)
    assert all(one.place.file == str(path) and one.way_out for one in problems)
    assert all(one.written.isprintable() for one in found.pip.requirements)


def test_a_login_in_a_lock_is_used_and_never_written(stack, private):
    sha256 = Index(private, "/own").add(wheel("six", "1.15.0"))
    stack.write(
        "uv.lock", sample("uv.lock", sha256).replace(PYPI_SIMPLE_ENDPOINT, f"{private.with_login}/own")
    )
    assert stack.versions("environments: {a: {requirements: uv.lock}}") == {"six": "1.15.0"}
    assert "s3cr" not in stack.lock_text()
    assert str((stack.folder / "uv.lock").resolve()) in stack.plan()["a"].repositories.files
