import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.check.result import CheckResult, Verdict
from envbuild.publish.check_results import Claim, Statement, check_results


def result(name, status, reason=None):
    return CheckResult(name, Verdict(status, reason, {"token": "s3cret"}), 1.5, None)


def test_every_check_is_listed_and_only_a_skip_has_its_reason():
    results = [result("a", "passed"), result("b", "failed", "s3cret"), result("c", "skipped", "no GPU")]
    predicate = check_results("abcd", results, "0" * 64)
    assert (predicate["result"], predicate["passedTests"], predicate["failedTests"]) == (
        "FAILED",
        ["a"],
        ["b"],
    )
    text = json.dumps({"predicate": predicate})
    assert "s3cret" not in text
    assert [
        tuple(dict(one).values()) for one in Statement.model_validate_json(text).predicate.envbuild_checks
    ] == [
        ("a", "passed", None),
        ("b", "failed", None),
        ("c", "skipped", "no GPU"),
        ("d", "never ran", None),
    ]
    assert [check_results(names, results, "")["result"] for names in ("a", "ac", "ad")] == [
        "PASSED",
        "WARNED",
        "WARNED",
    ]


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("it needs 2 GPUs and/or linux/arm64", "it needs 2 GPUs and/or linux/arm64"),
        ("no '/home/ada/sets', ~/sets or C:\\Users\\ada", "no '...', ... or ..."),
        ("file:///home/ada/x is gone", "... is gone"),
        ("https://ada:s3cret@db.example/x?key=s3cret is down", "https://db.example/x is down"),
        ("the server refused correct-horse", "the server refused ..."),
        ("refused: password=Zx81kQpw0", "its reason may hold a secret"),
    ],
)
def test_a_reason_is_published_without_paths_and_secrets(monkeypatch, reason, expected):
    monkeypatch.setenv("DATABASE_LOGIN", "correct-horse")
    (check,) = check_results("a", [result("a", "skipped", reason)], "")["envbuild_checks"]
    assert check["reason"] == expected


@given(st.text() | st.sampled_from(["\x1b[2Ja\nb\u202e", "x" * 9999]))
def test_what_a_publisher_wrote_becomes_one_printable_line(text):
    claim = Claim(name=text, status="skipped", reason=text)
    assert claim.name == claim.reason and claim.name.isprintable() and len(claim.name) <= 200
