import pytest

from envbuild.base import paths
from envbuild.errors import MatrixError


def test_the_manuals_component_works(stack):
    page = (paths.MATRICES.parent / "docs/components.md").read_text(encoding="utf-8")
    stack.write("components/jax.yaml", page.split("```yaml\n")[1].partition("```")[0])
    environment = stack.plan("environments: {a: {components: {jax: 0.4.30}}}")["a"]
    assert environment.components["python"] == "3.11"
    assert environment.layers[-1].settings.pip == ("jax==0.4.30.*", "jaxlib==0.4.30.*")
    with pytest.raises(MatrixError, match="Give jax a version"):
        stack.plan("environments: {a: {components: {jax: latest}}}")


def test_an_empty_prune_pattern_is_refused(cli):
    cli.write('title: A\nsummary: For a test.\nprune: [""]', "components/a.yaml")
    cli.write("environments: {a: {components: {a: 1}}}")
    said = cli("list", status=2).stderr
    assert "a.yaml:3" in said and "empty pattern" in said
