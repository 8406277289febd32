import pytest

from envbuild.sources.debian.describe import licences_in_copyright


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Format: x\n\nFiles: *\nLicense: GPL-2+ or MIT, and BSD\n text\n", ["BSD", "GPL-2+", "MIT"]),
        ("It is under the GPL: see /usr/share/common-licenses/GPL-2.\n", ["GPL-2"]),
        ("Public domain.", []),
    ],
)
def test_debian_licences(text, expected):
    assert licences_in_copyright(text) == expected
