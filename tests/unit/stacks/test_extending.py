"""`extends`, a matrix's own components, CUDA 12 and the schema."""

import json

import jsonschema
import pytest
import yaml

from envbuild import paths
from envbuild.errors import MatrixError
from envbuild.lock import file as lock_file


def test_extending_the_shipped_matrix_keeps_its_files_with_no_network(stack, server):
    stack.matrix.with_suffix(".lock").unlink()
    locked = stack.lock("extends: mindspore\nenvironments: {a: {extends: cpu, run: echo}}")
    assert locked.sections == lock_file.read_lock(lock_file.lock_path(paths.default_matrix()))["cpu"].sections
    assert not server.requests and list(json.loads(stack.lock_text())["environments"]) == ["a"]
    assert stack.plan()["cpu"].image == "project:cpu"


def test_a_parents_paths_and_components_stay_its_own(stack):
    stack.write(
        "lab/components/tool.yaml", "title: Tool\nsummary: Ours.\nscript: tool.sh\nenv: {V: 'v{version}'}"
    )
    stack.write("lab/components/tool.sh", "true")
    stack.write("lab/needs.txt", "six")
    stack.write(
        "lab/common.yaml", "environments: {a: {components: {tool: 2}, requirements: needs.txt, run: x}}"
    )
    environment = stack.plan("extends: lab/common.yaml\nenvironments: {a: {pip: toml, run: x}}")["a"]
    assert environment.variables["V"] == "v2"
    assert environment.layers[-2].settings.pip == ("toml", "six") and environment.layers[-1].commands == (
        "x",
        "x",
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: envbuild.yaml", "extends itself"),
        ("extends: mindspor", "Did you mean 'mindspore'?"),
        ("environments: {a: {extends: b}, b: {extends: a}}", "extends itself"),
        ("environments: {cpu: , a: {extends: cpus}}", "Did you mean 'cpu'?"),
        ("environments: {a: {components: {cuda: 11.1, nvcc: }}}", "nvcc only from CUDA 12 on"),
        ("environments: {a: {components: {cuda: 12.4, nvcc: 12.6}}}", "nvcc 12.6 needs CUDA 12.6, not 12.4"),
        ("environments: {a: {files: [absent]}}", "there is no file"),
        ("environments: {a: {files: {envbuild.yaml: /tmp/x}}}", "cannot keep a file at /tmp/x"),
        ("base: {image: x, debian: trixie}\nenvironments: {a: }", "both 'image' and 'debian'"),
        ("indexes: {pypi: 'https://h.io'}\nenvironments: {a: }", "one of envbuild's sources"),
    ],
)
def test_a_slip_is_refused(stack, text, words):
    with pytest.raises(MatrixError, match=r"envbuild\.yaml:1") as refused:
        stack.plan(text)
    assert words in str(refused.value)


@pytest.mark.parametrize(
    ("asked", "cuda"), [("nvcc: true", "12.4"), ("nvcc: 12.8", "12.8"), ("cuda: 12.x", "12")]
)
def test_nvcc_brings_its_own_cuda(stack, asked, cuda):
    assert stack.plan(f"environments: {{a: {{components: {{{asked}}}}}}}")["a"].components["cuda"] == cuda


def test_the_schema_takes_every_shipped_file_and_refuses_slips(cli):
    matrix, component = (
        jsonschema.Draft202012Validator(json.loads(cli("schema", *more).stdout))
        for more in ([], ["--component"])
    )
    for validator, folder in ((matrix, paths.MATRICES), (component, paths.MATRICES / "components")):
        validator.check_schema(validator.schema)
        for path in folder.glob("*.yaml"):
            # As an editor reads it: with numbers, and with dates as text.
            validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)))
    matrix.validate(
        {"indexes": {"x": "u"}, "x-a": 1, "environments": {"a": {"pip": "six", "apt": None}, "b": None}}
    )
    for wrong in ({"compnents": {}}, {"pip": {"a": 1}}, {"conda_pins": "all"}, {"checks": [{"name": "n"}]}):
        assert not matrix.is_valid({"environments": {"a": wrong}})


def test_the_manuals_component_works(stack):
    page = (paths.MATRICES.parent / "docs/components.md").read_text(encoding="utf-8")
    stack.write("components/jax.yaml", page.split("```yaml\n")[1].partition("```")[0])
    environment = stack.plan("environments: {a: {components: {jax: 0.4.30}}}")["a"]
    assert environment.components["python"] == "3.11"
    assert environment.layers[-1].settings.pip == ("jax==0.4.30.*", "jaxlib==0.4.30.*")
    with pytest.raises(MatrixError, match="Give jax a version"):
        stack.plan("environments: {a: {components: {jax: latest}}}")
