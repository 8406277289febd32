"""`envbuild init` in a repository."""

import datetime
import json
import os

import pytest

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


def test_an_empty_folder_gets_an_example_and_is_told_so(stack):
    assert "only an example" in Cli(stack.folder)("init").stderr
    assert [environment.base.security for environment in stack.plan().values()] == [True]


def pip(environment):
    return sorted(spec for layer in environment.layers if not layer.version for spec in layer.settings.pip)


def commit_on(day, folder, files, monkeypatch, author="Test"):
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T10:00:00Z")
    monkeypatch.setenv("GIT_AUTHOR_NAME", author)
    commit(folder, files)


def test_imports_are_added_and_a_name_that_no_table_knows_is_only_reported(stack, monkeypatch, server):
    code = "import tqdm, numpy, yaml, not_in_any_table\ntry:\n  import scipy\nexcept ImportError:\n  pass"
    done, environment = init(stack, monkeypatch, {"requirements.txt": "tqdm==4.50.0", "fit.py": code})
    assert pip(environment) == ["numpy", "pyyaml", "tqdm==4.50.0"]
    assert environment.layers[0].settings.imports.code == (".",)
    assert "not_in_any_table (fit.py:1): no table knows" in done.stderr
    assert "# fit.py:1 imports yaml.\n      - pyyaml" in stack.matrix.read_text(encoding="utf-8")
    assert not any("not" in str(request) for request in server.requests)


def test_a_file_that_is_passed_over_names_the_package_of_a_rare_module(stack, monkeypatch):
    files = {"requirements.txt": "", "requirements-dev.txt": "python-rare==2\nown @ file:///home/ada/own"}
    _, environment = init(stack, monkeypatch, files | {"a.py": "import rare, own"})
    assert pip(environment) == ["python-rare==2"]


def test_an_import_that_only_some_runs_reach_is_added_if_it_has_a_wheel(stack, monkeypatch):
    stack.pypi.add(wheel("tqdm", "4"), "2020-01-01")
    done, environment = init(stack, monkeypatch, {"a.py": "def show():\n  import tqdm, dlib"})
    assert pip(environment) == ["tqdm"] and "dlib (a.py:2): only some runs" in done.stderr


def test_names_that_a_release_removed_limit_the_package_and_so_the_python(stack, monkeypatch):
    stack.pypi.add(wheel("tensorflow", "1.15.2", tag="cp37-cp37m-manylinux1_x86_64"), "2020-01-27")
    stack.pypi.add(wheel("tensorflow", "2.7.0", tag="cp39-cp39-manylinux1_x86_64"), "2021-11-01")
    files = {"requirements.txt": "tensorflow>=1.12", "a.py": "import tensorflow as tf\ntf.placeholder()"}
    _, environment = init(stack, monkeypatch, files)
    assert (pip(environment), environment.components) == (["tensorflow>=1.12,<2"], {"python": "3.7"})


def test_python_2_code_gets_python_2(stack, monkeypatch):
    _, environment = init(
        stack, monkeypatch, {"a.py": 'import six\nprint "hello"', "README.md": "- Python 3"}
    )
    assert environment.components == {"python": "2.7"}


def test_bots_and_readme_edits_move_neither_the_date_nor_the_pins(stack, monkeypatch):
    folder = stack.folder
    commit_on(
        "2015-10-01", folder, {"a.py": "import six", "requirements.txt": "six==1.9\nb==1\n"}, monkeypatch
    )
    commit_on("2022-01-01", folder, {"requirements.txt": "six==1.15\nb==1\n"}, monkeypatch, "dependabot[bot]")
    commit_on("2023-01-01", folder, {"requirements.txt": "six==1.16\nb==1\n"}, monkeypatch, "dependabot[bot]")
    commit_on("2023-06-01", folder, {"README.md": "Archived."}, monkeypatch)
    Cli(folder)("init")
    environment = stack.plan()["main"]
    assert (environment.as_of, pip(environment)) == (datetime.date(2015, 10, 1), ["b==1", "six==1.9"])


def test_a_folder_with_no_history_is_dated_by_its_files_or_else_by_its_pins(stack):
    stack.pypi.add(wheel("six", "1.12.0"), "2018-12-10")
    path = stack.write("requirements.txt", "six==1.12.0")
    Cli(stack.folder)("init")
    assert stack.plan()["main"].as_of == datetime.date(2019, 3, 10)
    stack.matrix.unlink()
    os.utime(path, (0, datetime.datetime(2020, 5, 5, 12, tzinfo=datetime.timezone.utc).timestamp()))
    Cli(stack.folder)("init")
    assert stack.plan()["main"].as_of == datetime.date(2020, 5, 5)


def test_entries_that_pip_cannot_install_are_translated_or_left_out(stack, monkeypatch):
    lines = (
        "pkg-resources==0.0.0 python==3.7.9 pytorch==1.4.0 sklearn==0.0 pywin32==227 numpy=1.19.2 b==1+cu101"
    )
    text = "\n".join([*lines.split(), "six @ file:///nowhere/six_1/work", "tqdm 4.1.0", "os", "cv2"])
    _, environment = init(stack, monkeypatch, {"requirements.txt": text})
    assert pip(environment) == [
        *["b==1", "numpy==1.19.2", "opencv-python", "scikit-learn", "six", "torch==1.4.0", "tqdm==4.1.0"]
    ]
    assert environment.components == {"python": "3.7.9"}


