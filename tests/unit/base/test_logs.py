from envbuild.base import logs


def test_a_long_text_is_cut_between_words_unless_little_would_be_left():
    assert logs.shorten("a  short\tline", 13) == "a  short\tline"
    assert logs.shorten("cannot import name something", 24) == "cannot import name ..."
    assert logs.shorten("at " + "x" * 40, 12) == "at xxxxxx..."
