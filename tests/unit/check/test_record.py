import pytest

from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult, Verdict
from envbuild.matrix.load import load_matrix
from envbuild.plan.planner import make_plan
from envbuild.store.blobs import Store

MATRIX = """
    environments:
      open:
        checks:
          - {name: card, run: bash /envbuild/checks/card.sh, files: card.sh, gpus: 1}
"""


@pytest.fixture
def environments(cli):
    cli.write("true", "card.sh")
    return make_plan(load_matrix(cli.write(MATRIX))).environments


def card(status):
    return CheckResult("card", Verdict(status, "no GPU"), 1.0, None)


def test_a_verdict_holds_for_one_image_and_one_version_of_the_check(environments, cli, tmp_path):
    def record(image="sha256:aa"):
        return VerdictRecord(Store(tmp_path / "store"), environments["open"], None, image)

    record().add(card("passed"))
    record().add(card("failed"))
    assert record().results == (card("failed"),)
    assert record().never_ran == ["versions", "libraries"]
    assert "card" in record("sha256:bb").never_ran

    cli.write("false", "card.sh")
    assert "card" in record().never_ran
    record().add(card("passed"))
    for path in (tmp_path / "store").rglob("*.json"):
        path.write_text('{"status": "pas')
    assert "card" in record().never_ran
