import hashlib

import pytest

from tests.support.lock_files import CHANNEL, conda_lock

MATRIX = "environments: {a: {conda_file: conda-lock.yml, MORE}}"
ZLIB = f"{CHANNEL}/linux-64/zlib-1.2-0.tar.bz2"


def locked(stack, more=""):
    return stack.versions(MATRIX.replace("MORE", more), "conda")


@pytest.mark.parametrize("kind", ["sha256", "md5"])
def test_the_hash_is_enforced(stack, server, kind):
    stack.conda.add("zlib", "1.2", year=2023)
    right = hashlib.new(kind, server.files["/conda/linux-64/zlib-1.2-0.tar.bz2"]).hexdigest()
    other = (f"{CHANNEL}/linux-64/pytest-1-0.tar.bz2", {}, {"category": "dev"})
    stack.write("conda-lock.yml", conda_lock((ZLIB, {kind: right}), other))
    assert locked(stack, "as_of: {conda: 2020-01-01}") == {"zlib": "1.2"}
    stack.write("conda-lock.yml", conda_lock((ZLIB, {kind: "f" * len(right)})))
    assert "conda-lock.yml:15: zlib-1.2-0.tar.bz2 has the" in stack.refusal()
    assert locked(stack, "conda_pins: versions") == locked(stack, "conda: [zlib]") == {"zlib": "1.2"}


def test_an_md5_is_checked_against_the_file_and_not_only_the_index(stack):
    stack.conda.add("zlib", "1.2", md5="f" * 32)
    stack.write("conda-linux-64.lock", f"@EXPLICIT\n{ZLIB}#{'f' * 32}\n")
    refusal = stack.refusal("environments: {a: {requirements: conda-linux-64.lock}}")
    assert "conda-linux-64.lock:2: zlib-1.2-0.tar.bz2 has the MD5" in refusal


def test_the_pythons_build_is_kept_unless_the_matrix_asks_for_another_version(stack):
    sha256 = stack.conda.add("python", "3.8.1", build="old")
    stack.conda.add("python", "3.8.1", build="new", build_number=1)
    stack.write(
        "conda-lock.yml", conda_lock((f"{CHANNEL}/linux-64/python-3.8.1-old.tar.bz2", {"sha256": sha256}))
    )
    for more in ("", "components: {python: 3.8}"):
        locked(stack, more)
        assert stack.lock().section("conda").installed()["python"].sha256 == sha256
    assert locked(stack, "components: {python: 3.11}")["python"] == "3.11.1"


def test_bounds_that_the_channel_added_later_do_not_break_the_lock(stack):
    hashes = stack.conda.add("a", "1", "zlib <1", "__cuda"), stack.conda.add("zlib", "1.2")
    urls = f"{CHANNEL}/linux-64/a-1-0.tar.bz2", ZLIB
    stack.write(
        "conda-lock.yml", conda_lock(*((url, {"sha256": one}) for url, one in zip(urls, hashes, strict=True)))
    )
    assert locked(stack) == {"a": "1", "zlib": "1.2"}


def test_a_channel_that_is_replaced_has_other_hashes(stack):
    stack.conda.add("zlib", "1.2")
    url = "https://example.org/pkgs/main/linux-64/zlib-1.2-h5.conda"
    stack.write("conda-lock.yml", conda_lock((url, {"sha256": "f" * 64})))
    assert locked(stack) == {"zlib": "1.2"}
