"""What push attaches to a real image, as its consumers see it."""

import json

import pytest

from envbuild import __version__
from envbuild.base.hashing import sha256_of
from tests.support import cosign as cosigns
from tests.support import tools
from tests.support.referrers import Front
from tests.support.repository import commit, git

pytestmark = pytest.mark.heavy

MATRIX = """
    environments:
      a:
        files: {note.txt: /note.txt}
        checks:
          - {name: fine, run: "true"}
          - {name: eight-cards, run: "true", gpus: 8}
"""


@pytest.fixture
def publisher(user):
    user.matrix(MATRIX)
    user.write("one", "note.txt")
    user("build", "--no-pull")
    return user


def push(user, address, *arguments):
    pushed = user.json("push", "a", "--registry", address, *arguments)["a"]
    return pushed | {"at": pushed["tags"][0].rpartition(":")[0] + "@"}


def documents(pushed, folder):
    """The text of each attachment that oras finds."""
    listed = tools.run("oras", "discover", "--plain-http", "--format=json", pushed["at"] + pushed["digest"])
    digests = set(pushed["attachments"].values())
    assert digests <= {one["digest"] for one in json.loads(listed)["manifests"]}
    for digest in digests:
        tools.run("oras", "pull", "--plain-http", pushed["at"] + digest, cwd=folder)
    return {title: (folder / title).read_text(encoding="utf-8") for title in pushed["attachments"]}


@pytest.mark.parametrize(
    "has_api", [pytest.param(False, marks=pytest.mark.guard), True], ids=["fallback tag", "API"]
)
def test_a_consumer_verifies_and_reads_the_evidence(publisher, registry, tmp_path_factory, has_api):
    head, folder = commit(publisher.folder), tmp_path_factory.mktemp("consumer")
    git(publisher.folder, "remote", "add", "origin", "https://ada:s3cret@git.example/app")
    with Front(registry, has_api=has_api) as front, cosigns.with_new_key(folder) as cosign:
        pushed = push(publisher, front.address)
        image = pushed["at"] + pushed["digest"]
        assert not cosign.is_signed(image)
        cosign.sign(image)
        texts = documents(pushed, folder)
        assert not [
            title for title, text in texts.items() if "s3cret" in text or str(publisher.folder) in text
        ]
        assert texts["sbom.cdx.json"] == publisher("sbom").stdout
        statement = json.loads(texts["provenance.json"])
        assert statement["subject"][0]["digest"] == {"sha256": pushed["digest"].removeprefix("sha256:")}
        assert statement["predicate"]["runDetails"]["builder"]["version"] == {"envbuild": __version__}
        lock, source = statement["predicate"]["buildDefinition"]["resolvedDependencies"]
        assert lock["digest"] == {"sha256": sha256_of(publisher.folder / "envbuild.lock")}
        assert (source["digest"], source["annotations"]["dirty"]) == ({"gitCommit": head}, False)

        publisher("test")
        assert push(publisher, front.address)["attachments"] == pushed["attachments"]
        publisher.matrix(MATRIX + "          - {name: added, run: 'true'}\n")
        assert push(publisher, front.address, "--allow-unchecked")["digest"] == pushed["digest"]
        assert cosign.is_signed(pushed["tags"][0])

        pulled = publisher.json("pull", "a", "--registry", front.address)["a"]
        said = {one["name"]: one["status"] for one in pulled["publisher_checks"]}
        assert said.items() >= {"fine": "passed", "eight-cards": "skipped", "added": "never ran"}.items()
        table = publisher("pull", "a", "--registry", front.address).stdout
        assert "not verified" in table and "eight-cards: skipped (" in table


def test_an_image_that_was_pulled_gets_no_provenance_of_the_pusher(publisher, registry, tmp_path_factory):
    first = push(publisher, registry.address)
    publisher.variables["ENVBUILD_CACHE"] = str(tmp_path_factory.mktemp("store"))
    publisher("pull", "a", "--registry", registry.address)
    again = publisher("push", "a", "--registry", registry.address, "--allow-unchecked")
    assert "checks.json" in again.stdout and "Downloading" not in again.stderr
    assert "provenance" not in again.stdout + again.stderr

    elsewhere = push(publisher, f"{registry.address}/elsewhere", "--allow-unchecked")
    assert "provenance.json" not in elsewhere["attachments"]
    assert "no-provenance" in [one["code"] for one in elsewhere["warnings"]]
    sboms = [documents(one, tmp_path_factory.mktemp("read"))["sbom.cdx.json"] for one in (first, elsewhere)]
    assert sboms[0] == sboms[1]


def test_a_registry_that_refuses_every_attachment_still_gets_the_image(publisher, registry):
    with Front(registry) as front:
        front.refusal = lambda _, manifest: (405, "UNSUPPORTED") if "subject" in manifest else None
        pushed = push(publisher, front.address)
        assert pushed["attachments"] == {} and "a" in registry.tags(publisher.name)
        assert "not-attached" in [one["code"] for one in pushed["warnings"]]
        assert "publisher_checks" not in publisher.json("pull", "a", "--registry", front.address)["a"]


def test_the_sbom_follows_an_edit_to_the_projects_version(user, registry, tmp_path_factory):
    user.matrix("environments: {a: {components: {python: 3.9}, pip: [.]}}")
    for version in ("1.0", "2.0"):
        user.write(f"[project]\nname = 'mine'\nversion = '{version}'\n", "pyproject.toml")
        user.write("", "mine.py")
        user("build", "--no-pull", "--no-test")
        pushed = push(user, registry.address, "--allow-unchecked")
        assert documents(pushed, tmp_path_factory.mktemp("read"))["sbom.cdx.json"] == user("sbom").stdout