def test_an_export_from_macos_loses_that_systems_packages_and_builds(stack, monkeypatch):
    text = "dependencies: [python=3.7.7=h_0, appnope=0.1=0, libcxx=10=1, python.app=2=py37, six=1.15.0=py_0]"
    done, environment = init(stack, monkeypatch, {"environment.yml": text})
    assert environment.layers[-1].settings.conda == ("six=1.15.0",) and "for macOS" in done.stderr


@pytest.mark.parametrize("folder", ["binder", ".binder"])
def test_binders_files_are_read(stack, monkeypatch, folder):
    files = {
        "requirements.txt": "six",
        "runtime.txt": "python-3.7",
        "apt.txt": "# x\njq",
        "postBuild": "pip install b",
    }
    _, environment = init(stack, monkeypatch, {f"{folder}/{name}": text for name, text in files.items()})
    assert (pip(environment), environment.components) == (["b", "six"], {"python": "3.7"})
    assert environment.layers[-2].settings.apt == ("jq",)


def test_of_the_files_in_subfolders_the_one_that_covers_the_code_is_taken(stack, monkeypatch):
    files = {"a/requirements.txt": "flask==1\ntqdm==4", "code/b/requirements.txt": "numpy==1\nsix==1"}
    done, environment = init(stack, monkeypatch, files | {"code/b/x.py": "import numpy, six, tqdm"})
    assert pip(environment) == ["numpy==1", "six==1", "tqdm==4"]
    assert "Passed over: a/requirements.txt" in done.stderr


def test_a_lock_wins_over_the_files_beside_it(stack, monkeypatch):
    lock = {"_meta": {"requires": {"python_version": "3.8"}}, "default": {"six": {"version": "==1.15.0"}}}
    files = {"Pipfile.lock": json.dumps(lock), "Pipfile": "[packages]\nsix = '*'", "requirements.txt": "six"}
    _, environment = init(stack, monkeypatch, files)
    assert (pip(environment), environment.components) == (["six==1.15.0"], {"python": "3.8"})


def test_a_dockerfile_alone_is_enough(stack, monkeypatch):
    text = (
        "FROM nvidia/cuda:10.1-cudnn7-runtime-ubuntu18.04\nRUN apt-get install -y libsm6 python3-pip\n"
        "RUN pip3 install torch==1.4.0 && ./fetch.sh\nCMD python3 train.py"
    )
    done, environment = init(stack, monkeypatch, {"Dockerfile": text})
    assert environment.components.items() >= {"cuda": "10.1", "cudnn": "7"}.items()
    assert (pip(environment), environment.layers[-2].settings.apt) == (["torch==1.4.0"], ("libsm6",))
    assert environment.startup.command[-1] == "python3 train.py" and "fetch.sh (Dockerfile:3)" in done.stderr


def test_a_dockerfiles_service_is_carried_over(stack, monkeypatch):
    text = (
        'FROM python:3.11\nARG PORT=8000\nLABEL com.example.team="a: b" envbuild.inputs=x\nUSER root\n'
        "EXPOSE $PORT 53/udp\nHEALTHCHECK --interval=5s --start-interval=1s CMD curl -f localhost:$PORT\n"
        "USER app:app\nCMD python3 serve.py"
    )
    done, environment = init(stack, monkeypatch, {"Dockerfile": text})
    startup = environment.startup
    assert (startup.user, startup.ports) == ("app:app", ("53/udp", "8000/tcp"))
    assert (startup.health.command[-1], startup.health.interval) == ("curl -f localhost:8000", 5 * 10**9)
    assert environment.labels == {"com.example.team": "a: b"}
    assert "curl" in environment.origin.spec.apt and "a part of HEALTHCHECK" in done.stderr


def test_a_readme_gives_packages_and_versions_where_no_file_does(stack, monkeypatch):
    text = "* Python 3.6\n* NumPy 1.16\n```\nconda install pytorch==1.2.0 cudatoolkit=10.0 -c pytorch\n```"
    _, environment = init(stack, monkeypatch, {"README.md": text, "a.py": "import numpy, torch"})
    assert (pip(environment), environment.components) == (
        ["numpy==1.16.*", "torch==1.2.0"],
        {"python": "3.6"},
    )


@pytest.mark.parametrize(
    ("line", "packages", "components"),
    [
        ("tensorflow-gpu==1.15.0", ["tensorflow-gpu==1.15.0"], {"cuda", "cudnn"}),
        ("tensorflow-gpu==1.12.0", ["tensorflow==1.12.0"], set()),
        ("horovod", ["horovod"], {"openmpi", "ucx", "sshd"}),
    ],
)
def test_a_wheel_gets_the_components_that_it_needs(stack, monkeypatch, line, packages, components):
    done, environment = init(stack, monkeypatch, {"requirements.txt": line})
    assert pip(environment) == packages and environment.components.keys() - {"python"} == components
    assert components or "which no source has" in done.stderr


def test_a_projects_own_requirements_bring_their_system_libraries(stack, monkeypatch):
    setup = "from setuptools import setup\nsetup(name='p', install_requires=['opencv-python'])"
    _, environment = init(stack, monkeypatch, {"setup.py": setup})
    assert "libgl1" in environment.layers[-3].settings.apt


@pytest.mark.parametrize(("changed", "day"), [(2, "2018-01-01"), (200, "2023-01-01")])
def test_a_few_lines_years_later_do_not_move_the_date(stack, monkeypatch, changed, day):
    lines = [f"value_{number} = 'some text that fills the line'\n" for number in range(500)]
    commit_on("2018-01-01", stack.folder, {"a.py": "".join(lines)}, monkeypatch)
    commit_on("2023-01-01", stack.folder, {"a.py": "".join(lines[changed:])}, monkeypatch)
    Cli(stack.folder)("init")
    assert str(stack.plan()["main"].as_of) == day
