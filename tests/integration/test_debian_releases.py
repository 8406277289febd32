"""Bases other than the shipped one: Debian's security updates, bullseye and trixie."""

import json

import pytest
from debian.debian_support import Version

from envbuild.lock.file import read_lock
from tests.integration.conftest import shell

pytestmark = pytest.mark.heavy


def debs_of(project, name):
    return read_lock(project.folder / "envbuild.lock")[name].section("debian").installed()


def test_security_updates_reach_the_image(project):
    project.matrix("""
        defaults: {apt: [curl, git, libexpat1, libxml2]}
        environments: {plain: , patched: {base: {debian: bookworm, security: true}}}
    """)
    project("lock")
    checks = project.json("build", "patched")["patched"]["checks"]
    assert {name: check["status"] for name, check in checks.items()} == {
        "versions": "passed",
        "libraries": "passed",
    }
    plain, patched = debs_of(project, "plain"), debs_of(project, "patched")
    assert {file.repository for file in plain.values()} == {"debian"}
    updates = [file for file in patched.values() if file.repository == "debian-security"]
    assert updates, "none of these packages has a security update that the main archive lacks"
    installed = shell(
        f"{project.name}:patched", "dpkg-query --show --showformat='${Package}=${Version}\\n'"
    ).split()
    for file in updates:
        assert f"{file.name}={file.version}" in installed
        assert file.name not in plain or Version(file.version) > Version(plain[file.name].version)


def test_trixie_with_packages_of_every_source(project):
    project.matrix("""
        environments:
          a:
            base: trixie
            components: {python: 3.7.5}
            apt: [jq]
            pip: [six]
            checks:
              - name: works
                run: |
                  grep -x VERSION_CODENAME=trixie /etc/os-release
                  python -c 'import six, ssl; print("[1]")' | jq -e '.[0] == 1'
    """)
    checks = project.json("build")["a"]["checks"]
    assert {name: check["status"] for name, check in checks.items()} == dict.fromkeys(
        ("versions", "libraries", "imports", "works"), "passed"
    )


def test_bullseye_which_has_ended(project):
    project.matrix("""
        environments:
          a:
            base: bullseye
            components: {python: 3.9}
            apt: [jq]
            pip: [six]
            checks:
              - name: works
                run: |
                  grep -x VERSION_CODENAME=bullseye /etc/os-release
                  grep -x 'deb https://archive.debian.org/debian bullseye main' /etc/apt/sources.list
                  test -z "$(dpkg --audit)" && test /bin/sh -ef /usr/bin/dash
                  python -c 'import six, ssl; print("[1]")' | jq -e '.[0] == 1'
          patched: {base: {debian: bullseye, security: true}}
    """)
    assert "no security updates since 2026-08-31" in " ".join(project("lock").stderr.split())
    updates = [file for file in debs_of(project, "patched").values() if file.repository == "debian-security"]
    assert {file.snapshot for file in updates} == {"20260901T000000Z"}
    checks = project.json("build", "a")["a"]["checks"]
    assert {name: check["status"] for name, check in checks.items()} == dict.fromkeys(
        ("versions", "libraries", "imports", "works"), "passed"
    )
    parts = {part["name"]: part for part in json.loads(project("sbom", "a").stdout)["components"]}
    assert parts["debian"]["version"] == "11" and "distro=debian-11" in parts["jq"]["purl"]
