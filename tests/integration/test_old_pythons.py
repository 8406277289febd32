"""Packages that are built from source on Python 2.7 and 3.5."""

import pytest

from tests.integration.conftest import shell
from tests.support.components import zip_of
from tests.support.indexes import commit

# Today's gcc refuses both the variable that two files define and the exception specification.
EXTENSION = {
    "adder.c": """
#include <Python.h>
int calls;
long bias(void);
static PyObject *add(PyObject *self, PyObject *n) { return PyLong_FromLong(PyLong_AsLong(n) + bias()); }
static PyObject *source(PyObject *self, PyObject *none) { return Py_BuildValue("s", __FILE__); }
static PyMethodDef methods[] = {{"add", add, METH_O}, {"source", source, METH_NOARGS}, {0}};
#if PY_MAJOR_VERSION == 2
PyMODINIT_FUNC initadder(void) { Py_InitModule("adder", methods); }
#else
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "adder", 0, -1, methods};
PyMODINIT_FUNC PyInit_adder(void) { return PyModule_Create(&module); }
#endif
""",
    "calls.c": "int calls;",
    "bias.cpp": 'static long two() throw(int) { return 2; }\nextern "C" long bias() { return two(); }',
}
MODULES = 'ext_modules=[Extension("adder", ["adder.c", "calls.c", "bias.cpp"])]'
ADDS = """python -c "import adder; assert adder.add(40) == 42" """


def namespace_member(name):
    return {
        "setup.py": f"""
from setuptools import setup
setup(name="lab.{name}", version="1.0", packages=["lab", "lab.{name}"], namespace_packages=["lab"],
      entry_points={{"console_scripts": ["{name} = lab.{name}:main"]}})
""",
        "lab/__init__.py": "__import__('pkg_resources').declare_namespace(__name__)",
        f"lab/{name}/__init__.py": f"def main(): print('{name}')",
    }


def build_and_verify(project):
    checks = project.json("build", "a")["a"]["checks"]
    assert {check["status"] for check in checks.values()} == {"passed"}
    project("verify", "a")


@pytest.mark.heavy
def test_a_python_2_project_with_an_extension_and_namespace_packages(project, tmp_path_factory):
    script = f"""
from distutils.core import setup, Extension
import lab.tool  # This is built later, and is not declared.
print "Compiling"
setup(name="adder", version="1.0", install_requires=["six"], {MODULES})
"""
    origin = tmp_path_factory.mktemp("origin")
    commit(origin, namespace_member("tool"))
    own = {f"own/{name}": text for name, text in namespace_member("own").items()}
    for name, text in {**EXTENSION, **own, "setup.py": script}.items():
        project.write(text, name)
    project.matrix(f"""
        environments:
          a:
            components: {{python: 2.7}}
            pip: [-e ., ./own, "-e git+{origin.as_uri()}"]
            build_apt: [g++]
            run:
              - echo pass >/opt/made.py && python -m compileall /opt/made.py
    """)
    build_and_verify(project)
    said = shell(f"{project.name}:a", f"{ADDS}; python -c 'import six'; own; tool; ls /opt/made*; pip check")
    assert said.startswith("own\ntool\n/opt/made.py\n") and "made.pyc" not in said


@pytest.mark.heavy
def test_a_zipped_source_with_an_extension_on_python_3_5(project):
    script = f'from distutils.core import setup, Extension\nsetup(name="adder", version="1.0", {MODULES})'
    files = {f"adder-1.0/{name}": text for name, text in {**EXTENSION, "setup.py": script}.items()}
    (project.folder / "adder-1.0.zip").write_bytes(zip_of(files))
    project.matrix("environments: {a: {components: {python: 3.5}, pip: [./adder-1.0.zip], build_apt: [g++]}}")
    build_and_verify(project)
    shell(f"{project.name}:a", ADDS)


def test_python_2_builds_a_source_and_reports_a_need_that_only_running_it_shows(project):
    script = (
        "from distutils.core import setup\nprint 'Hello'\nsetup(name='p_q', install_requires='xis'[::-1])"
    )
    project.write(script, "setup.py")
    project.matrix("environments: {a: {components: {python: 2.7}, pip: [.]}}")
    said = project("build", "a", status=1).stderr
    assert "requires six" in said and "under 'pip'" in said
