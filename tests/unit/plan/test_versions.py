import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.plan.versions import overlaps, within


@pytest.mark.parametrize(
    ("version", "allowed", "some", "every"),
    [
        ("3.10", "3.1", False, False),
        ("3.7.5", "3.7", True, True),
        ("3", "3.7..3.9", True, False),
        ("1.10.0", "1.5..1.10", True, True),
        ("r17b", "r20b..", False, False),
        ("r21", "r20b..", True, True),
        ("latest", "2.0..", True, True),
        ("latest", "1.0..1.2", False, False),
    ],
)
def test_ranges(version, allowed, some, every):
    assert (overlaps(version, [allowed]), within(version, [allowed])) == (some, every)


versions = st.lists(st.integers(0, 11), min_size=1, max_size=3).map(lambda parts: ".".join(map(str, parts)))


@given(versions, versions, versions, st.integers(0, 11))
def test_what_is_within_stays_so_when_made_fuller(version, low, high, more):
    allowed = [f"{low}..{high}"]
    if within(version, allowed):
        assert within(f"{version}.{more}", allowed)
    if overlaps(f"{version}.{more}", allowed):
        assert overlaps(version, allowed)
