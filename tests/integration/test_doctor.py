"""`doctor` on the real machine, and failures that explain themselves."""

import json

import pytest

from envbuild.diagnose.doctor.gpu import execution_mode


def test_a_machine_that_built_cpu_is_found_fit_for_it(cpu):
    report = json.loads(cpu("doctor", "cpu", "--json").stdout)
    assert report["facts"]["image"]["built"]
    answers = {source["name"]: source["trouble"] for source in report["facts"]["sources"]}
    assert answers == {"debian": None, "conda-forge": None, "pypi": None}


@pytest.mark.heavy
def test_the_gpu_code_of_a_real_image_is_read(cpu):
    cpu("build", "gpu-cuda101", "--no-test")
    code = json.loads(cpu("doctor", "gpu-cuda101", "--json").stdout)["facts"]["image"]["gpu_code"]
    (framework,) = (targets for path, targets in code.items() if "_c_expression" in path)
    assert framework == ["compute_53", "sm_53"]
    assert all(execution_mode("7.5", targets) for targets in code.values())
    assert not all(execution_mode("8.6", targets) for targets in code.values())


def test_a_failed_check_explains_itself(project):
    project.matrix("environments: {a: {checks: [{name: tool, run: nvcc --version}]}}")
    assert "Cause: The program nvcc is not in the image" in project("build", "a", status=1).stderr


@pytest.mark.parametrize("command", [["build", "a"], ["run", "a", "--", "true"]])
def test_a_failed_build_explains_itself(project, command):
    project.write("title: Tool\nsummary: Fails to install.\nscript: tool.sh", "components/tool.yaml")
    project.write("cmake .", "components/tool.sh")
    project.matrix("environments: {a: {components: {tool: 1}}}")
    assert "Cause: The program cmake is not in the image" in project(*command, status=1).stderr
