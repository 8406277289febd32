"""envbuild's unpacking against dpkg, micromamba and pip themselves, on the same locked files."""

import json
import re
import shlex
from dataclasses import replace

import pytest

from envbuild.build.builder import stored_image
from envbuild.image.contents import differences, read_contents
from envbuild.image.lookup import inspect_image
from envbuild.render.recipe import render
from envbuild.sources.debian import DEBIAN
from envbuild.sources.layering import in_dependency_order
from envbuild.sources.model import Group
from envbuild.workspace import open_workspace
from tests.support import installers

pytestmark = pytest.mark.heavy

# A diversion, alternatives, a preinst script, file triggers and conffiles; a link script, noarch packages
# and a prefix in binaries; scripts, headers, data files and a .pth file.
FEW = """
    components: {python: 3.7.5}
    apt: [less, gawk, mailcap, libgdbm6, netbase]
    conda: [gdk-pixbuf, tabulate]
    pip: [docutils==0.16, greenlet==0.4.17, ipython-genutils, protobuf==3.13.0]
"""
MANY = """
    components: {python: "3.11"}
    apt: [git, openssh-client, curl, vim, nano, sudo, g++, make, cmake, python3, libopenblas0, locales,
          tzdata, man-db, fontconfig, cron, postgresql-client, default-jre-headless, graphviz, zsh, tmux]
    conda: [numpy, scipy, pandas, matplotlib-base, hdf5, librsvg, nodejs, sqlite, pytest, black]
    pip: [jupyterlab, awscli, ruff, greenlet, sympy, grpcio, opencv-python-headless, pybind11, coloredlogs]
"""
# What step.pl removes since it records a moment or a machine, what the last layer adds, and
# link scripts' messages, which go to the log.
NOT_COMPARED = re.compile(
    r"/(tmp|run|root|inputs|var/log|var/cache/(ldconfig|fontconfig|man|apt))(/.*)?|/(var/.*-old|etc/\w+-)"
    r"|/etc/(ld\.so\.cache|environment|profile\.d/envbuild\.sh|machine-id|ssh/ssh_host_.*|ssl/certs/java/cacerts)"
    r"|/usr/share/envbuild/(lock\.json|activated|activate\.sh)"
    r"|/opt/conda/\.messages\.txt|Env|Cmd|Entrypoint"
)
# The first has the same lines in another order. micromamba writes the second before librsvg is there.
BY_ORDER_OF_SCRIPTS = ("/etc/shells", "/opt/conda/lib/gdk-pixbuf-2.0/2.10.0/loaders.cache")
# dpkg's ldconfig trigger links libarcher.so.bak under its soname. Here dpkg runs before micromamba, but in
# the image the compiler's Debian packages lie above Python.
BY_ORDER_OF_INSTALLERS = {"nvcc-cuda124": [("/opt/conda/lib/libarcher.so", "added")]}


def as_packages_give_it(environment):
    """With nothing pruned or stripped, and with no steps of the components' own."""
    plain = {"prune": (), "strip": False, "script": None, "compile": None, "inputs": {}}
    layers = (
        replace(layer, settings=layer.settings.model_copy(update=plain)) for layer in environment.layers
    )
    return replace(environment, layers=tuple(layers))


def without_sources(locked):
    section = locked.section("pypi")
    groups = {
        name: tuple(one for one in files if one.path.endswith(".whl"))
        for name, files in section.groups.items()
    }
    return replace(locked, sections={**locked.sections, "pypi": replace(section, groups=groups)})


def script_for(environment, locked):
    lines = ["export DEBIAN_FRONTEND=noninteractive SOURCE_DATE_EPOCH=946684800 LC_ALL=C.UTF-8; cd /inputs"]
    for layer in environment.layers[1:]:
        if debs := sorted(file.filename for file in locked.group(DEBIAN, Group.installed(layer.name))):
            lines += [f"dpkg --force-depends --unpack {shlex.join(debs)}", "dpkg --configure --pending"]
    conda = in_dependency_order(locked.section("conda").installed().values())
    listed = shlex.join(["@EXPLICIT", *(f"file:///inputs/{file.filename}" for file in conda)])
    lines += [
        f"printf '%s\\n' {listed} >explicit.txt",
        "./micromamba create --yes --offline --no-pyc -r /inputs/root -p /opt/conda -f explicit.txt",
    ]
    if wheels := [file.filename for file in locked.section("pypi").installed().values()]:
        lines.append(
            f"/opt/conda/bin/python -m pip install --no-index --no-deps --no-compile {shlex.join(wheels)}"
        )
    return "\n".join(lines)


