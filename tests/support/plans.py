"""Plan a matrix from its text."""

import pytest

from envbuild.errors import MatrixError
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan


def plan_of(tmp_path, text):
    path = tmp_path / "m.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_plan(load_matrix(path)).environments


def problems_of(tmp_path, text):
    with pytest.raises(MatrixError) as refused:
        plan_of(tmp_path, text)
    return refused.value.problems
