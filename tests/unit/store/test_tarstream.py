import io
import tarfile

from hypothesis import given
from hypothesis import strategies as st

from envbuild.store import tarstream

names = st.text(st.characters(codec="utf-8", exclude_characters="\0/"), min_size=1, max_size=150)


@given(st.dictionaries(names, st.binary(max_size=1100), max_size=4))
def test_a_streamed_tar_reads_back(files):
    chunks = (tarstream.stream(name, len(data), io.BytesIO(data)) for name, data in files.items())
    whole = b"".join(b"".join(member) for member in chunks) + tarstream.END
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        assert {info.name: archive.extractfile(info).read() for info in archive} == files
