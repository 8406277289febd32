"""Old records of a channel have an MD5 and no SHA-256."""

MATRIX = "environments: {a: {conda: [zlib]}}"


def test_a_file_with_only_an_md5_is_locked_by_its_own_sha256(stack):
    expected = stack.conda.add("zlib", "1", sha256=None)
    assert stack.lock(MATRIX).section("conda").installed()["zlib"].sha256 == expected


def test_a_file_that_does_not_match_its_md5_is_not_locked(stack):
    stack.conda.add("zlib", "1", sha256=None, md5="0" * 32)
    assert "MD5" in stack.refusal(MATRIX)


def test_a_file_with_no_checksum_is_not_locked(stack):
    stack.conda.add("zlib", "1", sha256=None, md5=None)
    assert "no checksum for zlib-1" in stack.refusal(MATRIX)
