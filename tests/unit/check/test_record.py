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


def passed(name):
    return CheckResult(name, Verdict("passed"), 1.0, None)


def test_a_verdict_depends_on_every_check_before_it_and_on_the_exact_files(cli, tmp_path):
    matrix = cli.write("""
        environments:
          a:
            checks:
              - {name: train, run: "true", files: [train.py, weights.bin]}
              - {name: saved, after: train, run: "true"}
              - {name: served, after: saved, run: "true"}
              - {name: apart, run: "true"}
    """)

    def never_ran(program, weights):
        (cli.folder / "train.py").write_bytes(program)
        (cli.folder / "weights.bin").write_bytes(weights)
        environment = make_plan(load_matrix(matrix)).environments["a"]
        record = VerdictRecord(Store(tmp_path / "store"), environment, None, "sha256:aa")
        missing = record.never_ran
        for name in missing:
            record.add(passed(name))
        return missing

    assert len(never_ran(b"one\n", b"\n")) == 6
    assert never_ran(b"one\r\n", b"\n") == []
    assert never_ran(b"two\n", b"\n") == never_ran(b"two\n", b"\r\n") == ["train", "saved", "served"]


def test_a_skip_does_not_erase_a_failure(environments, tmp_path):
    def after(status, *, ran):
        record = VerdictRecord(Store(tmp_path), environments["open"], None, "sha256:aa")
        record.add(CheckResult("card", Verdict(status), 1.0, tmp_path / "log" if ran else None))
        return record.results[0].verdict.status

    assert [after("failed", ran=False), after("skipped", ran=False)] == ["failed", "skipped"]
    assert after("failed", ran=True) == after("skipped", ran=False) == after("skipped", ran=True) == "failed"
    assert after("passed", ran=True) == "passed"
