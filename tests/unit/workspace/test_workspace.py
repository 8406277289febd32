import pytest

from envbuild.workspace import open_workspace
from envbuild.workspace.trust.gate import Untrusted
from tests.support.indexes import Index, wheel

HARMLESS = "environments:\n  a: {components: {python: 3.11}}\n"


@pytest.fixture
def matrix(stack, monkeypatch, tmp_path):
    monkeypatch.delenv("ENVBUILD_TRUST", raising=False)
    monkeypatch.setenv("ENVBUILD_STATE", str(tmp_path / "state"))
    stack.matrix.write_text(HARMLESS)
    return stack.matrix


def test_a_change_is_tried_without_touching_the_workspace_or_its_files(stack, matrix):
    stack.pypi.add(wheel("six", "1.0"), "2020-01-01")
    before = stack.lock_text()
    with open_workspace(matrix) as workspace:
        trial = workspace.with_text(HARMLESS.replace("a: {", "b: {pip: [six], "))
        locked = trial.with_lock(trial.lock_updater.resolved(trial.lock, trial.plan.select([])))
        assert "six" in {file.name for file in locked.lock["b"].files()}
        assert not locked.ensure_locked(locked.plan.select([]))
        assert locked.connections is workspace.connections
        assert list(workspace.plan.environments) == ["a"]
        assert "b" not in workspace.lock | trial.lock
    assert matrix.read_text() == HARMLESS
    assert stack.lock_text() == before


def test_each_change_is_resolved_from_its_own_indexes(server, matrix):
    with open_workspace(matrix) as workspace:
        for name in ("first", "second"):
            index = Index(server, f"/{name}")
            index.add(wheel(name, "1"), "2020-01-01")
            indexes = f"indexes: {{{name}: {{url: '{index.url}', packages: {name}}}}}\n"
            trial = workspace.with_text(indexes + HARMLESS.replace("a: {", f"a: {{pip: [{name}], "))
            lock = trial.lock_updater.resolved(trial.lock, trial.plan.select([]))
            assert lock["a"].section("pypi").installed()[name].repository == name


@pytest.mark.parametrize("part", ["connections", "fetcher", "engine", "lock_updater"])
def test_other_text_does_not_inherit_trust(matrix, part):
    with open_workspace(matrix) as workspace:
        assert workspace.connections
        trial = workspace.with_text(HARMLESS.replace("a: {", "a: {host: {cap_add: [SYS_PTRACE]}, "))
        with pytest.raises(Untrusted, match="SYS_PTRACE"):
            getattr(trial, part)
        with pytest.raises(Untrusted, match="SYS_PTRACE"):
            trial.with_lock({})
        assert workspace.connections
