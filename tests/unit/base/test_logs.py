from envbuild.base import logs


def test_a_long_text_is_cut_between_words_unless_little_would_be_left():
    assert logs.shorten("a  short\tline", 13) == "a  short\tline"
    assert logs.shorten("cannot import name something", 24) == "cannot import name ..."
    assert logs.shorten("at " + "x" * 40, 12) == "at xxxxxx..."


def test_a_long_list_ends_with_a_count_of_the_rest():
    assert [logs.some_of("abc", limit) for limit in (2, 3)] == ["a, b and 1 more", "a, b, c"]
