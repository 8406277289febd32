"""`envbuild init` in a repository."""

import datetime

from tests.conftest import Cli
from tests.support.indexes import commit, wheel


def init(stack, monkeypatch, files):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2021-12-01T10:00:00Z")
    commit(stack.folder, files)
    return Cli(stack.folder)("init"), stack.plan()["main"]


def test_the_date_is_the_last_commits_and_the_pins_choose_the_python(stack, monkeypatch):
    stack.pypi.add(wheel("tensorflow", "1.15", tag="cp37-cp37m-manylinux1_x86_64"), "2019-10-01")
    files = {
        "requirements.txt": "tensorflow==1.15\nSoundFile",
        "requirements-dev.txt": "pytest",
        "config.yml": "a: 1",
    }
    _, environment = init(stack, monkeypatch, files)
    assert environment.as_of == environment.conda_as_of == datetime.date(2021, 12, 1)
    assert environment.components == {"python": "3.7"}
    assert environment.base.security
    assert environment.layers[-1].settings.pip == ("tensorflow==1.15", "SoundFile")
    assert environment.layers[-2].settings.apt == ("libsndfile1",)
    assert "requirements-dev.txt" in stack.matrix.read_text(encoding="utf-8")


def test_a_conda_file_is_found_by_its_content_and_its_faults_are_told(stack, monkeypatch):
    _, environment = init(stack, monkeypatch, {"conda/my env.yaml": "dependencies: [python=3.6, hdf5]"})
    assert environment.components == {"python": "3.6"} and environment.layers[-1].settings.conda == ("hdf5",)
    stack.matrix.unlink()
    stack.write("requirements.txt", "numpy=1.19")
    assert "requirements.txt:1" in Cli(stack.folder)("init").stderr


def test_a_package_with_no_dependency_file_installs_itself(stack, monkeypatch):
    _, environment = init(stack, monkeypatch, {"pyproject.toml": "[project]\nname='p'\ndependencies=['six']"})
    assert environment.layers[-2].settings.pip == ("six",) and environment.layers[-1].projects[0].name == "p"


def test_an_empty_folder_gets_a_matrix_with_security_updates(stack):
    Cli(stack.folder)("init")
    assert [environment.base.security for environment in stack.plan().values()] == [True]
