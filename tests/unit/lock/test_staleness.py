"""What puts a lock out of date besides its specs, for `--locked` and `lock --check` alike."""

import json

import pytest

from envbuild.base import paths
from tests.conftest import Cli
from tests.support.indexes import wheel

ACME = "title: Acme\nsummary: For a test.\nrequires: {python: 3.8}\n"


@pytest.fixture
def user(stack):
    return Cli(stack.folder)


def assert_stale(user, words):
    assert words in user("lock", "--check", status=1).stderr
    assert words in user("render", "--locked", status=2).stderr


def assert_fresh(user):
    user("lock", "--check")
    user("render", "--locked")


def listed_hash(stack, kind):
    """Publish a package, and return its hash of that kind."""
    stack.conda.add("tool", "1")
    (record,) = (one for one in stack.conda._records["linux-64"].values() if one["name"] == "tool")
    return record[kind]


@pytest.mark.parametrize(("kind", "place"), [("sha256", "file"), ("md5", "file"), ("md5", "matrix")])
def test_a_changed_hash_is_noticed_and_refused(stack, user, kind, place):
    def write(digest):
        line = f"{stack.conda.url}/linux-64/tool-1-0.tar.bz2#{digest}"
        stack.write("spec.txt", f"@EXPLICIT\n{line}\n")
        entry = "conda_file: spec.txt" if place == "file" else f"conda: ['{line}']"
        stack.write("envbuild.yaml", f"environments: {{a: {{{entry}}}}}")

    write(digest := listed_hash(stack, kind))
    stack.lock()
    write(digest[::-1])
    assert_stale(user, "hashes")
    assert "not the one that is listed here" in stack.refusal()
    write(digest[1:])
    assert "not a SHA-256 or an MD5" in stack.refusal()
    write(digest.upper())
    user("lock", "--check")


def test_an_old_lock_without_the_hashes_is_compared_with_them(stack, user):
    line = f"@EXPLICIT\n{stack.conda.url}/linux-64/tool-1-0.tar.bz2#%s\n"
    stack.write("spec.txt", line % (digest := listed_hash(stack, "sha256")))
    stack.lock("environments: {a: {conda_file: spec.txt}}")
    document = json.loads(stack.lock_text())
    document["environments"]["a"]["made_by"] = "0.2.0"
    document["environments"]["a"]["conda"]["given"].pop("hashes")
    stack.write("envbuild.lock", json.dumps(document))
    assert_fresh(user)
    stack.write("spec.txt", line % digest[::-1])
    assert_stale(user, "hashes")


@pytest.mark.parametrize(("key", "section"), [("pip", "pypi"), ("conda", "conda")])
def test_a_new_limit_outdates_only_a_lock_that_breaks_it(stack, user, key, section):
    for version in ("1", "2"):
        stack.pypi.add(wheel("lib", version), "2021-01-01")
        stack.conda.add("lib", version)
    stack.write("components/acme.yaml", f"{ACME}{key}: [lib]\n")
    assert stack.versions("environments: {a: {components: {acme: 1}}}", section)["lib"] == "2"
    before = stack.lock_text()
    stack.write("components/acme.yaml", f"{ACME}{key}: [lib]\n{key}_limits: {{lib<3: '*', unused<1: '*'}}")
    user("lock", "--check")
    assert stack.lock() and stack.lock_text() == before
    stack.write("components/acme.yaml", f"{ACME}{key}: [lib]\n{key}_limits: {{lib<2: '*'}}")
    assert_stale(user, "acme.yaml:5 asks for lib<2")
    assert stack.versions(section=section)["lib"] == "1"
    user("lock", "--check")


def test_a_limit_that_cannot_be_met_outdates_a_lock_only_once(stack, user):
    stack.conda.add("lib", "2")
    stack.write("components/acme.yaml", ACME)
    stack.lock("environments: {a: {components: {acme: 1}, conda: [lib]}}")
    stack.write("components/acme.yaml", ACME + "conda_limits: {lib<2: '*'}")
    user("lock", "--check", status=1)
    assert "rule out" in user("lock").stderr
    assert_fresh(user)


@pytest.mark.parametrize("made_by", [None, "9.0.0"])
def test_a_changed_script_outdates_the_lock_whichever_version_made_it(stack, user, made_by):
    stack.write("components/acme.yaml", "{title: Acme, summary: For a test., script: acme.sh}")
    stack.write("components/acme.sh", "touch /one")
    stack.lock("environments: {a: {components: {acme: 1}}}")
    if made_by:
        document = json.loads(stack.lock_text())
        document["environments"]["a"] |= {"made_by": made_by, "recipe": "another"}
        stack.write("envbuild.lock", json.dumps(document))
        assert_fresh(user)
    stack.write("components/acme.sh", "touch /two")
    assert_stale(user, "one of its components has changed")
    user("lock")
    user("lock", "--check")


def test_a_shipped_limit_outdates_no_lock_of_another_version(cli):
    document = json.loads((paths.MATRICES / "mindspore.lock").read_bytes())
    entry = document["environments"]["cpu"]
    entry |= {"made_by": "9.0.0", "limits": []}
    for file in document["files"].values():
        if file["name"] == "protobuf":
            file["version"] = "4.0"
    cli.write(json.dumps(document), "envbuild.lock")
    cli.write("name: mindspore\nextends: mindspore\n")
    cli("lock", "--check", "cpu")
