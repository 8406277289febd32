import pytest

from envbuild.errors import HostError
from envbuild.image.sif.squashfs import MKSQUASHFS, install_mksquashfs, write_squashfs
from envbuild.store.blobs import Store
from envbuild.store.programs import Program
from envbuild.store.tree import in_memory


def test_a_program_that_stops_reading_is_reported_with_its_own_words(tmp_path):
    program = tmp_path / "mksquashfs"
    program.write_text("#!/bin/sh\necho No space left on device >&2\nexit 1\n")
    program.chmod(0o755)
    with pytest.raises(HostError, match=r"exit status 1\)\n  \| No space left"):
        write_squashfs(program, {"large": in_memory(bytes(1 << 21))}, tmp_path / "a.sif", 0, "a")


@pytest.mark.skipif(bool(MKSQUASHFS.why_unsupported()), reason=str(MKSQUASHFS.why_unsupported()))
def test_a_cache_from_which_nothing_may_run_is_an_error_with_a_way_out(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mksquashfs").touch(0o644)
    monkeypatch.setattr(Program, "install", lambda *_: tmp_path)
    with pytest.raises(HostError, match=r"does not run here: .*Permission denied\nPut ENVBUILD_CACHE"):
        install_mksquashfs(Store(tmp_path / "cache"), None, None)
