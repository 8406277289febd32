"""Keys and signatures that GnuPG made. sha1.gpg has a SHA-1 self-signature, and weak.gpg has 1024 bits."""

from pathlib import Path

import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.errors import HostError
from envbuild.sources.debian.repository import repository_list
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
