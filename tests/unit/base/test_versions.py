import pytest

from envbuild.base.versions import major_minor, numbers


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("4.19.104-microsoft-standard2", (4, 19, 104)),
        ("3.13.0rc1", (3, 13, 0)),
        ("v28.1", (28, 1)),
        ("3.*", (3,)),
        ("dev", ()),
    ],
)
def test_a_version_has_its_first_run_of_numbers(version, expected):
    assert numbers(version) == expected
    assert major_minor(version) == expected[:2]
