from hypothesis import assume
from hypothesis import strategies as st

from envbuild.sources.pypi.spec import parse_pip
from tests.support.properties import SPEC_NOISE, given_accepted, may_refuse, near

LEGAL = [
    "A_b[y, x] >= 1, < 2",
    "a; os_name == 'nt'",
    "-e git+https://git.example/a.git@v1#egg=a&subdirectory=b",
    "a @ https://files.example/a.zip",
    "https://files.example/a-1-py3-none-any.whl",
]


@given_accepted(near(st.sampled_from(LEGAL) | st.text("ab1", min_size=1, max_size=4), SPEC_NOISE), LEGAL)
def test_any_line_is_refused_or_read_back_the_same(text):
    with may_refuse():
        line = parse_pip(text)
    assume(not line.path)
    assert str(parse_pip(str(line))) == str(line)
