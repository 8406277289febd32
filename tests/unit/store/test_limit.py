import os
import time

import pytest

from envbuild.store.blobs import Store
from envbuild.store.layout import TREES
from envbuild.store.limit import in_use


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path)
    for name, age in (("oldest", 300), ("older", 200), ("old", 100)):
        aged(made.folder(TREES) / name, age)
    return made


def aged(path, seconds):
    path.write_bytes(bytes(1000))
    os.utime(path, (time.time() - seconds,) * 2)


def trees(store):
    return {path.name for path in store.folder(TREES).glob("[!.]*")}


def test_the_least_recently_used_go_until_the_rest_fits(store):
    with in_use(store, 2000):
        (store.folder(TREES) / "oldest").touch()
    assert trees(store) == {"oldest", "old"}


def test_downloads_stay_and_what_0_1_derived_goes(store):
    download = store.write(lambda file: file.write(b"download"))
    derived = store.derive("key", lambda file: file.write(b"derived"))
    with in_use(store, 0):
        pass
    assert store.path(download).exists() and not derived.exists() and not trees(store)


def test_what_another_envbuild_is_using_stays(store):
    with in_use(store, 10**9):
        (store.folder(TREES) / "older").touch()
        with in_use(store, 0):
            pass
        assert trees(store) == {"older"}


def test_the_lease_of_a_killed_envbuild_goes(store):
    (store.folder("locks") / f"build-0-{'d' * 16}").mkdir()
    with in_use(store, 0):
        pass
    assert trees(store) == set() and not list(store.root.glob("locks/build-*"))


def test_a_folder_of_the_users_is_not_evicted_whatever_its_name(tmp_path):
    (tmp_path / TREES).mkdir()
    aged(tmp_path / TREES / "oak.csv", 300)
    with in_use(Store(tmp_path), 0):
        pass
    assert (tmp_path / TREES / "oak.csv").exists()
