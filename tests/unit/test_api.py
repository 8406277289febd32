"""The public API, as far as it shows without an engine."""

import inspect
import pkgutil
import shutil

import pytest

import envbuild
from envbuild.base import paths
from envbuild.lock.file import read_lock
from envbuild.verification import verify_environment
from envbuild.workspace import open_workspace

# Scripts may call these as they did in 0.1.0. Later parameters must have a default.
SIGNATURES_OF_THE_FIRST_RELEASE = {
    "workspace:open_workspace": "matrix * locked offline",
    "pipeline:build": "workspace environments checks * no_cache registry jobs",
    "pipeline:test": "workspace environments checks",
    "verification:verify_environment": "workspace environment registry fingerprint",
    "verification:Verified": "name image judged result error",
    "errors:EnvbuildError": "cause way_out",
    "errors:MatrixError": "problems",
    "matrix.load:load_matrix": "path",
    "plan.planner:make_plan": "matrix",
    "lock.file:read_lock": "path",
    "check.runner:CheckOptions": "only data require_gpu keep",
}


@pytest.mark.parametrize("name", SIGNATURES_OF_THE_FIRST_RELEASE)
def test_what_a_script_could_call_keeps_its_path_and_signature(name):
    positional, _, keywords = (part.split() for part in SIGNATURES_OF_THE_FIRST_RELEASE[name].partition("*"))
    signature = inspect.signature(pkgutil.resolve_name(f"envbuild.{name}"))
    bound = signature.bind(*positional, **{key: key for key in keywords})
    assert bound.arguments == {key: key for key in (*positional, *keywords)}


def test_every_exported_name_exists_and_is_documented():
    page = (paths.MATRICES.parent / "docs/api.md").read_text(encoding="utf-8")
    assert [
        name for name in envbuild.__all__ if not getattr(envbuild, name).__doc__ or name not in page
    ] == []
    assert not hasattr(envbuild, "Workspace")


def test_a_shipped_matrix_opens_by_its_name_and_is_never_upgraded():
    with envbuild.open_matrix("mindspore", offline=True) as matrix:
        assert "gpu-cuda101" in matrix.environments
        assert matrix.lock() is False
        with pytest.raises(envbuild.InputError, match="never written"):
            matrix.lock("cpu", upgrade_packages="numpy")
        with pytest.raises(envbuild.InputError, match="Did you mean 'cpu'"):
            matrix.image("cpuu")


def test_locking_reports_whether_the_file_changed(tmp_path):
    path = tmp_path / "envbuild.yaml"
    shutil.copy(paths.default_matrix().with_suffix(".lock"), path.with_suffix(".lock"))
    path.write_text("environments: {bare: }")
    with (
        envbuild.open_matrix(path, locked=True) as matrix,
        pytest.raises(envbuild.InputError, match="out of date"),
    ):
        matrix.lock()
    with envbuild.open_matrix(str(path), offline=True) as matrix:
        assert (matrix.lock(), matrix.lock()) == (True, False)
    assert list(read_lock(path.with_suffix(".lock"))) == ["bare"]


def test_a_mistake_in_the_matrix_is_raised_when_it_is_opened(tmp_path):
    (tmp_path / "m.yaml").write_text("environments: {a: {pips: [six]}}")
    with (
        pytest.raises(envbuild.InputError, match=r"m.yaml:1: unknown key 'pips'"),
        envbuild.open_matrix(tmp_path / "m.yaml"),
    ):
        pass


def test_warnings_from_opening_and_locking_reach_the_outcomes(stack, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("ENVBUILD_ENGINE", "docker")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    stack.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.12"\n')
    stack.write("components/acme.yaml", "title: Acme\nsummary: A test.\nenv: {ACME: old}")
    stack.matrix.write_text("""
        defaults: {components: {python: 3.11}}
        environments:
          a: {components: {acme: 1}}
          b: {requirements: pyproject.toml}
    """)
    stack.lock()
    stack.write("components/acme.yaml", "title: Acme\nsummary: A test.\nenv: {ACME: new}")
    capsys.readouterr()
    with envbuild.open_matrix(stack.matrix) as matrix:
        assert codes(matrix) == ["python-mismatch"]
        matrix.lock()
        assert codes(matrix) == ["python-mismatch", "recipe-changed", "no-security-updates"]
        for a, b in (matrix.build(), matrix.test()):
            assert isinstance(a.error, envbuild.HostError)
            assert (codes(a), codes(b)) == (["recipe-changed"], ["python-mismatch", "no-security-updates"])
    assert all(isinstance(one, envbuild.Diagnostic) for one in a.warnings)
    assert capsys.readouterr().err.count("this is for Python >=3.12") == 1
    with open_workspace(stack.matrix) as workspace:
        verified = verify_environment(workspace, workspace.plan.environments["b"], None, None)
    assert [one["code"] for one in verified.as_json()["warnings"]] == ["python-mismatch"]


def codes(holder):
    return [one.code for one in holder.warnings]
