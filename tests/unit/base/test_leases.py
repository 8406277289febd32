import os
import sys
import tempfile
from pathlib import Path

import pytest

from envbuild.base.leases import Lease, end_abandoned, existing


def test_a_lease_is_abandoned_once_its_owner_lets_go_and_stays_until_it_is_ended(tmp_path):
    lease = Lease.take(tmp_path, "a-")
    assert not list(Lease.abandoned(tmp_path, "a-"))
    lease.release()
    for _ in range(2):
        assert [one.folder for one in Lease.abandoned(tmp_path, "a-")] == [lease.folder]
    end_abandoned(tmp_path, "b-")
    assert existing(tmp_path, "?-") == [lease.folder]
    end_abandoned(tmp_path, "a-")
    assert os.listdir(tmp_path) == []


def test_only_one_process_tidies_up_after_a_lease(tmp_path):
    Lease.take(tmp_path, "a-").release()
    assert [list(Lease.abandoned(tmp_path, "a-")) for _ in Lease.abandoned(tmp_path, "a-")] == [[]]


def test_a_folder_that_only_starts_like_a_lease_is_none(tmp_path):
    (tmp_path / "a-sixteen-letters!").mkdir()
    end_abandoned(tmp_path, "a-")
    assert os.listdir(tmp_path) == ["a-sixteen-letters!"]


def test_a_file_is_no_lease(tmp_path):
    """A running 0.2.0 holds a lock file with such a name, and its containers must stay."""
    (tmp_path / f"engine-{'0' * 16}").touch()
    assert not list(Lease.abandoned(tmp_path, "engine-"))


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="it takes root to be two users")
def test_another_user_s_abandoned_lease_in_a_shared_store_is_ended():
    with tempfile.TemporaryDirectory() as name:
        lease = Lease.take(shared := Path(name), "a-")
        lease.release()
        shared.chmod(0o777)
        Path(f"{lease.folder}.lock").touch()
        Path(f"{lease.folder}.lock").chmod(0o666)
        os.seteuid(65534)
        try:
            end_abandoned(shared, "a-")
        finally:
            os.seteuid(0)
        assert os.listdir(shared) == []
