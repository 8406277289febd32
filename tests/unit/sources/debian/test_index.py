"""A loopback archive, signed with a key made for the test."""

import lzma

import pysequoia
import pytest

from envbuild.errors import HostError
from envbuild.platforms import LINUX_AMD64
from envbuild.sources.debian.index import DebianIndex
from tests.support.fetching import connections_for
from tests.support.packages import deb, sha256, stanza

LIST = "/dists/bookworm/main/binary-amd64/Packages.xz"
SIGNED = "/dists/bookworm/InRelease"


def publish(server, key, codename="bookworm", more=""):
    keyring = deb({"usr/share/keyrings/debian-archive-keyring.gpg": bytes(key.extract_certificate())})
    packages = lzma.compress((stanza("debian-archive-keyring", content=keyring) + stanza("git")).encode())
    release = (
        f"Codename: {codename}\nDate: Sat, 11 Jul 2026 10:16:37 UTC\n{more}"
        f"SHA256:\n {sha256(packages)} {len(packages)} main/binary-amd64/Packages.xz\n"
    )
    server.files |= {
        "/pool/debian-archive-keyring_1.deb": keyring,
        LIST: packages,
        SIGNED: pysequoia.sign(key.signer(), release.encode(), mode=pysequoia.SignatureMode.CLEAR),
    }


@pytest.fixture
def key():
    return pysequoia.Tsk.generate("Test archive")


@pytest.fixture
def read(server, key, tmp_path):
    made = connections_for(tmp_path, {"debian": server.url})
    return lambda: DebianIndex(
        made.store, made.http, made.mirrors, [key.extract_certificate().fingerprint]
    ).lists("bookworm", LINUX_AMD64)[0]


def test_a_signed_index_is_read(server, key, read):
    publish(server, key)
    (git,) = read().named("git")
    assert (git.repository, git.path, git.snapshot) == ("debian", "pool/git_1.deb", "20260712T101637Z")


def test_a_mirror_cannot_bring_its_own_key(server, read):
    publish(server, pysequoia.Tsk.generate("Someone else"))
    with pytest.raises(HostError, match="no valid signature"):
        read()


def test_a_changed_list_is_refused_with_or_without_its_hash(server, key, read):
    publish(server, key)
    honest = server.files[LIST]
    server.files[LIST] = forged = lzma.compress(lzma.decompress(honest) + stanza("extra").encode())
    with pytest.raises(HostError, match="does not have the SHA-256"):
        read()
    server.files[SIGNED] = server.files[SIGNED].replace(sha256(honest).encode(), sha256(forged).encode())
    with pytest.raises(HostError, match="no valid signature"):
        read()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"codename": "buster"}, "not that of"),
        ({"more": "Valid-Until: Sat, 01 Jan 2022 00:00:00 UTC\n"}, "expired"),
    ],
)
def test_a_signed_index_that_is_not_this_one_is_refused(server, key, read, fault, words):
    publish(server, key, **fault)
    with pytest.raises(HostError, match=words):
        read()
