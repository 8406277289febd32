"""Keys and signatures that GnuPG and Sequoia made.

sha1.gpg has a SHA-1 self-signature, and weak.gpg has 1024 bits. The other files are states of one key, whose
subkey made subkey.sig in 2022.
"""

from pathlib import Path

import pysequoia
import pytest
from pysequoia.packet import PacketPile, Tag

from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import HostError
from envbuild.net.retry import Unavailable
from envbuild.sources.debian.index import repository_list
from envbuild.sources.debian.signatures import read_keys, signed_text, verify_detached
from tests.support.fetching import connections_for

DATA = Path(__file__).parents[3] / "data/apt-signatures"


def read(*names):
    return b"".join((DATA / name).read_bytes() for name in names)


@pytest.fixture
def index(stack, server, tmp_path):
    def index(key, files):
        stack.write("key.gpg", read(key))
        server.files |= {f"/apt/{name}": content for name, content in {"Packages": b"", **files}.items()}
        matrix = f"apt_repositories: {{corp: {{url: '{server.url}/apt', suite: ./, key: key.gpg}}}}"
        repositories = stack.plan(f"{matrix}\nenvironments: {{a: }}")["a"].repositories
        made = connections_for(tmp_path, {}, declared=repositories.addresses)
        repository_list(made.http, made.mirrors, repositories.apt[0], "bookworm", LINUX_AMD64)
        return server.requests[-1][0]

    return index


@pytest.mark.parametrize(
    "files",
    [
        {"InRelease": read("InRelease")},
        {"Release": read("Release"), "Release.gpg": read("sha1.sig")},
        {"Release": read("Release"), "Release.gpg": read("weak.sig", "sha1.sig")},
    ],
    ids=["inline", "detached", "second of two"],
)
def test_a_key_with_a_sha1_self_signature_is_accepted(index, files):
    assert index("sha1.gpg", files) == "/apt/Packages"


@pytest.mark.parametrize(
    ("key", "files", "cause"),
    [
        ("sha1.gpg", {"Release": read("Release"), "Release.gpg": read("sha1-digest.sig")}, "with SHA-1"),
        ("weak.gpg", {"Release": read("Release"), "Release.gpg": read("weak.sig")}, "only 1024 bits"),
        ("weak.gpg", {"InRelease": read("InRelease")}, "the key [0-9A-F]{16}, which is not among those"),
        ("sha1.gpg", {"InRelease": read("InRelease").replace(b" 0 ", b" 1 ")}, "changed after signing"),
        ("sha1.gpg", {"InRelease": read("Release")}, "it is not signed"),
    ],
)
def test_a_signature_that_is_refused_has_its_cause(index, key, files, cause):
    with pytest.raises(HostError, match=cause):
        index(key, files)


def test_a_subkey_may_sign():
    verify_detached(read("Release"), read("subkey.sig"), read_keys(read("subkey.gpg")))
    with pytest.raises(Unavailable, match="changed after signing"):
        verify_detached(read("Release") + b"x", read("subkey.sig"), read_keys(read("subkey.gpg")))


@pytest.mark.parametrize(
    ("key", "signature", "cause"),
    [
        ("expired.gpg", "subkey.sig", "the key .* expired on 2021-01-01"),
        ("expired-subkey.gpg", "subkey.sig", "the key .* expired on 2021-01-01"),
        ("revoked.gpg", "subkey.sig", "is revoked"),
        ("revoked-subkey.gpg", "subkey.sig", "is revoked"),
        ("subkey.gpg", "expired.sig", "its signature expired on 2022-01-02"),
        ("subkey.gpg", "future.sig", "ahead of this machine's clock"),
    ],
)
def test_a_key_and_its_signature_must_be_in_force(key, signature, cause):
    with pytest.raises(Unavailable, match=cause):
        verify_detached(read("Release"), read(signature), read_keys(read(key)))


def clear_signed(secret, text):
    return pysequoia.sign(secret.signer(), text, mode=pysequoia.SignatureMode.CLEAR)


def test_a_subkey_that_is_only_attached_to_a_trusted_key_may_not_sign():
    stranger = pysequoia.Tsk.generate("Stranger")
    packets = list(PacketPile.from_bytes(bytes(stranger.extract_certificate())))
    first_subkey = next(index for index, one in enumerate(packets) if one.tag == Tag.PublicSubkey)
    keys = read_keys(read("subkey.gpg") + b"".join(map(bytes, packets[first_subkey:])))
    with pytest.raises(Unavailable, match="was not valid for signing"):
        signed_text(clear_signed(stranger, b"Suite: a"), keys)


def test_a_self_signature_is_not_that_of_a_document():
    packets = PacketPile.from_bytes(read("subkey.gpg"))
    signature = next(bytes(one) for one in packets if one.tag == Tag.Signature)
    with pytest.raises(Unavailable, match="not that of a document"):
        verify_detached(b"", signature, read_keys(read("subkey.gpg")))


def test_each_of_several_armored_keys_is_read():
    secrets = [pysequoia.Tsk.generate(name) for name in ("One", "Two")]
    keys = read_keys("".join(f"A comment\n{one.extract_certificate()}" for one in secrets).encode())
    for secret in secrets:
        assert signed_text(clear_signed(secret, b"Suite: a"), keys).strip() == b"Suite: a"


@pytest.mark.parametrize("text", [b"Label: voil\xc3\xa0\n-dash\nSuite: a", b"Label: \xe9\nSuite: a"])
def test_only_the_signed_bytes_are_returned(text):
    secret = pysequoia.Tsk.generate("Test")
    keys, signed = read_keys(bytes(secret.extract_certificate())), clear_signed(secret, text)
    assert signed_text(signed, keys).strip() == text
    assert signed_text(signed.replace(b"\n", b"\r\n"), keys).strip() == text
    assert signed_text(signed + b"\n\n", keys).strip() == text
    for padded in (b"Suite: b\n\n" + signed, signed + b"\nSuite: b\n"):
        with pytest.raises(Unavailable, match="other text beside the signed text"):
            signed_text(padded, keys)
