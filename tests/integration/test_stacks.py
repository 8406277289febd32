"""Other people's stacks, built for real: sources, private indexes, local projects, files and base images."""

import json
from contextlib import contextmanager

import pytest

from tests.integration.conftest import shell
from tests.support.apt import Repository
from tests.support.indexes import Index, commit, wheel

EXTENSION = {
    "setup.py": """
import acme  # As a PyTorch extension imports torch.
from setuptools import Extension, setup
setup(name="adder", version="1.0", install_requires=["acme"],
      ext_modules=[Extension("adder", ["adder.c"], define_macros=[("BIAS", str(acme.BIAS))])])
""",
    "adder.c": """
#include <Python.h>
static PyObject *add(PyObject *self, PyObject *n) { return PyLong_FromLong(PyLong_AsLong(n) + BIAS); }
static PyMethodDef methods[] = {{"add", add, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "adder", 0, -1, methods};
PyMODINIT_FUNC PyInit_adder(void) { return PyModule_Create(&module); }
""",
}
ODD_NAME = 'it\'s $(a) "b" 数据.txt'


@pytest.mark.heavy
@pytest.mark.guard
def test_an_extension_from_git_and_a_package_from_a_private_index(project, server, tmp_path_factory):
    origin = tmp_path_factory.mktemp("origin")
    wanted = commit(origin, EXTENSION)
    server.login = b"ada:s3cret"
    Index(server, "/simple").add(wheel("acme", "1", code="BIAS = 40"))
    address = server.url.replace("://", "://ada:s3cret@")
    project.write(f"--extra-index-url {address}/simple\ngit+{origin.as_uri()}\n-e .\n", "requirements.txt")
    project.write("from setuptools import setup\nsetup(name='paper', version='0.1', packages=[])", "setup.py")
    project.write("ANSWER = 2", "paper/loose.py")
    project.write("TOKEN=s3cret", ".env")
    project.matrix(f"""
        indexes: {{corp: {{url: "{server.url}/simple", packages: acme}}}}
        environments:
          a:
            components: {{python: 3.7.5}}
            requirements: requirements.txt
            build_apt: [gcc, libc6-dev]
            checks:
              - name: adds
                run: python -c "import adder, paper.loose as p; assert adder.add(p.ANSWER) == 42"
    """)
    checks = project.json("build", "a")["a"]["checks"]
    assert {check["status"] for check in checks.values()} == {"passed"} and "adds" in checks
    lock = (project.folder / "envbuild.lock").read_text(encoding="utf-8")
    assert wanted in lock and "s3cret" not in lock
    said = shell(
        f"{project.name}:a",
        "command -v gcc || echo no compiler;"
        "grep -rl s3cret /opt/src /usr/share/envbuild /etc || echo no secret;"
        "cat /opt/src/paper/requirements.txt",
    )
    assert said.startswith(f"no compiler\nno secret\n--extra-index-url {server.url}/simple\n")


@pytest.mark.heavy
def test_a_need_that_only_running_setup_py_shows_fails_the_build(project):
    project.write("from setuptools import setup\nsetup(name='p', install_requires='xis'[::-1])", "setup.py")
    project.matrix("environments: {a: {components: {python: 3.7.5}, pip: [.]}}")
    said = project("build", "a", status=1).stderr
    assert "requires `six`" in said and "under 'pip'" in said


def test_files_and_commands_stay_text_and_run_offline(project):
    project.write("kept", f"data/{ODD_NAME}")
    project.write("*.ckpt", "data/.gitignore")
    project.write("large", "data/model.ckpt")
    project.write("#!/bin/sh\necho tool ran", "tool.sh")
    (project.folder / "data/link").symlink_to(ODD_NAME)
    value = "a \"b\" $HOME `id` \\ 'c'"
    project.matrix(f"""
        environments:
          a:
            files: [data, {{tool.sh: /bin/tool}}]
            env: {{ODD: {json.dumps(value)}}}
            run:
              - tool > ran
              - |
                cat data/link >> ran
                printf '\\n%s\\nFROM scratch\\n' "$ODD" >> ran
                grep -c : /proc/net/dev >> ran
    """)
    project("build", "a", "--no-test")
    said = shell(
        f"{project.name}:a", "cat /opt/project/ran; ls /opt/project/data; stat -c %a /opt/project/data"
    )
    assert said.splitlines() == ["tool ran", "kept", value, "FROM scratch", "1", ODD_NAME, "link", "755"]
    project.matrix("environments: {a: {run: [echo first, 'false | true', echo never]}}")
    said = project("build", "a", status=1).stderr
    assert "this command failed" in said and "false | true" in said and "never" not in said


