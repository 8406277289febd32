"""A loopback archive, signed with a key made for the test."""

import datetime
import lzma

import pysequoia
import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import HostError, MatrixError
from envbuild.sources.debian import releases
from envbuild.sources.debian.index import DebianIndex
from envbuild.sources.debian.resolver import DebianResolver
from envbuild.sources.model import FileRequest
from tests.support.fetching import connections_for
from tests.support.packages import deb, sha256, stanza
from tests.support.server import STALLS

LIST = "/dists/bookworm/main/binary-amd64/Packages.xz"
NON_FREE = LIST.replace("main", "non-free")
SIGNED = "/dists/bookworm/InRelease"


def publish(server, key, codename="bookworm", more="", root="", suite="bookworm", month="Jul"):
    keyring = deb({"usr/share/keyrings/debian-archive-keyring.gpg": bytes(key.extract_certificate())})
    packages = lzma.compress(
        (stanza("debian-archive-keyring", content=keyring) + stanza("git", Tag=month)).encode()
    )
    non_free = lzma.compress(stanza("nvcc").encode())
    release = (
        f"Codename: {codename}\nDate: Sat, 11 {month} 2026 10:16:37 UTC\n{more}"
        f"SHA256:\n {sha256(packages)} {len(packages)} main/binary-amd64/Packages.xz\n"
        f" {sha256(non_free)} {len(non_free)} non-free/binary-amd64/Packages.xz\n"
    )
    server.files |= {
        f"{root}/pool/debian-archive-keyring_1.deb": keyring,
        root + LIST.replace("bookworm", suite): packages,
        root + NON_FREE.replace("bookworm", suite): non_free,
        root + SIGNED.replace("bookworm", suite): pysequoia.sign(
            key.signer(), release.encode(), mode=pysequoia.SignatureMode.CLEAR
        ),
    }


@pytest.fixture(autouse=True)
def _while_bookworm_is_supported(monkeypatch):
    monkeypatch.setattr(releases, "today", lambda: datetime.date(2027, 1, 1))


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
        ({"more": "Valid-Until: Sat, 01 Jan 2022 00:00:00 -0000\n"}, "expired"),
        ({"more": "Valid-Until: soon\n"}, "no valid Valid-Until"),
    ],
)
def test_a_signed_index_that_is_not_this_one_is_refused(server, key, read, fault, words):
    publish(server, key, **fault)
    with pytest.raises(HostError, match=words):
        read()


@pytest.fixture
def read_public(public, key, tmp_path):
    made = connections_for(tmp_path, {}, defaults=True)
    index = DebianIndex(made.store, made.http, made.mirrors, [key.extract_certificate().fingerprint])
    return lambda **options: index.lists("bookworm", LINUX_AMD64, **options)


@pytest.mark.parametrize("months", [("Mar", "Jul"), ("Jul", "Mar")])
def test_a_public_mirror_that_has_fallen_behind_is_passed_over(public, key, read_public, months):
    for server, month in zip((public.first, public.second), months, strict=True):
        publish(server, key, root="/debian", month=month)
    assert read_public()[0].named("git")[0].snapshot == "20260712T101637Z"
    assert not public.snapshot.requests


def test_a_newer_index_with_no_valid_signature_is_not_taken(public, key, read_public):
    publish(public.first, key, root="/debian")
    publish(public.second, pysequoia.Tsk.generate("Someone else"), root="/debian", month="Dec")
    assert read_public()[0].named("git")[0].snapshot == "20260712T101637Z"


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("path", [SIGNED, LIST])
def test_an_index_leaves_a_mirror_that_trickles(public, key, read_public, path):
    for server in (public.first, public.second):
        publish(server, key, root="/debian")
    public.first.tricks[f"/debian{path}"] = [STALLS["trickles"]]
    assert read_public()[0].named("git")


@pytest.mark.usefixtures("impatient")
def test_the_second_opinion_is_not_waited_for(public, key, read_public):
    publish(public.first, key, root="/debian")
    public.second.always = STALLS["trickles"]
    assert read_public()[0].named("git")


def test_an_expired_security_index_is_read_only_once_the_release_has_ended(
    public, key, read_public, monkeypatch
):
    suite, expired = "bookworm-security", "Valid-Until: Sat, 01 Jan 2022 00:00:00 UTC\n"
    publish(public.old_releases, key, root="/debian")
    publish(public.old_releases, key, suite, expired, "/debian-security", suite)
    with pytest.raises(HostError, match=r"(?s)expired.*`debian-security` mirror"):
        read_public(security=True)
    monkeypatch.setattr(releases, "today", lambda: datetime.date(2029, 1, 1))
    assert [one.repository for one in read_public(security=True)] == ["debian", "debian-security"]


@pytest.fixture
def single(server, key, tmp_path):
    made = connections_for(tmp_path, {"debian": server.url})
    index = DebianIndex(made.store, made.http, made.mirrors, [key.extract_certificate().fingerprint])
    resolver = DebianResolver(index, made.http, made.mirrors)
    publish(server, key)
    return lambda spec: resolver.resolve_file(FileRequest("debian", spec, release="bookworm"), "input")


def test_non_free_is_read_only_for_a_file_that_names_it(server, single):
    assert single("git").name == "git"
    with pytest.raises(MatrixError, match="no package nvcc"):
        single("nvcc")
    assert NON_FREE not in [path for path, _ in server.requests]
    assert (single("non-free/nvcc=1").repository, single("non-free/nvcc").name) == ("debian", "nvcc")
    with pytest.raises(HostError, match="does not list contrib/binary-amd64"):
        single("contrib/nvcc")


def test_a_changed_list_of_non_free_is_refused(server, single):
    server.files[NON_FREE] = lzma.compress(stanza("nvcc", "2").encode())
    with pytest.raises(HostError, match="does not have the SHA-256"):
        single("non-free/nvcc")


def test_each_release_is_verified_with_its_own_keyring(server, tmp_path):
    keys = {release: pysequoia.Tsk.generate(release) for release in ("bullseye", "trixie")}
    made = connections_for(tmp_path, {"debian": server.url})
    trusted = [key.extract_certificate().fingerprint for key in keys.values()]
    index = DebianIndex(made.store, made.http, made.mirrors, trusted)
    for release, key in keys.items():
        publish(server, key, release, suite=release)
        assert index.lists(release, LINUX_AMD64)[0].named("git")


def test_an_ended_release_is_sought_in_the_snapshot_of_its_last_day(public, key, tmp_path):
    """Debian signed bullseye's security index again after it had removed the files."""
    for archive, suite in (("debian", "bullseye"), ("debian-security", "bullseye-security")):
        publish(public.snapshot, key, suite, root=f"/{archive}/20260901T000000Z", suite=suite, month="Sep")
    made = connections_for(tmp_path, {}, defaults=True)
    index = DebianIndex(made.store, made.http, made.mirrors, [key.extract_certificate().fingerprint])
    lists = index.lists("bullseye", LINUX_AMD64, security=True)
    assert [one.named("git")[0].snapshot for one in lists] == ["20260901T000000Z"] * 2
