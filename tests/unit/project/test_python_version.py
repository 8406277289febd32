import datetime

import pytest

from envbuild.project import python_version


@pytest.mark.parametrize(
    ("day", "minor"), [("2018-01-01", 6), ("2020-06-01", 7), ("2021-06-01", 8), ("2022-06-01", 9)]
)
def test_python_by_date(day, minor):
    assert python_version.likely_minor_version(datetime.date.fromisoformat(day)) == minor
