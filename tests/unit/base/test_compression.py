import bz2
import io
import random

import lz4.block
import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.compression import bzip2
from envbuild.base.compression.lz4 import decompress_block

# At the lowest level this takes 14 blocks, which start at various bits and span more than one search window.
CONTENT = random.Random(0).randbytes(1_300_000)
PACKED = bz2.compress(CONTENT, 1)


def decompressed(packed):
    with bzip2.decompressing(io.BytesIO(packed)) as stream:
        return stream.read()


def test_bzip2_blocks_are_read_apart_from_one_another_across_streams():
    blocks = list(bzip2._in_parallel(io.BytesIO(PACKED + bz2.compress(b"more"))))
    assert len(blocks) == 15
    assert b"".join(blocks) == CONTENT + b"more"


def test_a_bzip2_file_that_cannot_be_divided_is_read_in_order():
    # An empty stream has no block, so its end is taken for a part of the block before it.
    assert decompressed(PACKED + bz2.compress(b"") + bz2.compress(b"more")) == CONTENT + b"more"
    assert decompressed(bz2.compress(b"")) == b""


@pytest.mark.parametrize(
    "packed",
    [PACKED[:-5000], PACKED[:500_000] + bytes(9) + PACKED[500_009:], PACKED[:11], b"something else"],
    ids=["cut short", "damaged", "only a mark", "another format"],
)
def test_a_damaged_bzip2_file_is_refused(packed):
    with pytest.raises((OSError, EOFError)):
        decompressed(packed)


@given(st.lists(st.tuples(st.binary(max_size=300), st.integers(1, 400)), max_size=4))
def test_an_lz4_block_is_read_as_the_reference_library_wrote_it(runs):
    content = b"".join(part * count for part, count in runs)[:8000]
    assert decompress_block(lz4.block.compress(content, store_size=False), len(content)) == content


@pytest.mark.parametrize(
    "block", [b"", b"\x50abc", b"\x10a\x02\x00\x00", b"\x10a\x00\x00\x00", b"\x1fa\x01\x00\xff\x00\x00"]
)
def test_a_damaged_or_overlong_lz4_block_is_refused(block):
    with pytest.raises(ValueError, match="the block"):
        decompress_block(block, 100)
