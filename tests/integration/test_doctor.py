"""`doctor` on the real machine, and failures that explain themselves."""

import json

import pytest

from envbuild.base import paths
from envbuild.features.diagnose.doctor.gpu import execution_mode
from envbuild.features.diagnose.doctor.gpu_code import read_scan
from tests.support.indexes import wheel
from tests.support.nvidia import pynvml


def test_a_machine_that_built_cpu_is_found_fit_for_it(cpu):
    report = json.loads(cpu("doctor", "cpu", "--json").stdout)
    assert report["facts"]["image"]["built"]
    answers = {source["name"]: source["trouble"] for source in report["facts"]["sources"]}
    assert answers == {"debian": None, "conda-forge": None, "pypi": None}


def test_the_limits_are_those_of_the_cuda_in_the_lock(project):
    name, content = wheel("nvidia_cuda_runtime", "13.0.96")
    (project.folder / name).write_bytes(content)
    entry = f"components: {{python: 3.7.5}}, pip: [./{name}], host: {{gpus: all}}"
    project.matrix(f"environments: {{a: {{{entry}}}}}")
    project("lock")
    project.write(pynvml("535.104.05", "Tesla K80", "3.7"), "pynvml.py")
    verdicts = json.loads(project("doctor", "a", "--json", status=3).stdout)["verdicts"]
    failed = {one["subject"]: one["finding"] for one in verdicts if one["status"] == "failed"}
    assert "CUDA 13.0 needs 580 or later" in failed.get("driver", "")
    assert "too old for CUDA 13.0, which has code for 7.5 or later" in failed["gpu"]


@pytest.mark.heavy
def test_the_gpu_code_of_a_real_image_is_read(cpu):
    cpu("build", "gpu-cuda101", "--no-test")
    code = json.loads(cpu("doctor", "gpu-cuda101", "--json").stdout)["facts"]["image"]["gpu_code"]
    (framework,) = (targets for path, targets in code.items() if "_c_expression" in path)
    assert framework == ["compute_53", "sm_53"]
    assert all(execution_mode("7.5", targets) for targets in code.values())
    assert not all(execution_mode("8.6", targets) for targets in code.values())


@pytest.mark.heavy
def test_the_scan_finds_the_targets_that_nvcc_was_asked_for(project):
    project.write("__global__ void k(float *x) { *x *= 2; }\nint main() { k<<<1, 1>>>(0); }", "kernel.cu")
    project.write("int main() {}", "empty.cu")
    project.write((paths.SCRIPTS / "gpu-code.pl").read_text(), "scan.pl")
    script = """
        nvcc -o plain -arch=sm_75 kernel.cu
        nvcc -o compressed -arch=sm_80 -Xfatbin -compress-all kernel.cu
        nvcc -o hopper -gencode arch=compute_90a,code=sm_90a kernel.cu
        nvcc -o empty -arch=sm_90 empty.cu
        perl scan.pl .
    """
    done = project("run", "-m", "pytorch", "nvcc-cuda124", "--", "sh", "-ec", script)
    assert read_scan(done.stdout.splitlines()) == {
        "./plain": ("compute_75", "sm_75"),
        "./compressed": ("compute_80", "sm_80"),
        "./hopper": ("sm_90a",),
    }


def test_a_failed_check_explains_itself(project):
    project.matrix("environments: {a: {checks: [{name: tool, run: nvcc --version}]}}")
    assert "Cause: The program nvcc is not in the image" in project("build", "a", status=1).stderr


@pytest.mark.parametrize("command", [["build", "a"], ["run", "a", "--", "true"]])
def test_a_failed_build_explains_itself(project, command):
    project.write("title: Tool\nsummary: Fails to install.\nscript: tool.sh", "components/tool.yaml")
    project.write("cmake .", "components/tool.sh")
    project.matrix("environments: {a: {components: {tool: 1}}}")
    assert "Cause: The program cmake is not in the image" in project(*command, status=1).stderr
