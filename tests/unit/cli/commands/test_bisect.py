import pytest


@pytest.mark.parametrize(
    ("good", "check", "expected"),
    [
        ("2021-13-01", "lenet", "--good '2021-13-01' is not a date"),
        ("01/02/2021", "lenet", "could be 2021-01-02 or 2021-02-01"),
        ("2023-01-01", "lenet", "is not before the bad day"),
        ("2021-01-01", "lenett", "Did you mean 'lenet'?"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_locked(cli, good, check, expected):
    done = cli("bisect", "cpu", "--good", good, "--bad", "2023-01-01", "--check", check, status=2)
    assert expected in done.stderr
