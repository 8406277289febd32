"""No text of the user's can add an instruction to a Dockerfile or a word to a command.

Each test renders a matrix with hostile text in one place. Either it is refused, or the Dockerfile's
instructions are those that harmless text gives, with the text coming back whole where it has a place.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild import paths
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.render.dockerfile import dockerfile
from envbuild.render.recipe import ENVIRONMENT_LABEL, render
from envbuild.sources.model import Group, Section
from envbuild.steps import Copy, unpack_steps
from envbuild.store.artifact import Artifact

_PIECES = [
    *"ab1 \t\r\n\\\"'`$#;&|*-=,/{}\x00\x85\u2028é",
    "$(id)",
    "${A}",
    "\nRUN id",
    "\\\n",
    "<<EOF",
    "{{ 1 }}",
]
HOSTILE = st.lists(st.sampled_from(_PIECES), min_size=1, max_size=6).map("".join)


@cache
def shipped():
    return lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"]


def recipe_of(entry, files=(), name="a", component=None, package=None):
    """None if it is refused. JSON is YAML."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "components").mkdir()
        (folder / "components/own.yaml").write_text(json.dumps(component))
        (folder / "components/own.sh").touch()
        (folder / "m.yaml").write_text(json.dumps({"environments": {name: entry}}))
        try:
            for file in files:
                (folder / "data").mkdir()
                (folder / "data" / file).touch(exist_ok=False)
        except (OSError, ValueError):
            return None
        locked = shipped()
        if package:
            pypi = Section(groups={Group.installed("extra-pip"): (package,)})
            locked = replace(locked, sections={**locked.sections, "pypi": pypi})
        try:
            (environment,) = make_plan(load_matrix(folder / "m.yaml")).environments.values()
        except InputError:
            return None
        return render(environment, locked)


def instructions(recipe):
    """As a builder reads them: comments dropped, continued lines joined, and quoted words taken out."""
    text = dockerfile(recipe, recipe.labels[ENVIRONMENT_LABEL])
    lines = [line for line in re.split(r"\r\n|\r|\n", text) if not line.lstrip().startswith("#")]
    text = re.sub(r"\\[ \t]*\n", "", "\n".join(lines))
    word = r'"((?:[^"\\$\n]|\\["\\$])*)"'
    return re.sub(word, '""', text), [re.sub(r"\\(.)", r"\1", found) for found in re.findall(word, text)]


def copied(recipe):
    steps = (step for stage in recipe.stages for layer in stage.layers for step in unpack_steps(layer))
    files = (file for step in steps if isinstance(step, Copy) for file in step.files)
    return {file.path: recipe.contents.get(file.sha256) for file in files}


def assert_harmless(make, text, comes_back=False):
    if recipe := make(text):
        shape, words = instructions(recipe)
        assert shape == instructions(make("x"))[0]
        assert not comes_back or any(text in word for word in words)
    return recipe


@given(HOSTILE)
def test_a_variables_value(text):
    assert_harmless(lambda value: recipe_of({"env": {"A": value}, "run": "x"}), text, comes_back=True)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("sh"), reason="needs a POSIX shell")
@given(HOSTILE)
def test_a_variables_value_in_a_login_shell(text):
    if recipe := recipe_of({"env": {"A": text}}):
        profile = copied(recipe)["etc/profile.d/envbuild.sh"]
        done = subprocess.run(
            ["sh"], input=profile + b'printf %s "$A"', capture_output=True, env={"PATH": os.defpath}
        )
        assert (done.stdout.decode(), done.stderr) == (text, b"")


@given(HOSTILE)
def test_a_variables_name(text):
    if recipe := recipe_of({"env": {text: "1"}}):
        assert instructions(recipe)[0] == instructions(recipe_of({"env": {"X": "1"}}))[0].replace(
            "ENV X=", f"ENV {text.strip()}="
        )


@given(HOSTILE)
def test_a_command(text):
    if recipe := assert_harmless(lambda command: recipe_of({"run": [command]}), text):
        assert copied(recipe)["commands/00000"] == f"{text}\n".encode()


@given(HOSTILE)
def test_a_files_name_and_target(text):
    assert_harmless(lambda name: recipe_of({"files": "data"}, [name]), text)
    if recipe := assert_harmless(lambda target: recipe_of({"files": {"m.yaml": f"/opt/../{target}"}}), text):
        assert all(".." not in path.split("/") for path in copied(recipe))


@given(HOSTILE)
def test_a_label_a_title_and_a_summary(text):
    def make(words):
        component = {"title": words, "summary": words, "script": "own.sh"}
        return recipe_of({"components": {"own": "1"}}, component=component)

    assert_harmless(make, text, comes_back=True)
    assert_harmless(lambda name: recipe_of({}, name=name), text, comes_back=True)


@given(st.sampled_from(["apt", "conda", "pip", "build_apt"]), HOSTILE)
def test_a_packages_name(kind, text):
    assert_harmless(lambda name: recipe_of({kind: [f"ab{name}"]}), text)


@given(HOSTILE, HOSTILE)
def test_what_an_index_calls_a_file(name, version):
    def make(text):
        fields = {"kind": "pypi", "repository": "pypi", "sha256": "0" * 64, "version": version}
        try:
            package = Artifact(name=text, path=f"{text}.tar.gz", **fields)
        except ValueError:
            return None
        return recipe_of({"pip": "six"}, package=package)

    assert_harmless(make, name)
