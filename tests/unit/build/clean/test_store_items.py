from envbuild.build.clean.store_items import cache_items
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult, Verdict
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.store.blobs import Store


def test_check_results_are_freed_only_with_all(cli, tmp_path):
    (environment,) = make_plan(load_matrix(cli.write("environments: {bare: {}}"))).select(())
    store = Store(tmp_path / "store")
    VerdictRecord(store, environment, None, "sha256:aa").add(
        CheckResult("versions", Verdict("passed"), 1.0, None)
    )

    (item,) = (item for item in cache_items(store.root) if item.count)
    assert (item.title, item.kept_by_default) == ("check results", True)
    assert list(store.root.rglob("*.json"))
    item.free()
    assert not list(store.root.rglob("*.json"))
