"""The compatibility rules of the MPI, Lite and NDK components."""

import pytest

from envbuild.errors import MatrixError
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan


def planned(tmp_path, components):
    path = tmp_path / "envbuild.yaml"
    path.write_text(f"environments:\n  one:\n    components: {{{components}}}\n")
    return make_plan(load_matrix(path)).environments["one"]


@pytest.mark.parametrize(
    ("components", "words"),
    [
        ("mindspore-lite: 1.3.0, ndk: r17b", "needs Android NDK r20b or later"),
        ("mindspore-lite: 1.3.0, ndk: r19c", "needs Android NDK r20b or later"),
        ("mindspore-lite: 2.0.0, mindspore: 1.0.0", "needs MindSpore 2.0"),
        ("mindspore: 2.0.0, python: 3.11", "needs Python 3.7 to 3.9"),
        ("openmpi: 3.1", "Use openmpi 4.0.3 or 4.1"),
    ],
)
def test_a_bad_pair_is_refused_with_its_line(tmp_path, components, words):
    with pytest.raises(MatrixError) as caught:
        planned(tmp_path, components)
    assert words in str(caught.value)
    assert "envbuild.yaml:3" in str(caught.value)


def test_lite_brings_what_it_needs(tmp_path):
    chosen = planned(tmp_path, "mindspore-lite: 1.3.0").components
    assert (chosen["mindspore"], chosen["ndk"], chosen["python"]) == ("1.3.0", "r20b", "3.7.5")


def test_openmpi_is_compiled_only_where_conda_has_no_ucx(tmp_path):
    def openmpi(version):
        layers = planned(tmp_path, f"openmpi: {version}").layers
        return next(layer.settings for layer in layers if layer.name == "openmpi")

    assert (openmpi("4.0.3").compile, openmpi("4.0.3").conda) == ("openmpi-compile.sh", ())
    assert (openmpi("4.1.2").compile, openmpi("4.1.2").conda) == (None, ("openmpi=4.1.2",))
