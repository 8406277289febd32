"""SIF files, written with no Apptainer and judged by the real one."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest

from envbuild.base.platforms import PLATFORMS
from envbuild.image.sif.header import Header
from envbuild.image.sif.squashfs import MKSQUASHFS
from tests.conftest import Cli
from tests.integration.conftest import project_in
from tests.support import tools
from tests.support.server import Server

pytestmark = pytest.mark.skipif(bool(MKSQUASHFS.why_unsupported()), reason=str(MKSQUASHFS.why_unsupported()))

LONG = "é" * 70
MATRIX = f"""
    environments:
      a:
        env: {{WHO: "it's `me`"}}
        entrypoint: [printf, "<%s>"]
        command: [a b, $WHO]
        run: rm -r /var/lib/apt; echo long >/{LONG}; ln -s /{LONG} /link
        data: {{set: {{url: "URL/rows.txt"}}}}
"""
# As on a cluster. For root it would ask for every capability, which a CI machine may lack.
UNPRIVILEGED = "--no-privs"


@pytest.fixture(scope="module")
def exported(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("sif"), engine) as project, Server() as server:
        server.files["/rows.txt"] = b"rows"
        project.matrix(MATRIX.replace("URL", server.url))
        project("build", "--no-test")
        project.said = project("export", "--format", "apptainer", "-o", "odd: name/a.sif")
        project.sif = project.folder / "odd: name/a.sif"
        yield project


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_file_stands_alone_and_a_notice_names_the_data_that_it_lacks(exported):
    assert exported.said.stdout == "odd: name/a.sif\n" and os.listdir(exported.sif.parent) == ["a.sif"]
    assert "lacks /opt/data/set" in exported.said.stderr


def test_a_bundle_exports_the_same_bytes_elsewhere_with_no_network(exported, engine, tmp_path, server):
    exported("bundle", "a", "-o", tmp_path / "a.bundle")
    for name in ("envbuild.yaml", "envbuild.lock"):
        shutil.copy(exported.folder / name, tmp_path)
    (tmp_path / "settings.yaml").write_text(f"proxy: {server.url}")
    settings = {"ENVBUILD_CONFIG": tmp_path / "settings.yaml", "TZ": "Asia/Shanghai", "SOURCE_DATE_EPOCH": 5}
    elsewhere = Cli(tmp_path, ENVBUILD_CACHE=tmp_path / "空 store", **settings)
    elsewhere("build", "--bundle", "a.bundle", "--offline", "--no-test")
    one_core = {min(os.sched_getaffinity(0))}
    done = elsewhere(
        *("export", "--format", "slurm", "--offline", "-o", "new/job"),
        umask=0o077,
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
    )
    image, data, script = (tmp_path / line for line in done.stdout.splitlines())
    # This store has no layers if it shares the engine, which had the image already.
    assert ("from the engine" in done.stderr) == (engine.kind != "embedded")
    assert "from the engine" not in exported.said.stderr
    assert sha256(image) == sha256(exported.sif)
    assert (data / "opt/data/set/rows.txt").read_bytes() == b"rows"
    assert script == tmp_path / "new/job/job.sbatch" and not server.requests


@pytest.mark.heavy
def test_apptainer_runs_and_inspects_it(exported):
    def apptainer(action, *arguments, options=(UNPRIVILEGED,), **variables):
        return tools.run("apptainer", action, *options, exported.sif, *arguments, **variables)

    assert apptainer("run") == "<a b><$WHO>" and apptainer("run", "`x`") == "<`x`>"
    assert apptainer("exec", "printenv", "WHO", WHO="host") == "it's `me`\n"
    assert apptainer("exec", "printenv", "WHO", APPTAINERENV_WHO="given") == "given\n"
    # That is where --nv puts the driver's libraries.
    assert apptainer("exec", "printenv", "LD_LIBRARY_PATH") == "/.singularity.d/libs\n"
    assert apptainer("exec", "sh", "-c", "test ! -e /var/lib/apt && cat /link") == "long\n"
    attributes = json.loads(apptainer("inspect", options=["--all"]))["data"]["attributes"]
    assert attributes["labels"]["envbuild.environment"] == "a" and "printf" in attributes["runscript"]
    assert "WHO" in apptainer("inspect", options=["--environment"])


@pytest.mark.heavy
@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=str)
def test_apptainer_reads_each_platforms_header_and_can_add_to_it(platform, tmp_path):
    header, sif = Header(platform, bytes(16), {"a.json": b"{}"}), tmp_path / "a.sif"
    sif.write_bytes(header.encode(header.size + 4) + b"data")
    tools.run("apptainer", "sif", "add", "--datatype", "7", sif, __file__)
    assert f"(Squashfs/*System/{platform.architecture})" in tools.run("apptainer", "sif", "list", sif)
    assert [tools.run("apptainer", "sif", "dump", number, sif) for number in "12"] == ["{}", "data"]


@pytest.mark.heavy
def test_it_has_the_files_that_apptainer_build_gives(exported, engine, tmp_path):
    """With an empty store and --offline, the locked tools are missing, so the host's Apptainer is used."""
    if engine.kind == "embedded":
        pytest.skip("another store has another engine")
    programs = tools.installed("apptainer")
    other = Cli(exported.folder, ENVBUILD_CACHE=tmp_path / "store", PATH=f"{programs}:{os.environ['PATH']}")
    done = other("export", "--format", "apptainer", "--offline", "-o", tmp_path / "theirs.sif")
    assert "will not be reproducible" in done.stderr

    def files(sif):
        folder = tmp_path / sif.stem
        offset = re.search(r"(\d+)-\d+ +\|FS ", tools.run("apptainer", "sif", "list", sif))[1]
        subprocess.run([programs / "unsquashfs", "-q", "-o", offset, "-d", folder, sif], check=True)
        return {
            name: (
                path.lstat().st_mode,
                os.readlink(path) if path.is_symlink() else path.is_file() and sha256(path),
            )
            for path in folder.rglob("*")
            if not (name := path.relative_to(folder).as_posix()).startswith(".")
            and name not in ("work", "environment", "singularity")
        }

    ours = files(exported.sif)
    assert LONG in ours and ours == files(tmp_path / "theirs.sif")
