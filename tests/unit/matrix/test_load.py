"""`extends`, and the limits that docs/matrix.md states."""

import json
import os

import pytest

from envbuild.base import paths
from envbuild.errors import InputError, MatrixError
from envbuild.lock import file as lock_file
from envbuild.matrix.load import find_matrix
from envbuild.plan.shipped_fallback import shipped_matrix_for
from envbuild.workspace import open_workspace


def test_extending_the_shipped_matrix_keeps_its_files_with_no_network(stack, server):
    stack.matrix.with_suffix(".lock").unlink()
    locked = stack.lock("extends: mindspore\nenvironments: {a: {extends: cpu, run: echo}}")
    assert locked.sections == lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"].sections
    assert not server.requests and list(json.loads(stack.lock_text())["environments"]) == ["a"]
    assert stack.plan()["cpu"].image == "project:cpu"


def test_a_parents_paths_and_components_stay_its_own(stack):
    stack.write(
        "lab/components/tool.yaml", "title: Tool\nsummary: Ours.\nscript: tool.sh\nenv: {V: 'v{version}'}"
    )
    stack.write("lab/components/tool.sh", "true")
    stack.write("lab/needs.txt", "six")
    stack.write(
        "lab/common.yaml", "environments: {a: {components: {tool: 2}, requirements: needs.txt, run: x}}"
    )
    environment = stack.plan("extends: lab/common.yaml\nenvironments: {a: {pip: toml, run: x}}")["a"]
    assert environment.variables["V"] == "v2"
    assert environment.layers[-2].settings.pip == ("toml", "six") and environment.layers[-1].commands == (
        "x",
        "x",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: envbuild.yaml", "extends itself"),
        ("extends: mindspor", "Did you mean 'mindspore'?"),
        ("environments: {a: {extends: b}, b: {extends: a}}", "extends itself"),
        ("environments: {cpu: , a: {extends: cpus}}", "Did you mean 'cpu'?"),
        ("environments: {a: {components: {cuda: 11.8, nvcc: }}}", "or keep CUDA 11.8 with nvcc 11.8"),
        ("environments: {a: {components: {cuda: 12.4, nvcc: 12.6}}}", "nvcc 12.6 needs CUDA 12.6, not 12.4"),
        ("environments: {a: {files: [absent]}}", "there is no file"),
        ("environments: {a: {files: {envbuild.yaml: /tmp/x}}}", "cannot keep a file at /tmp/x"),
        ("base: {image: x, debian: trixie}\nenvironments: {a: }", "both 'image' and 'debian'"),
        ("indexes: {pypi: 'https://h.io'}\nenvironments: {a: }", "one of envbuild's sources"),
    ],
)
def test_a_slip_is_refused(stack, text, words):
    with pytest.raises(MatrixError, match=r"envbuild\.yaml:1") as refused:
        stack.plan(text)
    assert words in str(refused.value)


AXES = "environments:\n  'e{python}-{gmp}':\n    components: {python: [%s], gmp: [%s]}"


def numbers(count):
    return ", ".join(map(str, range(1, count + 1)))


def chain(width, length):
    lines = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, length)]
    return "\n".join(["x-0: &a0 [x]", *lines])


def test_ten_thousand_environments_are_planned(stack):
    assert len(stack.plan(AXES % (numbers(100), numbers(100)))) == 10_000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (AXES % (numbers(1000), numbers(1000)), "20,000 environments"),
        ("#" * (4 * 2**20 + 1), "4 MiB"),
        ("a: " + "[" * 100_000, "32 levels"),
        (chain(1, 2000), "32 levels"),
        (chain(9, 12), "250,000 values"),
    ],
    ids=["environments", "size", "nesting", "nesting by aliases", "aliases"],
)
def test_a_matrix_past_a_limit_is_refused(stack, text, words):
    with pytest.raises(InputError, match=f"over the limit of {words}"):
        stack.plan(text)


@pytest.fixture
def subfolder(stack, monkeypatch):
    stack.write("src/r.txt", "six")
    stack.write("envbuild.yaml", "environments: {main: {requirements: src/r.txt, files: [src]}}")
    (folder := stack.folder / "src/deep").mkdir()
    monkeypatch.chdir(folder)
    return folder


def test_the_matrix_is_found_from_a_subfolder(stack, subfolder):
    with open_workspace(None) as workspace:
        (environment,) = workspace.plan.select([])
        assert workspace.lock_path.resolve() == stack.folder / "envbuild.lock"
    assert environment.image == "project:main"
    assert environment.layers[-1].files["/opt/project/src"].resolve() == subfolder.parent
    nearer = stack.write("src/envbuild.yaml", "")
    assert find_matrix(None).path.resolve() == nearer


def test_the_search_ends_at_the_root_of_a_repository(stack, subfolder):
    (stack.folder / ".git").mkdir()
    assert not find_matrix(None).shipped
    (stack.folder / "src/.git").touch()
    assert find_matrix(None).shipped


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_matrix_above_is_not_used(stack, subfolder, capsys):
    os.chown(stack.matrix, 54321, -1)
    assert find_matrix(None).shipped and "belongs to another user" in capsys.readouterr().err
    assert not find_matrix(stack.matrix).shipped


def test_shipped_environments_keep_their_names_in_a_subfolder(stack, subfolder):
    assert find_matrix(shipped_matrix_for(["cpu"])).shipped and not shipped_matrix_for(["main"])
    stack.write("envbuild.yaml", "environments: {cpu: }")
    assert not shipped_matrix_for(["cpu"])
