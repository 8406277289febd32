"""No text of the user's can add an instruction to a Dockerfile or a word to a command.

Each test renders a matrix with hostile text in one place. Either it is refused, or the Dockerfile's
instructions are those that harmless text gives, with the text coming back whole where it has a place.
Each also has awkward but legal texts, which must be accepted.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.lock import file as lock_file
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.render.dockerfile import dockerfile
from envbuild.render.recipe import ENVIRONMENT_LABEL, render
from envbuild.sources.model import Group, Section
from envbuild.sources.steps import Copy, unpack_steps
from envbuild.store.artifact import Artifact
from tests.support.properties import given_accepted, joined, may_refuse, near

_IN_A_LINE = [*"ab1 \t\\\"'`$#;&|*-=,/{}é", "$(id)", "${A}", "<<EOF", "{{ 1 }}", "../"]
HOSTILE = joined([*_IN_A_LINE, *"\r\n\x00\x85\u2028", "\nRUN id", "\\\n"])
LINES = near(joined(_IN_A_LINE), HOSTILE)
FILE_NAMES = LINES.map(lambda text: text.replace("/", "").replace(os.sep, ""))
AWKWARD = ['a "b" $(id) `id` ${A} #c', "it's <<EOF {{ 1 }} é", '" \\', "\\$A"]
AWKWARD_FILE_NAMES = ["it's $(id) `id` ${A} #c; é", "--a=b,c {{ 1 }}"]


def matching(pattern):
    return near(st.from_regex(pattern, fullmatch=True), HOSTILE)


@cache
def shipped():
    return lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"]


def plan_and_render(entry, file=None, name="a", component=None, package=None):
    """Returns the environment and its recipe. JSON is YAML."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "components").mkdir()
        (folder / "components/own.yaml").write_text(json.dumps(component))
        (folder / "components/own.sh").touch()
        (folder / "m.yaml").write_text(json.dumps({"environments": {name: entry}}))
        if file:
            (folder / "data").mkdir()
            with may_refuse((OSError, ValueError)):
                (folder / "data" / file).touch(exist_ok=False)
        locked = shipped()
        if package:
            pypi = Section(groups={Group.installed("extra-pip"): (package,)})
            locked = replace(locked, sections={**locked.sections, "pypi": pypi})
        with may_refuse():
            (environment,) = make_plan(load_matrix(folder / "m.yaml")).environments.values()
        return environment, render(environment, locked)


def recipe_of(entry, **more):
    return plan_and_render(entry, **more)[1]


def text_of(recipe):
    return dockerfile(recipe, recipe.labels[ENVIRONMENT_LABEL])


def instructions(recipe):
    """As a builder reads them: comments dropped, continued lines joined, and quoted words taken out."""
    text = text_of(recipe)
    lines = [line for line in re.split(r"\r\n|\r|\n", text) if not line.lstrip().startswith("#")]
    text = re.sub(r"\\[ \t]*\n", "", "\n".join(lines))
    word = r'"((?:[^"\\$\n]|\\["\\$])*)"'
    return re.sub(word, '""', text), [re.sub(r"\\(.)", r"\1", found) for found in re.findall(word, text)]


def copied(recipe):
    steps = (step for stage in recipe.stages for layer in stage.layers for step in unpack_steps(layer))
    files = (file for step in steps if isinstance(step, Copy) for file in step.files)
    return {file.path: recipe.contents.get(file.sha256) for file in files}


def assert_harmless(make, text, comes_back=False):
    recipe = make(text)
    shape, words = instructions(recipe)
    assert shape == instructions(make("x"))[0]
    assert not comes_back or any(text in word for word in words)
    return recipe


@given_accepted(LINES, AWKWARD)
def test_a_variables_value(text):
    assert_harmless(lambda value: recipe_of({"env": {"A": value}, "run": "x"}), text, comes_back=True)


@pytest.mark.skipif(os.name == "nt" or not shutil.which("sh"), reason="needs a POSIX shell")
@given_accepted(LINES, AWKWARD)
def test_a_variables_value_in_a_login_shell(text):
    profile = copied(recipe_of({"env": {"A": text}}))["etc/profile.d/envbuild.sh"]
    done = subprocess.run(
        ["sh"], input=profile + b'printf %s "$A"', capture_output=True, env={"PATH": os.defpath}
    )
    assert (done.stdout.decode(), done.stderr) == (text, b"")


@given_accepted(matching(r"[ab_][abAB1_]{0,6}"), ["_", "RUN", " a_1\t"])
def test_a_variables_name(text):
    shape = instructions(recipe_of({"env": {text: "1"}}))[0]
    assert shape == instructions(recipe_of({"env": {"X": "1"}}))[0].replace("ENV X=", f"ENV {text.strip()}=")
    assert re.search(rf'(?m)^ENV (?=\w+=""$){re.escape(text.strip())}=', shape)


@given_accepted(HOSTILE, [*AWKWARD, "cat <<EOF\nFROM scratch\nEOF", "a \\\nRUN id"])
def test_a_command(text):
    recipe = assert_harmless(lambda command: recipe_of({"run": [command]}), text)
    assert copied(recipe)["commands/00000"] == f"{text}\n".encode()


@given_accepted(HOSTILE, [*AWKWARD, "cat <<EOF\nFROM scratch\nEOF", '"]\nRUN id'])
def test_the_default_command(text):
    before, _, last = text_of(recipe_of({"command": ["echo", text]})).rstrip().rpartition("\nCMD ")
    assert before == text_of(recipe_of({})).rpartition("\nCMD ")[0]
    assert last.isprintable()
    assert json.loads(last) == ["echo", text]


