import pytest

from envbuild.sources.pypi.describe import licences_in_metadata


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"License-Expression: MIT OR Apache-2.0\nLicense: other\n", ["MIT OR Apache-2.0"]),
        (b"License: Apache 2.0\n", ["Apache 2.0"]),
        (b"License: UNKNOWN\nClassifier: License :: OSI Approved :: BSD License\n", ["BSD License"]),
        (b"License: Copyright\n  and many\n  more lines\n", []),
    ],
)
def test_python_licences(text, expected):
    assert licences_in_metadata(text) == expected
