"""An image behaves as an activated conda environment, however it is started."""

import html
import json
import subprocess

import pytest

from tests.integration.conftest import project_in, shell
from tests.support import tools
from tests.support.wheels import write_wheel

MATRIX = """
    environments:
      a:
        components: {python: 3.7.5}
        pip: [%s]
        files: {conda: /opt/conda/etc/conda}
        env: {MINE: mine, PATH: /mine}
        run: ['echo "$TOOL $MINE $PATH" >seen']
"""
SCRIPT = """
    export TOOL="$CONDA_PREFIX/it's $DECLARED" MINE=theirs PATH=/theirs:$PATH CACHE=$HOME/.cache
    helper() { :; }; export -f helper
    echo noise; false
"""
SEEN = "/opt/conda/it's é\" mine /mine:/theirs:/opt/conda/bin:/usr/local/sbin"
ASK = 'echo "$TOOL $MINE $PATH"'


@pytest.fixture(scope="module")
def toy(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("activation"), engine) as project:
        # The name makes the step new to the store. A step that is reused does not warn again.
        project.write(f"{SCRIPT}# {project.name}\n", "conda/activate.d/tool.sh")
        project.write("export EARLY=set; exit 0", "conda/activate.d/ends-its-shell.sh")
        project.write('{"declared": "\\u00e9\\"", "MINE": "theirs"}', "conda/env_vars.d/tool.json")
        wheels = [
            write_wheel(project.folder, name, {f"{name}.py": "ORIGIN = 'image'", "tests/__init__.py": name})
            for name in ("first", "second")
        ]
        project.matrix(MATRIX % ", ".join(wheels))
        project.built = project("build", "--json", "--junit", ".", "--report", ".", "--summary", ".")
        project.image = f"{project.name}:a"
        yield project


def test_scripts_set_variables_in_builds_containers_and_login_shells_and_the_matrix_wins(toy):
    login = f"env -i sh -lc '{ASK}'; TOOL=given bash -lc 'echo $TOOL ${{CACHE-none}} $CONDA_PREFIX $EARLY'"
    *seen, last = shell(toy.image, f"cat /opt/project/seen; {ASK}; {login}").splitlines()
    assert [line[: len(SEEN)] for line in seen] == [SEEN] * 3
    assert last == "given none /opt/conda set"
    assert "gives CACHE a value that depends on the user" in toy.built.stderr
    assert toy("run", "--", "bash", "-c", ASK).stdout.startswith(SEEN)


def test_packages_in_the_home_folder_do_not_shadow_the_images(toy):
    script = """
        mkdir -p ~/.local/lib/python3.7/site-packages; cd ~/.local/lib/python3.7/site-packages
        echo "ORIGIN = 'host'" >first.py; cd /
        python -c 'import first; print(first.ORIGIN)'
        PYTHONNOUSERSITE= python -c 'import first; print(first.ORIGIN)'
    """
    assert shell(toy.image, script).split() == ["image", "host"]


def test_a_harmless_overlap_is_named_and_passes(toy):
    overlap = "second 1.0 overwrote /opt/conda/lib/python3.7/site-packages/tests/__init__.py of first 1.0"
    assert f"warning: {toy.image}: {overlap}" in toy.built.stderr
    (outcome,) = json.loads(toy.built.stdout)
    assert {"code": "files-overwritten", "message": f"{toy.image}: {overlap}"} in outcome["warnings"]
    for report in ("junit.xml", "report.html", "summary.md"):
        assert overlap in html.unescape((toy.folder / report).read_text("utf-8"))
    assert "check imports passed" in toy.built.stderr


@pytest.mark.heavy
def test_the_dockerfile_gives_the_same_variables(toy, engine):
    if engine.is_podman:
        pytest.skip("this uses Docker's own client")
    plain = f"{toy.name}:plain"
    toy("render", "a", "--context", "context")
    settings = str(toy.folder / "docker")
    tools.run("docker-buildx", "build", "-t", plain, toy.folder / "context", DOCKER_CONFIG=settings)
    assert subprocess.check_output(["docker", "run", "--rm", plain, "sh", "-c", ASK], text=True).startswith(
        SEEN
    )
    direct = engine.image(toy.image)["Config"]["Env"]
    toy("build", "--no-test", "--builder", "dockerfile")
    assert engine.image(toy.image)["Config"]["Env"] == direct


@pytest.mark.heavy
def test_apptainer_gives_the_variables_and_not_the_hosts_packages(toy):
    toy("export", "--format", "apptainer", "-o", "a.sif")
    toy.write("ORIGIN = 'host'", "home/.local/lib/python3.7/site-packages/first.py")
    script = f"{ASK}; echo $CONDA_PREFIX; ls ~/.local; python -c 'import first; print(first.ORIGIN)'"
    command = ("exec", "--no-privs", "--home", toy.folder / "home", "a.sif", "sh", "-c", script)
    seen, *rest = tools.run("apptainer", *command, cwd=toy.folder, CONDA_PREFIX="/host").splitlines()
    assert seen.startswith(SEEN) and rest == ["/opt/conda", "lib", "image"]


@pytest.mark.heavy
def test_real_packages_give_what_micromamba_does_also_over_ssh(project):
    project.matrix(
        "environments: {a: {components: {sshd: true}, conda: [openjdk=11, proj, gxx_linux-64, micromamba]}}"
    )
    project("build", "--no-test")
    script = """
        env; echo ==
        env -i PATH=/usr/bin:/bin bash -c '
            eval "$(/opt/conda/bin/micromamba -r /opt/conda shell activate -s bash)"; env'
        echo ==
        mkdir -p /run/sshd ~/.ssh; ssh-keygen -A >/dev/null
        ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/id_ed25519
        cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys; /usr/sbin/sshd
        ssh -q -o StrictHostKeyChecking=no -o ConnectionAttempts=5 127.0.0.1 env
    """
    plain, activated, over_ssh = (
        dict(line.split("=", 1) for line in part.splitlines())
        for part in shell(f"{project.name}:a", script).split("==\n")
    )
    for name in ("_", "PWD", "SHLVL", "PATH", "CONDA_PROMPT_MODIFIER"):
        del activated[name]
    assert activated.keys() >= {"JAVA_HOME", "PROJ_DATA", "CXX", "CONDA_PREFIX"}
    assert {name: plain.get(name) for name in activated} == activated
    assert {name: over_ssh.get(name) for name in activated} == activated
