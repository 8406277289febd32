"""docs/mindspore-versions.md and the heavy test keep up with the components."""

from envbuild.base import paths
from envbuild.matrix.load import ComponentCatalogue
from envbuild.plan.version_ranges import within
from tests.support.mindspore import BUILDS
from tools import mindspore_versions


def test_the_page_is_up_to_date():
    results = mindspore_versions.read_results()
    assert results.keys() <= {target.key for target in mindspore_versions.targets()}
    written = mindspore_versions.PAGE.read_text(encoding="utf-8")
    assert written == mindspore_versions.page(results), "run tools/mindspore_versions.py"


def test_the_heavy_test_builds_each_recipe():
    assert BUILDS.keys() <= mindspore_versions.targets().keys()
    for name in mindspore_versions.COMPONENTS:
        for entry in ComponentCatalogue(paths.MATRICES / "components")[name].versions:
            built = [
                one for one in BUILDS if (one.component, one.cuda) == (name, entry.using.get("cuda", ""))
            ]
            assert any(within(one.version, entry.when) for one in built), (name, entry.when, entry.using)
