"""Named apt repositories, and solving against what an image has installed."""

import pytest

from envbuild.errors import HostError, InputError
from envbuild.lock.model import BaseImage, Question
from envbuild.net.config import Config
from envbuild.net.http import Http
from envbuild.net.mirrors import Sources
from envbuild.sources.debian import resolver as apt
from envbuild.sources.debian.index import PackageList
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from tests.support.apt import Repository
from tests.support.packages import stanza

UBUNTU = BaseImage("ubuntu:20.04", "", "c", 1, "ubuntu bookworm", "2.31", (), (), ())


class Debian:
    """In place of the archive, whose signature no test can make."""

    def __init__(self, *stanzas):
        self._list = PackageList("".join(stanzas).encode(), "debian", None)

    def lists(self, _release, security):
        return [self._list]


@pytest.fixture
def solve(stack, private, tmp_path):
    def solve(settings, wanted, debian=(), status=None):
        matrix = (
            f"apt_repositories: {{corp: {{url: '{private.with_login}', {settings}}}}}\nenvironments: {{a: }}"
        )
        origins = stack.plan(matrix)["a"].origins
        fetcher = Fetcher(Store(tmp_path), Http(Config()), Sources(Config(), lambda: origins.addresses))
        given = {"release": "bookworm", **origins.apt[0].as_given()}
        assert "s3cr" not in str(given) and "127.0.0.1" not in str(given)
        if status:
            groups = apt.solve_on_image(fetcher, None, Question(given, {"own": wanted}), (), UBUNTU, status)
        else:
            question = Question(given, {"base": ("libc6",), "own": wanted})
            groups = apt.solve_from_scratch(fetcher, Debian(stanza("libc6", "2"), *debian), question, ())
        for file in groups["own"]:
            assert file.source == "debian" or fetcher.path(file).exists()
        return {group: [f"{f.source} {f.name} {f.version}" for f in files] for group, files in groups.items()}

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
