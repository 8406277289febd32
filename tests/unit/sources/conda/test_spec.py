from hypothesis import strategies as st

from envbuild.sources.conda.spec import parse_conda
from tests.support.properties import SPEC_NOISE, given_accepted, may_refuse, near

LEGAL = [
    "HDF5 >=1.10,<2",
    "a=1.2=h1_0",
    "own/linux-64::a[build='b*']",
    "https://conda.example/own/noarch/a-b-1-0.conda#ab12",
]


@given_accepted(near(st.sampled_from(LEGAL) | st.text("ab1", min_size=1, max_size=4), SPEC_NOISE), LEGAL)
def test_any_line_is_refused_or_read_back_the_same(text):
    with may_refuse():
        line = parse_conda(text)
    assert str(parse_conda(str(line))) == str(line)
