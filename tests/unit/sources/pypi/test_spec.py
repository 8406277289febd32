from hypothesis import given
from hypothesis import strategies as st

from envbuild.errors import InputError
from envbuild.sources.conda.spec import parse_conda
from envbuild.sources.pypi.spec import parse_pip

_PIECES = st.sampled_from(
    [*"ab1.-_=<>!@#;:/[], '\"$&?\\%", "git+", "https://", "-e ", ".whl", "egg=", "file:", "::"]
)


@given(st.lists(_PIECES, max_size=12).map("".join))
def test_any_line_is_refused_or_read_back_the_same(text):
    for parse in (parse_pip, parse_conda):
        try:
            line = parse(text)
        except InputError:
            continue
        if not getattr(line, "path", ""):
            assert str(parse(str(line))) == str(line)
