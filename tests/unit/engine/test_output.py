import io

from hypothesis import given
from hypothesis import strategies as st

from envbuild.engine.output import whole_lines, write_bounded

METRICS = b'envbuild-metrics: {"loss": 1}\n'


def logged(blocks, limit):
    log = io.BytesIO()
    write_bounded(blocks, log, limit)
    return log.getvalue()


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.text("x\n", max_size=8))))
def test_neither_channel_breaks_into_a_line_of_the_other(pieces):
    pieces = [(channel, text.replace("x", str(channel)).encode()) for channel, text in pieces]
    merged = b"".join(whole_lines(pieces)).split()
    for channel in (1, 2):
        written = b"".join(data for number, data in pieces if number == channel)
        assert [line for line in merged if str(channel).encode() in line] == written.split()


def test_a_line_without_an_end_is_not_kept_in_memory():
    blocks = list(whole_lines([(2, b"\r50%" * 10_000)] * 100))
    assert max(map(len, blocks)) < 2**21
    assert b"".join(blocks).count(b"50%") == 1_000_000


@given(st.integers(0, 400), st.integers(0, 400), st.integers(1, 9))
def test_a_log_of_any_length_is_bounded_and_keeps_its_ends_and_its_metrics(before, after, per_block):
    lines = [b"first\n", *[b"noise\n"] * before, METRICS, *[b"noise\n"] * after, b"last\n"]
    blocks = [b"".join(lines[start : start + per_block]) for start in range(0, len(lines), per_block)]
    text = logged(blocks, 1000)
    assert text.startswith(b"first\n") and text.endswith(b"\nlast\n")
    assert text.count(b"\n" + METRICS) == 1
    assert len(text) < 1200
    assert text == b"".join(lines) or (b"were left out" in text and len(b"".join(lines)) > 1000)


def test_endless_metrics_are_bounded_too():
    text = logged([METRICS] * 5000, 1000)
    assert len(text) < 1500
