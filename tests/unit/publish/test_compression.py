import gzip
import io
import os
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envbuild.base.compression import zstd
from envbuild.publish.compression import COMPRESSIONS, Compressor

READERS = {"gzip": gzip.open, "zstd": zstd.open}


@pytest.mark.parametrize("name", COMPRESSIONS)
@given(chunks=st.lists(st.binary(max_size=200), min_size=1).filter(any), cores=st.integers(1, 9))
def test_a_blob_holds_the_layer_and_depends_on_neither_its_chunks_nor_the_cores(name, chunks, cores):
    def blob(pieces, count):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "cpu_count", lambda: count)
            with closing(Compressor(replace(COMPRESSIONS[name], piece_bytes=64))) as compressor:
                return b"".join(compressor.compressed(pieces))

    whole = b"".join(chunks)
    assert blob(chunks, cores) == blob([whole], 1)
    assert READERS[name](io.BytesIO(blob(chunks, cores))).read() == whole
