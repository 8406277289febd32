import pytest

from tests.support.packages import sha256, tar

BODY = bytes(range(256)) * 8000


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (tar({"../escaped": b"x"}), "leads outside"),
        (tar({"/escaped": b"x"}), "leads outside"),
        (tar({"up/escaped": b"x"}, links=[("up", "..")]), "leads outside"),
        (tar({}, links=[("root", "/")]), "is a link"),
        (tar({f"store/{sha256(b'a')}": b"b"}), "does not have that SHA-256"),
        (tar({f"store/{sha256(BODY)}": BODY})[:5000], "not a whole bundle"),
        (tar({"bundle.json": b'{"version": 4}'}), "Upgrade envbuild"),
        (tar({"bundle.json": b'{"version": 1}'}), "not a whole bundle"),
        (b"just text", "not a readable archive"),
    ],
    ids=["dots", "absolute", "link up", "absolute link", "damaged", "cut short", "newer", "empty", "no tar"],
)
def test_a_bad_bundle_is_refused(cli, content, words):
    (cli.folder / "bad").write_bytes(content)
    assert words in cli("build", "--bundle", "bad", "--offline", status=2).stderr
    assert not list(cli.folder.parent.rglob("escaped"))
