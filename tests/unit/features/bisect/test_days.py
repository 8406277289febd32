import datetime

from hypothesis import given
from hypothesis import strategies as st

from envbuild.features.bisect.days import Finding, find_boundary

START = datetime.date(2020, 1, 1)


def search(length, breaks, skipped=lambda number: None):
    """Returns the boundary in days from the start, the skipped runs, and how many days were judged."""
    asked = []

    def judge(day):
        asked.append(number := (day - START).days)
        if why := skipped(number):
            return Finding("skipped", why, identity=why)
        return Finding("bad" if number >= breaks else "good")

    found = find_boundary(START, START + datetime.timedelta(length), judge)
    assert len(set(asked)) == len(asked) and not {0, length} & set(asked)
    runs = [((one.first - START).days, (one.last - START).days, one.reason) for one in found.skipped]
    return (found.last_good - START).days, (found.first_bad - START).days, runs, len(asked)


@given(st.integers(1, 1024), st.integers(0, 1024))
def test_the_first_bad_day_is_found_in_logarithmic_time(breaks, after):
    *found, count = search(breaks + after, breaks)
    assert found == [breaks - 1, breaks, []] and count <= 11


@given(st.integers(1, 40), st.sets(st.integers(1, 39)))
def test_the_boundary_is_the_nearest_pair_of_days_that_can_be_judged(breaks, skipped):
    good, bad, runs, _ = search(40, breaks, lambda number: number in skipped and f"day {number}")
    assert good == max(set(range(breaks)) - skipped)
    assert bad == min(set(range(breaks, 41)) - skipped)
    assert [first for first, _, _ in runs] == list(range(good + 1, bad))


def test_a_long_run_of_like_days_costs_only_the_search_for_its_ends():
    *found, count = search(
        1000, 500, lambda number: 200 <= number < 800 and ("lock" if number < 300 else "build")
    )
    assert found == [199, 800, [(200, 299, "lock"), (300, 799, "build")]] and count < 30
