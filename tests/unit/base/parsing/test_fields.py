import datetime

import pytest

from envbuild.errors import MatrixError


@pytest.mark.parametrize(
    "day", ["2020/11/20", "20.11.2020", "11/20/2020", "November 20, 2020", "2020年11月20日"]
)
def test_a_date_with_one_meaning(stack, day):
    assert stack.plan(f"as_of: {day}\nenvironments: {{a: }}")["a"].as_of == datetime.date(2020, 11, 20)


def test_a_date_with_two_is_refused(stack):
    with pytest.raises(MatrixError, match="could be 2024-01-06 or 2024-06-01"):
        stack.plan("as_of: 01/06/2024\nenvironments: {a: }")
