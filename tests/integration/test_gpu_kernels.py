"""What `gpu-cuda101` can show without a GPU: its kernel compiler, and running on the CPU."""

import lzma
import re
import shutil
import subprocess
import sys

import pytest

from envbuild.base import paths
from envbuild.engine.info import engine_facts
from envbuild.lock.file import read_lock
from tests.conftest import Cli
from tests.integration.conftest import project_in
from tests.support import release

pytestmark = pytest.mark.heavy

MATRICES = paths.default_matrix().parent
MATRIX = """
    extends: mindspore
    environments:
      no-compiler: {extends: gpu-cuda101, run: [rm /opt/nvcc-shim/bin/nvcc]}
      no-headers: {extends: gpu-cuda101, run: [rm /opt/nvcc-shim/include/cuda_fp16.h]}
"""
HALVE = """
    #include <cuda_fp16.h>
    #include <iostream>
    #include <string.h>
    inline void never_called(cudaError_t code) { fprintf(stderr, "%s", cudaGetErrorString(code)); exit(1); }
    extern "C" __global__ void halve(half *x) { x[threadIdx.x] *= FACTOR; }
"""


@pytest.fixture(scope="module")
def user(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("gpu"), engine) as project:
        project.matrix(re.sub(r"(?m)^    ", "", MATRIX))
        project.write(HALVE, "halve.cu")
        project("build", "gpu-cuda101", "--no-test")
        yield project


def bash(user, script, status=0):
    return user("run", "gpu-cuda101", "--gpus", "none", "--", "bash", "-ec", script, status=status)


def test_the_wheels_compiler_builds_every_kernel(user):
    check = user.json("test", "gpu-cuda101", "--check", "gpu-kernels")["gpu-cuda101"]["checks"]["gpu-kernels"]
    assert (check["status"], check["metrics"]["kernels"]) == ("passed", 42)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("no-compiler", "there is no nvcc on PATH"), ("no-headers", 'cannot open source file "cuda_fp16.h"')],
)
def test_the_check_fails_when_a_part_is_taken_out(user, name, reason):
    user("build", name, "--no-test")
    check = user.json("test", name, "--check", "gpu-kernels", status=1)[name]["checks"]["gpu-kernels"]
    assert check["status"] == "failed"
    assert reason in check["reason"]


def test_a_lock_from_before_the_shim_gains_it_only_when_asked(project):
    lock = project.folder / "envbuild.lock"
    lock.write_bytes(lzma.decompress((release.DATA / "mindspore.lock.xz").read_bytes()))
    before = read_lock(lock)
    project.matrix("extends: mindspore\n")
    assert "predates nvcc-shim" in project("fetch", "gpu-cuda101").stderr
    assert read_lock(lock) == before
    project("lock", "gpu-cuda101")
    after = read_lock(lock)
    assert after["gpu-cuda101"].input("nvcc-shim", "headers").name == "nvidia-cuda-runtime-cu11"
    assert after["gpu-cuda101"].sections == before["gpu-cuda101"].sections
    assert after["lite-ndk-r20b"] == before["lite-ndk-r20b"]
    assert "predates" not in project("lock", "--check", "gpu-cuda101").stderr


def test_the_shim_says_what_it_is_and_compiles_for_the_newest_card_that_it_knows(user):
    said = bash(user, "nvcc --version; nvcc --ptx -arch=sm_89 -DFACTOR=0.5f halve.cu").stdout
    assert "not NVIDIA's nvcc" in said and "NVRTC 10.1" in said and "release" not in said
    code = (user.folder / "halve.ptx").read_text()
    assert ".target sm_75" in code and "mul.f16" in code


