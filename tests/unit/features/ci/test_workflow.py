import re

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.errors import InputError
from envbuild.features.ci.workflow import Workflow, workflow_text


@settings(max_examples=25)
@given(st.text(min_size=1) | st.sampled_from(['a "b": #c', "${{ github.token }}", "a\\"]))
@example('a "b": #c')
@example("a\\")
def test_names_stay_text_in_a_workflow(text):
    try:
        workflow = yaml.safe_load(workflow_text("github", Workflow("demo", "file", text, text, text)))
    except InputError:
        assert "$" in text or not text.isprintable()
    else:
        assert workflow["env"]["MATRIX"] == workflow["env"]["INSTALL"] == text


@pytest.mark.parametrize("matrix", sorted(paths.MATRICES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_shipped_matrix_has_an_up_to_date_workflow_with_least_permissions(matrix):
    file = f".github/workflows/{matrix.stem}.yml"
    text = (paths.MATRICES.parent / file).read_text(encoding="utf-8")
    expected = workflow_text("github", Workflow(matrix.stem, file, f"matrices/{matrix.name}", ".", "main"))
    assert text == expected, f"run `envbuild ci init -m matrices/{matrix.name} --force`"
    workflow = yaml.safe_load(text)
    assert workflow["permissions"] == {}
    assert [name for name, job in workflow["jobs"].items() if "write" in job["permissions"].values()] == [
        "publish"
    ]
    assert [name for name, job in workflow["jobs"].items() if "id-token" in job["permissions"]] == ["publish"]


def test_no_workflow_uses_an_action_that_runs_on_node_20():
    first_on_node_24 = {"cache": 5, "checkout": 5, "setup-python": 6, "upload-artifact": 6}
    text = "".join(file.read_text("utf-8") for file in paths.MATRICES.parent.glob(".github/workflows/*"))
    first_on_node_24 |= {"cosign-installer": 4}  # It runs no Node at all.
    used = re.findall(r"uses: (?:actions|sigstore)/([\w-]+)\S*@v(\d+)", text)
    assert len(used) == text.count("uses:") > 0
    assert [(name, major) for name, major in used if int(major) < first_on_node_24[name]] == []
