"""Named apt repositories, and solving against what an image has installed."""

import bz2
from dataclasses import replace

import pytest

from envbuild.base.compression import zstd
from envbuild.errors import HostError, InputError
from envbuild.sources.debian.package_list import PackageList
from envbuild.sources.debian.request import BaseSystem, DebianRequest
from envbuild.sources.debian.resolver import DebianResolver
from envbuild.sources.model import BASE_GROUP, Group
from envbuild.sources.protocol import BaseShell
from tests.support.apt import Repository
from tests.support.fetching import connections_for
from tests.support.packages import stanza


class Debian:
    """In place of the archive, whose signature no test can make."""

    def __init__(self, *stanzas):
        self._list = PackageList("".join(stanzas).encode(), "debian", None)

    def lists(self, _release, _platform, security):
        return [self._list]


@pytest.fixture
def solve(stack, private, tmp_path):
    def solve(settings, wanted, debian=(), status=None, name="corp"):
        matrix = f"apt_repositories: {{{name}: {{url: '{private.with_login}', {settings}}}}}"
        matrix += "\nenvironments: {a: }"
        repositories = stack.plan(matrix)["a"].repositories
        made = connections_for(tmp_path, {}, declared=repositories.addresses)
        resolver = DebianResolver(Debian(stanza("libc6", "2"), *debian), made.http, made.mirrors)
        own = Group.installed("own")
        request = DebianRequest(specs={own: wanted}, release="bookworm", repositories=repositories.apt)
        assert name in str(request.encode())
        assert "s3cr" not in str(request.encode()) and "127.0.0.1" not in str(request.encode())
        if status:
            request = replace(request, image=BaseSystem("ubuntu bookworm", "c"))
            groups = resolver.resolve(request, (), BaseShell("ubuntu:20.04", lambda _script: status))
        else:
            groups = resolver.resolve(replace(request, specs={BASE_GROUP: ("libc6",), own: wanted}), (), None)
        for file in groups[own]:
            assert file.repository == "debian" or made.fetcher.path(file).exists()
        return {
            group.owner: [f"{f.repository} {f.name} {f.version}" for f in files]
            for group, files in groups.items()
        }

    return solve


@pytest.fixture
def corp(stack, private):
    made = Repository(private)
    stack.write("corp.asc", made.key)
    return made


def test_a_tie_beats_a_newer_namesake_and_the_base_stays_debians(solve, corp):
    corp.add("acme", "1", depends="libc6, zlib")
    corp.add("libc6", "3")
    corp.publish()
    debian = [stanza("acme", "9"), stanza("zlib")]
    assert solve("key: corp.asc", ("acme",), debian)["own"] == ["debian acme 9"]
    tied = solve("key: corp.asc, packages: 'acme*'", ("acme",), debian)
    assert tied == {"base": ["debian libc6 2"], "own": ["corp acme 1", "debian zlib 1"]}


def test_a_flat_repository_with_a_detached_signature(solve, corp):
    corp.add("acme", "1")
    corp.add("acme", "2", architecture="arm64")
    corp.publish("", "Packages.gz", detached=True)
    assert solve("key: corp.asc, suite: ./", ("acme",))["own"] == ["corp acme 1"]


@pytest.mark.parametrize("detached", [False, True])
def test_only_the_named_key_is_trusted(solve, corp, private, detached):
    stranger = Repository(private)
    stranger.add("acme", "1")
    stranger.publish(detached=detached)
    with pytest.raises(HostError, match="no valid signature") as refused:
        solve("key: corp.asc", ("acme",))
    assert "s3cr" not in str(refused.value)
    assert solve("trusted: true", ("acme",))["own"] == ["corp acme 1"]
    with pytest.raises(InputError, match="needs the key"):
        solve("suite: stable", ("acme",))


def test_an_images_packages_are_kept_or_upgraded_but_never_downgraded(solve, corp):
    for name, version, depends in (("libc6", "3", ""), ("libc6", "1", ""), ("any", "1", "libc6")):
        corp.add(name, version, depends)
    corp.add("newer", "1", "libc6 (>= 3)")
    corp.add("older", "1", "libc6 (<< 2)")
    corp.publish()
    status = b"Package: libc6\nStatus: install ok installed\nArchitecture: amd64\nVersion: 2\n"
    assert solve("key: corp.asc", ("any",), status=status) == {"base": [], "own": ["corp any 1"]}
    assert solve("key: corp.asc", ("newer",), status=status)["base"] == ["corp libc6 3"]
    with pytest.raises(InputError, match="older 1 needs libc6"):
        solve("key: corp.asc", ("older",), status=status)


def test_a_package_list_that_the_signature_does_not_cover_is_refused(solve, corp, private):
    corp.add("acme", "1")
    corp.publish()
    signed = private.files["/dists/bookworm/InRelease"]
    corp.add("acme", "2")
    corp.publish()
    assert solve("key: corp.asc", ("acme",))["own"] == ["corp acme 2"]
    private.files["/dists/bookworm/InRelease"] = signed
    with pytest.raises(HostError, match="does not have the SHA-256 that the signed index gives"):
        solve("key: corp.asc", ("acme",))


@pytest.mark.parametrize(("ending", "pack"), [("bz2", bz2.compress), ("zst", zstd.compress)])
def test_other_compressions_and_an_obsolete_sign_are_read(solve, corp, ending, pack):
    corp.add("acme", "1", depends="libc6 (> 2)")
    corp.publish(listed=f"main/binary-amd64/Packages.{ending}", pack=pack)
    assert solve("key: corp.asc", ("acme",))["own"] == ["corp acme 1"]


def test_a_repository_is_not_debians_own_for_its_name(solve, corp):
    corp.publish()
    with pytest.raises(InputError, match="nor has debian-extras"):
        solve("key: corp.asc", ("acme",), name="debian-extras")


def test_packages_of_a_repository_that_was_removed_are_not_kept(tmp_path):
    (old,) = PackageList(stanza("acme", "9").encode(), "debian-extras", None).all_packages()
    made = connections_for(tmp_path, {})
    request = DebianRequest(specs={BASE_GROUP: ("acme",)}, release="bookworm")
    groups = DebianResolver(Debian(stanza("acme", "1")), made.http, made.mirrors).resolve(
        request, [old], None
    )
    assert [(file.repository, file.version) for file in groups[BASE_GROUP]] == [("debian", "1")]
