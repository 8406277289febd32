"""Property tests of code that may refuse its input, written so that refusing everything fails them."""

import functools
from contextlib import contextmanager

from hypothesis import example, given, reject, settings
from hypothesis import strategies as st

from envbuild.errors import InputError


class Refused(Exception):
    pass


@contextmanager
def may_refuse(errors=InputError):
    """Marks the one call that may refuse the text. The same error from anywhere else fails the test."""
    try:
        yield
    except errors as error:
        raise Refused(str(error)) from error


def given_accepted(texts, legal):
    """Run a test on 50 accepted `texts`, skipping refused ones, and on all of `legal`, with no skipping."""

    def decorate(check):
        @functools.wraps(check)
        def test(*, text, **parameters):
            try:
                check(text=text, **parameters)
            except Refused:
                if text in legal:
                    raise
                reject()

        for one in legal:
            test = example(text=one)(test)
        return settings(max_examples=50)(given(text=texts)(test))

    return decorate


def joined(pieces, max_size=6):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=max_size).map("".join)


@st.composite
def near(draw, legal, noise):
    """Legal text, with noise put into about half of it. Noise alone would nearly always be refused."""
    text = draw(legal)
    if draw(st.booleans()):
        at = draw(st.integers(0, len(text)))
        return text[:at] + draw(noise) + text[at:]
    return text


SPEC_NOISE = joined(
    [*"ab1.-_=<>!@#;:/[], '\"$&?\\%", "git+", "https://", "-e ", ".whl", "egg=", "file:", "::"], max_size=12
)
"""The pieces of pip's and conda's lines, in any order."""
