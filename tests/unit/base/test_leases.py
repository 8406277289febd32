import os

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
