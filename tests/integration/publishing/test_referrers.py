"""Referrers in a real registry, with and without the API. The image is made up, so nothing is built."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from envbuild.base.diagnostics import collecting
from envbuild.errors import HostError
from envbuild.publish.attachments import CHECKS, SBOM, Prepared, attach_all, attached, publisher_checks
from envbuild.registry.client import Registries
from envbuild.registry.referrers import Kind, Referrers
from envbuild.sources.connections import open_user_connections
from tests.support import tools
from tests.support.referrers import INDEX, Front
from tests.support.registry import OCI_TYPES

with_and_without_api = pytest.mark.parametrize("has_api", [False, True], ids=["fallback tag", "API"])


class Place:
    """A repository with one image, behind a front."""

    def __init__(self, registry, front, client):
        self.registry, self.front, self.name = registry, front, secrets.token_hex(4)
        registry.add_image(self.name, "image", "amd64", {}, OCI_TYPES)
        self.repository = client.repository(f"{front.address}/{self.name}", push=True)
        self.subject = self.repository.manifest("image").descriptor
        self.reference = f"{self.repository.name}@{self.subject.digest}"
        self.fallback = self.subject.digest.replace(":", "-")

    def attach(self, documents):
        with collecting() as heard:
            done = attach_all(self.repository, self.subject, Prepared("image", documents, {}, None))
        self.warnings = [one.message for one in heard if one.code == "not-attached"]
        return done

    def read(self, kind):
        return attached(self.repository, self.subject, kind)

    def listed(self):
        return [one.digest for one in Referrers(self.repository, self.subject).listed]


@pytest.fixture
def place(registry, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with (
        open_user_connections() as connections,
        Front(registry) as front,
        closing(Registries(connections.http, connections.store, None)) as client,
    ):
        front.page_size = 2
        yield Place(registry, front, client)


@with_and_without_api
def test_oras_lists_and_reads_them_and_its_own_survive(place, tmp_path, has_api):
    def oras(*arguments):
        return tools.run("oras", *arguments, "--plain-http", cwd=tmp_path)

    place.front.has_api = has_api
    (tmp_path / "theirs.json").write_text("{}")
    oras("attach", "--artifact-type", SBOM.artifact_type, place.reference, "theirs.json")
    (theirs,) = place.listed()
    ours = place.attach({SBOM: b"sbom", CHECKS: b"checks"})
    listed = json.loads(oras("discover", "--format=json", place.reference))["manifests"]
    assert {one["digest"] for one in listed} == {theirs, *ours.values()} == set(place.listed())
    oras("pull", f"{place.repository.name}@{ours[SBOM.title]}")
    assert (tmp_path / SBOM.title).read_bytes() == place.read(SBOM) == b"sbom"
    assert (place.fallback in place.registry.all_tags(place.name)) != has_api


@with_and_without_api
def test_the_same_adds_nothing_and_the_newest_is_read(place, has_api):
    place.front.has_api = has_api
    first, written = place.attach({CHECKS: b"a"}), []
    place.front.after_write = written.append
    assert place.attach({CHECKS: b"a"}) == first and not written
    for content in (b"b", b"c", b"a"):
        place.attach({CHECKS: content})
        assert place.read(CHECKS) == content
    assert len(place.listed()) == 4 and place.read(SBOM) is None


def test_clients_that_write_at_once_keep_each_others_entries(place):
    place.front.is_conditional = True
    documents = [{Kind(f"{number}.txt", "text/plain"): b"text"} for number in range(4)]
    clients = [Referrers(place.repository, place.subject) for _ in documents]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(Referrers.attach, clients, documents))
    assert set(place.listed()) == {one.digest for result in results for one in result.values()}


def test_an_entry_that_another_client_overwrote_is_put_back(place):
    theirs = place.subject.as_json() | {"artifactType": "text/plain", "unknown": {"field": 1}}

    def overwrite(reference):
        if reference == place.fallback:
            place.front.after_write = lambda _: None
            index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": [theirs]}
            place.registry.add_manifest(place.name, reference, index)

    place.front.after_write = overwrite
    place.attach({SBOM: b"sbom"})
    assert place.read(SBOM) == b"sbom"
    assert theirs in place.registry.manifest(place.name, place.fallback)["manifests"]


def test_a_type_that_is_refused_is_warned_of_and_the_others_are_attached(place):
    place.front.refusal = lambda _, manifest: (
        (400, "MANIFEST_INVALID") if manifest.get("artifactType") == SBOM.artifact_type else None
    )
    assert list(place.attach({SBOM: b"sbom", CHECKS: b"checks"})) == [CHECKS.title]
    (warning,) = place.warnings
    assert "without sbom.cdx.json: " in warning and "HTTP 400: not here" in warning


def test_a_fallback_tag_that_cannot_move_takes_the_first_push_whole(place):
    place.front.refusal = lambda reference, _: (
        (400, "TAG_INVALID") if reference in place.registry.all_tags(place.name) else None
    )
    assert len(place.attach({SBOM: b"sbom", CHECKS: b"old"})) == 2 and not place.warnings
    assert list(place.attach({SBOM: b"sbom", CHECKS: b"new"})) == [SBOM.title]
    assert "checks.json (the registry still lists an earlier one)" in place.warnings[0]


def test_an_image_under_the_fallback_tag_is_left_alone(place):
    identity = place.registry.add_image(place.name, place.fallback, "amd64", {})
    assert place.attach({SBOM: b"sbom"}) == {}
    assert "is not a list of referrers" in place.warnings[0]
    assert place.registry.manifest(place.name, place.fallback)["config"]["digest"] == identity


def test_an_outage_is_an_error_and_no_refusal(place):
    place.front.refusal = lambda *_: (503, "UNAVAILABLE")
    with pytest.raises(HostError, match="HTTP 503"):
        place.attach({SBOM: b"sbom"})


def test_results_that_cannot_be_read_or_are_another_images_are_not_shown(place):
    place.attach({CHECKS: b'{"predicate": {"envbuild_checks": [{"name": "a", "status": "fine"}]}}'})
    with collecting() as heard:
        assert publisher_checks(place.repository, place.subject) is None
    assert [one.code for one in heard] == ["checks-unreadable"]

    place.registry.add_image(place.name, "other", "amd64", {}, OCI_TYPES)
    other = place.repository.manifest("other").descriptor
    index = place.registry.manifest(place.name, place.fallback)
    place.registry.add_manifest(place.name, other.digest.replace(":", "-"), index)
    assert attached(place.repository, other, CHECKS) is None
