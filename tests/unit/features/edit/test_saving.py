import os
import stat

import pytest

from envbuild.errors import InputError
from envbuild.features.edit.saving import save
from tests.support.faults import posix


@posix
def test_a_link_and_its_files_mode_and_owner_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(b"old")
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, 1234, 1234)
    owner = real.stat().st_uid
    link.symlink_to(real)
    assert save({link: b"old"}, {link: b"new"}) == [link]
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert (stat.S_IMODE(real.stat().st_mode), real.stat().st_uid) == (0o640, owner)


@posix
def test_a_files_other_names_get_the_new_text_too(tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    one.write_bytes(b"the old text")
    os.link(one, other)
    save({one: b"the old text"}, {one: b"new"})
    assert other.read_bytes() == b"new" and one.samefile(other)


def test_a_file_that_was_saved_meanwhile_is_not_overwritten(tmp_path):
    matrix, lock = tmp_path / "matrix", tmp_path / "lock"
    matrix.write_bytes(b"from an editor")
    with pytest.raises(InputError, match="was changed while"):
        save({matrix: b"old", lock: None}, {matrix: b"new", lock: b"new"})
    assert matrix.read_bytes() == b"from an editor" and not lock.exists()


def test_one_file_that_cannot_be_written_leaves_all_as_they_were(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_bytes(b"old")
    impossible = old / "child"
    with pytest.raises(OSError):
        save({old: b"old", new: None, impossible: None}, dict.fromkeys([old, new, impossible], b"x"))
    assert list(tmp_path.iterdir()) == [old] and old.read_bytes() == b"old"