@contextmanager
def derived_image(project, engine, changes, script="true"):
    """As someone else's image: it has a user, an entry point and variables of its own."""
    project.matrix("environments: {bare: }")
    project("build", "bare", "--no-test")
    offline = engine.api.create_host_config(network_mode="none")
    box = engine.api.create_container(f"{project.name}:bare", ["sh", "-c", script], host_config=offline)
    try:
        engine.api.start(box)
        engine.api.wait(box)
        engine.api.commit(box, project.name, "theirs", changes=changes)
    finally:
        engine.api.remove_container(box, force=True)
    try:
        yield f"{project.name}:theirs"
    finally:
        base = (
            json.loads((project.folder / "envbuild.lock").read_bytes())["environments"]
            .get("a", {})
            .get("base")
        )
        if base and engine.image(held := f"envbuild-layer:from-{base['content'][:32]}"):
            engine.api.remove_image(held)


def test_an_existing_image_is_pinned_and_apt_adds_only_what_it_lacks(project, engine, server):
    repository = Repository(server)
    repository.add("acme-tool", "1", depends="libc6 (>= 2.30), hello")
    repository.publish()
    (project.folder / "corp.asc").write_text(repository.key)
    changes = ["ENV PATH=/theirs/bin:/usr/bin:/bin", "ENV THEIRS=1", "USER 1000", 'ENTRYPOINT ["false"]']
    with derived_image(project, engine, changes) as image:
        project.matrix(f"""
            base: {{image: "{image}"}}
            apt_repositories: {{corp: {{url: "{server.url}", key: corp.asc}}}}
            environments:
              a:
                apt: [acme-tool]
                checks:
                  - name: theirs
                    run: hello && test -f /usr/share/acme-tool && [[ $THEIRS$PATH == 1/theirs/bin:* ]]
        """)
        checks = project.json("build", "a")["a"]["checks"]
        assert {check["status"] for check in checks.values()} == {"passed"} and "theirs" in checks
        locked = json.loads((project.folder / "envbuild.lock").read_bytes())["environments"]["a"]
        assert [key.partition("_")[0] for key in locked["debian"]["files"]["extra-apt"]] == [
            "acme-tool",
            "hello",
        ]
        # The tag moves on, and the build stays with what was locked.
        engine.api.tag(f"{project.name}:bare", project.name, "theirs", force=True)
        project("build", "a", "--locked", "--no-cache", "--no-test")
        assert shell(f"{project.name}:a", "echo $THEIRS") == "1\n"


def test_apt_on_an_image_of_an_unknown_release_is_refused(project, engine):
    script = "printf 'ID=ubuntu\\nVERSION_CODENAME=focal\\n' >/etc/os-release"
    with derived_image(project, engine, [], script) as image:
        project.matrix(f"base: {{image: '{image}'}}\nenvironments: {{a: {{apt: [jq]}}}}")
        said = project("lock", status=2).stderr
        assert "envbuild.yaml:3" in said and "ubuntu focal" in said and "apt_repositories" in said


@pytest.mark.heavy
def test_pip_on_an_image_uses_its_python(project, cpu):
    project.matrix("""
        base: {image: "mindspore:cpu"}
        as_of: 2020-11-20
        environments:
          a:
            pip: [numpy, toml]
            optional_libraries: [libX11*]
            checks: {name: imports, run: python -c "import mindspore; import toml"}
    """)
    checks = project.json("build", "a")["a"]["checks"]
    assert checks["imports"]["status"] == "passed" and checks["versions"]["metrics"]["packages"] == 1


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "proofs"), [("torch25", {"tensor-add", "lenet"}), ("nvcc-cuda124", {"nvcc"})]
)
def test_the_pytorch_matrix(project, name, proofs):
    checks = project.json("build", "-m", "pytorch", name)[name]["checks"]
    assert {check for check in checks if checks[check]["status"] == "passed"} >= proofs