def test_the_shim_refuses_what_it_cannot_do_and_writes_nothing(user):
    user.write('int host();\nextern "C" __global__ void k(int *x) { *x = host(); }', "host.cu")
    refusals = {
        "-arch sm_70 halve.cu": "--ptx was not given",
        "--cubin -arch sm_70 halve.cu": "does not take --cubin",
        "--ptx --use_fast_math -arch sm_70 halve.cu": "does not take --use_fast_math",
        "--ptx halve.cu": "needs an architecture",
        "--ptx -arch sm_70 halve.cu host.cu": "exactly one .cu file",
        "--ptx -arch sm_70 absent.cu": "No such file",
        "--ptx -arch sm_70 halve.cu": '"FACTOR" is undefined',
        "--ptx -arch sm_70 host.cu": "not defined for the device",
    }
    script = "".join(f"nvcc -o refused {words} 2>&1 || echo STATUS $?\n" for words in refusals)
    *outputs, _ = bash(user, script).stdout.split("STATUS 1\n")
    for output, message in zip(outputs, refusals.values(), strict=True):
        assert message in output and "nvcc shim: " in output and "Traceback" not in output
    assert not (user.folder / "refused").exists()


def test_the_shim_hides_no_other_nvcc(user):
    user.write('#!/bin/sh\necho "real $*"', "toolkit/nvcc").chmod(0o755)
    script = "echo ${PATH##*:}; PATH=$PATH:/work/toolkit; nvcc -c a.cu"
    assert bash(user, script).stdout == "/opt/nvcc-shim/bin\nreal -c a.cu\n"


def test_the_shim_passes_the_linters(tmp_path):
    script = (MATRICES / "components/nvcc-shim.sh").read_text()
    (tmp_path / "nvcc.py").write_text(re.search(r"(?s)<<'PYTHON'\n(.*\n)PYTHON\n", script)[1])
    ruff = ["--config", MATRICES.parent / "pyproject.toml", "--target-version", "py37"]
    for tool in (["ruff", "check", *ruff], ["ruff", "format", "--diff", *ruff], ["mypy", "--strict"]):
        subprocess.run([sys.executable, "-m", *tool, "nvcc.py"], cwd=tmp_path, check=True)


def test_without_a_gpu_a_program_runs_on_the_cpu_with_a_notice(user, engine):
    command = ["--gpus", "none"] if shutil.which("nvidia-smi") else []
    command += ["-v", f"{MATRICES}/checks:/checks:ro", "--", "python", "/checks/tensor_add.py"]
    done = user("run", "gpu-cuda101", *command)
    assert "sums on the CPU equal numpy's" in done.stdout
    assert "must be told to use the CPU" in done.stderr
    if engine.kind != "embedded" and shutil.which(engine_facts(engine).name.lower()):
        line = user("run", "gpu-cuda101", "--print", *command).stdout
        printed = subprocess.run(
            line, shell=True, env=user.variables, input="", capture_output=True, text=True
        )
        assert printed.stdout == done.stdout, printed.stderr


def test_a_command_still_runs_if_the_stub_driver_cannot_be_fetched(user, tmp_path):
    offline = Cli(user.folder, ENVBUILD_CACHE=tmp_path)
    done = offline("run", "gpu-cuda101", "--offline", "--gpus", "none", "--", "echo", "ran")
    assert done.stdout == "ran\n"
    assert "for lack of a stand-in" in done.stderr


def test_the_operators_program_passes_where_mindspore_is_right_and_fails_where_it_is_not(project):
    project.matrix("extends: mindspore\nenvironments: {}\n")
    command = ["run", "cpu-latest", "-v", f"{MATRICES}/checks:/checks:ro", "-e", "PYTHONPATH=/checks", "--"]
    assert "21 cases on the CPU equal numpy's" in project(*command, "python", "/checks/operators.py").stdout
    swapped = (
        "import operators, report; operators.operations.GreaterEqual = operators.operations.Greater; "
        "report.run(operators.main)"
    )
    verdict = project(*command, "python", "-c", swapped, status=1).stdout.splitlines()[-1]
    assert verdict.startswith("2 of 21 cases failed on the CPU. GreaterEqual_float32: ")
