"""`envbuild revive` on small repositories, with the real engine and the real package sources."""

import json
import signal
import stat

import pytest

from tests.support.faults import posix
from tests.support.indexes import commit, git


@pytest.fixture
def revive(project, monkeypatch):
    """Commits files on a day, and revives them. Returns the outcome, what was said and the matrix."""

    def run(day, files, *options, status=0):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T10:00:00Z")
        (project.folder / "envbuild.lock").unlink(missing_ok=True)
        if files:
            commit(project.folder, files)
        # The matrix's file name gives the image its name.
        done = project("revive", "-m", f"{project.name}.yaml", "--json", *options, status=status)
        assert not git(project.folder, "status", "--porcelain", "--", ".", f":!{project.name}.*")
        text = (project.folder / f"{project.name}.yaml").read_text(encoding="utf-8")
        return json.loads(done.stdout)[0], done.stderr, " ".join(text.replace("#", " ").split())

    return run


def run(project, *command):
    return project("run", "-m", f"{project.name}.yaml", "--", *command).stdout


@pytest.mark.heavy
@pytest.mark.guard
def test_a_dependency_moves_to_the_nearest_release_that_has_the_name(project, revive):
    code = "import jinja2, six\nprint(jinja2.Template('{{ 6 * 7 }}').render())"
    outcome, said, matrix = revive("2022-06-01", {"requirements.txt": "Jinja2==2.11.3", "main.py": code})
    assert outcome["name"] == "main" and "Revived in 2 rounds" in said
    assert [check["status"] for check in outcome["checks"] if check["name"] == "imports"] == ["passed"]
    assert "cannot import name 'soft_unicode'" in matrix and "- markupsafe==2.0.1" in matrix
    assert run(project, "python", "main.py") == "42\n"

    # What nothing provides stays in the check, and the work so far is kept.
    outcome, said, matrix = revive("2022-06-02", {"more.py": "import in_no_table"}, status=1)
    assert outcome["checks"][-1]["metrics"]["failed"] == ["in_no_table"]
    assert "What is left:\n  more.py:1 needs in_no_table" in said
    assert "Still failing: more.py:1 needs in_no_table" in matrix and "- markupsafe==2.0.1" in matrix


@pytest.mark.heavy
@pytest.mark.guard
def test_a_module_that_no_table_has_comes_from_the_package_of_its_name(project, revive):
    outcome, _, matrix = revive("2022-06-01", {"main.py": "import inflection"})
    assert "- inflection" in matrix
    assert "package-guessed" in [one["code"] for one in outcome["warnings"]]


@pytest.mark.heavy
@pytest.mark.guard
@posix
def test_the_users_files_are_written_once_at_the_end_and_only_where_they_must_change(project):
    project.write("import jinja2, six", "main.py")
    lines = [
        f"name: {project.name}  # 名字",
        "as_of: 2022-06-01",
        "environments:",
        "  main:",
        "    components: {python: 3.7}",
        "    pip: [Jinja2==2.11.3, six==1.14.0]  # 依赖",
    ]
    matrix, lock = project.folder / "envbuild.yaml", project.folder / "envbuild.lock"
    matrix.write_bytes("".join(f"{line}\r\n" for line in lines).encode("gbk"))
    matrix.chmod(0o600)
    project("lock")
    matrix.write_bytes(text := matrix.read_bytes().replace(b"six==1.14.0", b"six"))
    locked = lock.read_bytes()

    def interfere(moment, action):
        # The tests themselves may run under nohup.
        with project.start(
            "revive", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
        ) as process:
            next(line for line in process.stderr if moment in line)
            action(process)
            return process.communicate()[1], process.returncode

    assert interfere("Round 2", lambda process: process.send_signal(signal.SIGHUP))[1]
    assert (matrix.read_bytes(), lock.read_bytes()) == (text, locked)

    said, status = interfere("Round 1", lambda _: matrix.write_bytes(text + b"# Mine.\r\n"))
    assert (status, matrix.read_bytes(), lock.read_bytes()) == (2, text + b"# Mine.\r\n", locked), said

    project("revive")
    saved = matrix.read_bytes()
    assert saved.startswith(text[: text.index(b"    pip:")]) and "# 依赖\r\n".encode("gbk") in saved
    assert b"- markupsafe==2.0.1\r\n" in saved and saved.count(b"\n") == saved.count(b"\r\n")
    assert stat.S_IMODE(matrix.stat().st_mode) == 0o600 and b"six-1.14.0" in lock.read_bytes()
    project("lock", "--check")


def test_an_empty_folder_is_refused_and_nothing_is_written(cli, engine):
    assert "no Python code" in cli("revive", status=2).stderr and not list(cli.folder.iterdir())


@pytest.mark.heavy
@pytest.mark.guard
def test_python_2(project, revive):
    revive("2016-06-06", {"main.py": 'import six\nprint "hello", six.PY2'})
    assert run(project, "python", "main.py") == "hello True\n"


@pytest.mark.heavy
@pytest.mark.guard
def test_a_removed_attribute_and_a_removed_part_of_python(project, revive):
    code = "import numpy as np\nfrom collections import Mapping\nprint(np.zeros(1, np.float))"
    *_, matrix = revive("2023-06-01", {"main.py": code})
    assert "python: 3.9" in matrix and "- numpy==1.23.5" in matrix
    assert run(project, "python", "main.py") == "[0.]\n"


@pytest.mark.heavy
@pytest.mark.guard
def test_a_source_build_gets_its_headers_and_what_its_setup_py_imports(project, revive):
    files = {
        "setup.py": "import numpy\nfrom setuptools import *\n"
        "setup(name='p', ext_modules=[Extension('z', ['z.c'])])",
        "z.c": '#include <Python.h>\n#include <gmp.h>\nstatic PyModuleDef d = {PyModuleDef_HEAD_INIT, "z"};\n'
        "PyMODINIT_FUNC PyInit_z(void) { return PyModule_Create(&d); }\n",
    }
    *_, matrix = revive("2021-06-01", files)
    assert "- libgmp-dev" in matrix and "- numpy" in matrix
    assert run(project, "python", "-c", "import z; print(z.__name__)") == "z\n"


@pytest.mark.heavy
@pytest.mark.guard
def test_a_system_library_is_found_by_its_soname(project, revive):
    files = {"requirements.txt": "pyqt5==5.15.4"}
    *_, matrix = revive("2021-06-01", files | {"main.py": "from PyQt5.QtGui import QImage"})
    assert "- libgl1" in matrix


@pytest.mark.heavy
@pytest.mark.guard
def test_the_rounds_are_limited_and_a_later_run_goes_on(revive):
    files = {"requirements.txt": "Jinja2==2.11.3", "main.py": "import jinja2"}
    assert "all 1 rounds are used" in revive("2022-06-01", files, "--rounds", "1", status=1)[1]
    *_, matrix = revive("2022-06-01", {})
    assert "Still failing" not in matrix