@given_accepted(HOSTILE, [*AWKWARD, '"]\nRUN id'])
def test_the_entrypoint(text):
    *_, line, last = text_of(recipe_of({"entrypoint": ["echo", text]})).splitlines()
    assert (json.loads(line.removeprefix("ENTRYPOINT ")), last) == (["echo", text], "CMD []")


@given_accepted(LINES, ['a "b" \\', "'; id #"])
def test_the_working_folder(text):
    recipe = assert_harmless(lambda name: recipe_of({"workdir": f"/srv/{name}"}), text)
    assert recipe.startup.workdir in instructions(recipe)[1]
    assert shlex.split(copied(recipe)["commands/00000"].decode()) == ["mkdir", "-p", recipe.startup.workdir]


@given_accepted(LINES, AWKWARD)
def test_a_labels_value(text):
    assert_harmless(lambda value: recipe_of({"labels": {"a": value}}), text, comes_back=True)


@given_accepted(matching(r"[ab1][ab1./-]{0,6}"), ["com.example/a-b", "a.domains[0].main"])
def test_a_labels_name(text):
    shape = instructions(recipe_of({"labels": {text: "1"}}))[0]
    assert shape == instructions(recipe_of({"labels": {"X": "1"}}))[0].replace(" X=", f" {text.strip()}=")
    assert not set(text.strip()) & set(" \t\n\"'$\\=")


@given_accepted(matching(r"[ab1][ab1]{0,3}(:[ab1]{1,3})?"), ["www-data", "10001:0", "a.b:c_d"])
def test_the_user(text):
    recipe = recipe_of({"user": text})
    assert text_of(recipe).splitlines()[-2].split() == ["USER", text.strip()]
    assert copied(recipe)["commands/00000"].startswith(f"account={text.strip()}\n".encode())


@given_accepted(HOSTILE, [*AWKWARD, '"]\nRUN id'])
def test_the_health_check(text):
    line = text_of(recipe_of({"healthcheck": ["echo", text]})).splitlines()[-2]
    assert json.loads(line.removeprefix("HEALTHCHECK CMD ")) == ["echo", text]


@given_accepted(FILE_NAMES, AWKWARD_FILE_NAMES)
def test_a_files_name(text):
    recipe = assert_harmless(lambda name: recipe_of({"files": "data"}, file=f"{name}.txt"), text)
    assert f"opt/project/data/{text}.txt" in copied(recipe)


@given_accepted(LINES, [*AWKWARD, "../../a/../b"])
def test_a_files_target(text):
    recipe = assert_harmless(lambda target: recipe_of({"files": {"m.yaml": f"/opt/../{target}"}}), text)
    assert [str(source).endswith("m.yaml") for source in copied(recipe).values()].count(True) == 1
    assert all(".." not in path.split("/") for path in copied(recipe))


@given_accepted(LINES, AWKWARD)
def test_a_title_and_a_summary(text):
    def make(words):
        component = {"title": words, "summary": words, "script": "own.sh"}
        return recipe_of({"components": {"own": "1"}}, component=component)

    assert_harmless(make, text, comes_back=True)


@given_accepted(matching(r"[ab1_][abA1_.-]{0,8}"), ["_", "FROM", "1.0--a_B."])
def test_an_environments_name_in_the_labels(text):
    assert_harmless(lambda name: recipe_of({}, name=name), text, comes_back=True)


def assert_package_is_harmless(key, text):
    def make(suffix):
        environment, recipe = plan_and_render({key: [f"ab{suffix}"], "compile": "x"})
        (spec,) = (spec for layer in environment.layers[1:] for spec in getattr(layer.settings, key))
        assert spec.startswith("ab")
        return recipe

    assert_harmless(make, text)


@pytest.mark.parametrize("key", ["apt", "build_apt"])
@given_accepted(matching(r"[ab1+.-]{0,4}(=[1a:~*+]{1,4})?"), ["++-1.0", "=1:2~a*"])
def test_a_debian_packages_name(key, text):
    assert_package_is_harmless(key, text)


@given_accepted(
    matching(r"[ab1_.-]{0,3}([ =<>][1.*,|<>'\"]{1,6})?"), [">=1,<2|3.*", "[build=\"a*\", md5='1']"]
)
def test_a_conda_packages_name(text):
    assert_package_is_harmless("conda", text)


@given_accepted(
    matching(r"[ab1]{0,3}(\[a,b\])?([<>]=?1)?(; os_name != '[a$`#;&|]{0,4}')?"),
    ["[a,b]>=1,<2", "; os_name != '$(id) `id`'"],
)
def test_a_python_packages_name(text):
    assert_package_is_harmless("pip", text)


def recipe_with_file(name, version, suffix):
    with may_refuse(ValueError):
        package = Artifact(
            kind="pypi", name=name, version=version, repository="pypi", path=name + suffix, sha256="0" * 64
        )
    return recipe_of({"pip": "six"}, package=package)


# A source archive is built by a RUN, and a wheel is listed in the comment above an ADD.
suffixes = pytest.mark.parametrize("suffix", [".tar.gz", "-1-py3-none-any.whl"])


@suffixes
@given_accepted(FILE_NAMES, [*AWKWARD_FILE_NAMES, '"a" <<EOF'])
def test_what_an_index_calls_a_file(suffix, text):
    assert_harmless(lambda name: recipe_with_file(name, "1", suffix), text)


@suffixes
@given_accepted(HOSTILE, [*AWKWARD, "1\nRUN id"])
def test_the_version_that_an_index_gives_a_file(suffix, text):
    assert_harmless(lambda version: recipe_with_file("ab", version, suffix), text)


def test_a_wheels_name_and_version_do_reach_the_dockerfile():
    assert "ab$(id)=1 RUN id" in text_of(recipe_with_file("ab$(id)", "1\nRUN id", "-1-py3-none-any.whl"))