def compare(project, engine, name, expected=()):
    project("build", "bare", "--no-test")
    with open_workspace(project.folder / "envbuild.yaml") as workspace:
        environment = workspace.plan.environments[name]
        workspace.ensure_locked([environment])
        environment, locked = as_packages_give_it(environment), without_sources(workspace.lock[name])
        with workspace.building() as builder:
            ours = builder.build(recipe := render(environment, locked))
            our_files = read_contents(engine, ours, stored_image(recipe, workspace.fetcher, builder.trees))
        wanted = [file for layer in environment.layers[1:] for file in locked.packages(layer.name)]
        files = {file.filename: workspace.fetcher.path(file) for file in wanted}
    files["micromamba"] = installers.micromamba()
    theirs = f"{project.name}:theirs"
    installers.run(engine, f"{project.name}:bare", script_for(environment, locked), files, commit=theirs)

    found = differences(read_contents(engine, inspect_image(engine, theirs)), our_files)
    launchers = installers.run(
        engine, ours.engine_id, r"grep -lx '    sys.exit(.*())' /opt/conda/bin/* || true"
    )
    # Images have one owner and no setuid or setgid bit, and their owner can write to every file.
    left = [
        (path, change)
        for path, change in installers.unexplained(found, launchers.split())
        if not NOT_COMPARED.fullmatch(path) and not all(map(is_normalised, change.split(", ")))
    ]
    assert left == list(expected)
    return ours, theirs


def is_normalised(change):
    if modes := re.fullmatch(r"mode (\d+) became (\d+)", change):
        return int(modes[1], 8) & 0o1777 | 0o600 == int(modes[2], 8)
    return bool(re.fullmatch(r"owner \S+ became 0:0", change))


@pytest.mark.guard
def test_a_few_packages_give_the_same_files_and_the_installers_go_on_working(project, engine):
    project.matrix("as_of: 2020-11-20\nenvironments:\n  bare:\n  few:" + FEW)
    ours, theirs = compare(project, engine, "few")

    def listed(image):
        script = "/inputs/micromamba list --json --prefix /opt/conda"
        packages = json.loads(installers.run(engine, image, script, {"micromamba": installers.micromamba()}))
        packages = packages["packages"] if isinstance(packages, dict) else packages
        return {(one["name"], one["version"], one["build_string"]) for one in packages}

    assert listed(ours.engine_id) == listed(theirs) > {("python", "3.7.5", "hffdb5ce_0_cpython")}

    with open_workspace(project.folder / "envbuild.yaml") as workspace:
        locked = workspace.lock["few"]
        files = (locked.section("debian").installed()["gawk"], locked.section("pypi").installed()["docutils"])
        given = {file.filename: workspace.fetcher.path(file) for file in files}
    script = """
        dpkg --audit; tabulate --help >/dev/null
        dpkg --verify | grep -v '^missing' || true
        apt-get -qq purge gawk >/dev/null; readlink -f /usr/bin/awk
        apt-get -qq install /inputs/gawk*.deb >/dev/null 2>&1; readlink -f /usr/bin/awk
        pip uninstall -qy docutils greenlet 2>/dev/null
        find /opt/conda -path '*docutils*' -o -path '*greenlet*' -o -name 'rst2*'
        pip install -q --no-index /inputs/docutils*.whl 2>/dev/null; rst2html.py --version | cut -c-26
    """
    said = installers.run(engine, ours.engine_id, "export DEBIAN_FRONTEND=noninteractive" + script, given)
    assert said.splitlines() == ["/usr/bin/mawk", "/usr/bin/gawk", "rst2html.py (Docutils 0.16"]


def test_many_ordinary_packages_give_the_same_files_twice(project, engine):
    project.matrix("environments:\n  bare:\n  many:" + MANY)
    ours, theirs = compare(
        project, engine, "many", [(path, "content changed") for path in BY_ORDER_OF_SCRIPTS]
    )
    script = f"cat {shlex.join(BY_ORDER_OF_SCRIPTS)}"
    lines = [set(installers.run(engine, image, script).splitlines()) for image in (ours.engine_id, theirs)]
    assert lines[0] > lines[1]
    assert project.json("verify", "many")["many"]["matches"]


@pytest.mark.parametrize(
    ("matrix", "name"),
    [
        pytest.param("mindspore", "cpu", marks=pytest.mark.guard),
        *(("mindspore", name) for name in ("cpu-ucx", "cpu-latest", "gpu-cuda101", "gpu-cuda111", "lite")),
        *(("pytorch", name) for name in ("torch25", "torch28", "nvcc-cuda124")),
    ],
)
def test_a_shipped_environment_gives_the_same_files(project, engine, matrix, name):
    (project.folder / "envbuild.lock").unlink()
    project.matrix(f"extends: {matrix}\nenvironments:\n  bare:\n")
    compare(project, engine, name, BY_ORDER_OF_INSTALLERS.get(name, ()))
