import io
import zipfile

import pytest

from envbuild.base.compression import zstd
from envbuild.errors import InputError
from envbuild.store import archives
from tests.support.packages import deb, tar

FILES = {"usr/a": b"first", "usr/b": b"second" * 50_000}


def conda(**parts):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as package:
        for name, files in parts.items():
            package.writestr(f"{name}-a-1-0.tar.zst", zstd.compress(tar(files)))
    return out.getvalue()


ARCHIVES = {
    **{f"{kind}.deb": deb(FILES, compression=kind) for kind in ("gz", "xz", "bz2", "zst")},
    **{f"a.tar.{kind}": tar(FILES, kind) for kind in ("gz", "xz", "bz2")},
    "a-1-0.conda": conda(info={"info/index.json": b"{}"}, pkg=FILES),
}


def read(folder, filename, content):
    (folder / "file").write_bytes(content)
    return {info.name: member.read() for info, member in archives.members(folder / "file", filename)}


@pytest.mark.parametrize("filename", ARCHIVES)
def test_each_format_is_read_and_refused_if_it_is_cut_short(tmp_path, filename):
    content = ARCHIVES[filename]
    assert read(tmp_path, filename, content) == FILES
    with pytest.raises(InputError, match=f"{filename} is not a readable archive"):
        read(tmp_path, filename, content[:-60])


def test_a_conda_package_must_have_its_payload(tmp_path):
    with pytest.raises(InputError, match="0 parts named pkg-"):
        read(tmp_path, "a-1-0.conda", conda(info={}))
