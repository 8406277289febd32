"""What Trivy and Grype make of the SBOM. Both stay offline, and Grype gets made-up advisories."""

import json
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from tests.conftest import Cli
from tests.integration.publishing.test_workflows import each_provider
from tests.support import tools

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def sbom(tmp_path_factory):
    user = Cli(tmp_path_factory.mktemp("sbom"))
    user("sbom", "cpu", "-o", "cpu.json")
    return user.folder / "cpu.json"


def test_trivy_reads_the_release_and_the_source_packages(sbom, tmp_path):
    offline = ("--skip-db-update", "--skip-version-check", "--disable-telemetry", "--offline-scan")
    listing = ("--scanners=license", "--list-all-pkgs", "--format=json", f"--cache-dir={tmp_path}")
    report = json.loads(tools.run("trivy", "sbom", *offline, *listing, sbom))
    assert report["Metadata"]["OS"] == {"Family": "debian", "Name": "12"}
    packages = {one["Name"]: one for one in report["Results"][0]["Packages"]}
    assert (packages["libc6"]["SrcName"], packages["libc6"]["SrcVersion"]) == ("glibc", "2.36")
    # This package has an epoch, and its source has none.
    assert (packages["bsdutils"]["SrcName"], packages["bsdutils"]["SrcVersion"]) == ("util-linux", "2.38.1")
    assert "SrcEpoch" not in packages["bsdutils"]


@pytest.fixture
def grype_settings(tmp_path_factory):
    """The variables with which Grype uses a database of made-up advisories."""
    tmp_path = tmp_path_factory.mktemp("grype")
    settings = {"DB_AUTO_UPDATE": "false", "DB_VALIDATE_AGE": "false", "CHECK_FOR_APP_UPDATE": "false"}
    settings["DB_CACHE_DIR"] = str(tmp_path / "cache")
    settings = {f"GRYPE_{name}": value for name, value in settings.items()}
    grype = partial(tools.run, "grype", **settings)
    path = tmp_path / "made-up.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table db_metadata (build_timestamp datetime, model, revision, addition)")
        database.execute("insert into db_metadata values ('2026-01-01 00:00:00+00:00', 6, 0, 0)")
    # Grype adds its other tables to a database that it imports.
    grype("db", "import", path)
    (imported,) = tmp_path.glob("cache/*/vulnerability.db")
    with closing(sqlite3.connect(imported)) as database, database:
        for number, advisory in enumerate([("12", "glibc"), ("12", "util-linux"), ("11", "zlib")], 1):
            add_advisory(database, number, *advisory)
    grype("db", "import", imported.replace(path))
    return settings


def test_grype_finds_the_advisories_of_the_releases_source_packages(sbom, grype_settings):
    matches = json.loads(tools.run("grype", f"sbom:{sbom}", "--output=json", **grype_settings))["matches"]
    found = {(one["vulnerability"]["id"], one["artifact"]["name"]) for one in matches}
    assert {("TEST-1", "libc6"), ("TEST-2", "bsdutils")} <= found
    assert "TEST-3" not in dict(found)


@each_provider
def test_a_workflow_publishes_nothing_with_a_vulnerability_of_the_chosen_severity(
    user, private_registry, grype_settings, tmp_path_factory, provider, file, system
):
    user.matrix("environments: {a: {}}")
    user("lock")
    user("ci", "init", "--provider", provider)
    user.variables |= grype_settings | {"PATH": f"{user.variables['PATH']}:{tools.installed('grype')}"}
    ci = system(user.folder / file, user, private_registry, tmp_path_factory.mktemp("runner"))
    ci.settings = {"ENVBUILD_SCAN": "high"}
    with pytest.raises(AssertionError, match="severity threshold"):
        ci.run("publish")
    assert private_registry.tags(f"team/project/{user.name}") == []
    ci.settings = {"ENVBUILD_SCAN": "critical"}
    ci.run("publish")
    assert "TEST-1" in ci.output and "a" in private_registry.tags(f"team/project/{user.name}")


def add_advisory(database, number, release, source):
    """Say that the source package is affected in that release of Debian, before version 99."""

    def insert(table, **values):
        marks = ", ".join("?" * len(values))
        database.execute(
            f"insert or ignore into {table} ({', '.join(values)}) values ({marks})", [*values.values()]
        )

    name = f"TEST-{number}"
    ranges = [{"version": {"type": "deb", "constraint": "< 99"}, "fix": {"version": "99", "state": "fixed"}}]
    insert("providers", id="debian")
    system = {
        "name": "debian",
        "release_id": "debian",
        "minor_version": "",
        "label_version": "",
        "channel": "",
    }
    insert("operating_systems", id=release, major_version=release, **system)
    insert("packages", id=number, ecosystem="deb", name=source)
    insert(
        "blobs",
        id=number,
        value=json.dumps({"id": name, "severities": [{"scheme": "CHMLN", "value": "high"}]}),
    )
    insert("blobs", id=100 + number, value=json.dumps({"ranges": ranges}))
    insert(
        "vulnerability_handles", id=number, name=name, status="active", provider_id="debian", blob_id=number
    )
    links = {"vulnerability_id": number, "operating_system_id": release, "package_id": number}
    insert("affected_package_handles", id=number, blob_id=100 + number, **links)
