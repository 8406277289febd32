import json
import shutil
import subprocess
import sysconfig
from xml.etree import ElementTree

import pytest

from envbuild.base import paths
from envbuild.image.archive import digest_of
from envbuild.publish.result import Index, Transferred
from envbuild.registry.manifests import OCI_IMAGE, OCI_INDEX, describe
from tests.support import cosign as cosigns
from tests.support import tools
from tests.support.registry import OCI_TYPES
from tests.support.repository import commit
from tests.support.workflows import GitHub, GitLab

TWO = """
    environments:
      steady: {host: {ports: 8000}}
      # It holds the whole project, so anything that a job wrote there would make the image stale.
      changing: {env: {RELEASE: "%s"}, files: {.: /project}}
"""
needs_docker = pytest.mark.skipif(
    not shutil.which("docker"),
    reason="the workflow logs in with Docker's command line, which GitHub's runners have",
)
each_provider = pytest.mark.parametrize(
    ("provider", "file", "system"),
    [
        pytest.param("github", ".github/workflows/envbuild.yml", GitHub, marks=needs_docker),
        ("gitlab", ".gitlab-ci.yml", GitLab),
    ],
)


def test_the_workflows_pass_actionlint(cli):
    cli.write(TWO % 1 + "    indexes: {acme: 'https://${ACME_TOKEN}@acme.example'}\n", "my 矩阵.yaml")
    cli("ci", "init", "-m", "my 矩阵.yaml")
    (written,) = cli.folder.glob(".github/workflows/*")
    files = [written, *paths.DOCKERFILES.parent.glob(".github/workflows/*")]
    assert len(files) > 1
    shellcheck = f"-shellcheck={sysconfig.get_path('scripts')}/shellcheck"
    assert tools.run("actionlint", shellcheck, *files) == ""


@pytest.mark.heavy
@each_provider
def test_a_workflows_commands_publish_check_a_change_and_verify(
    user, private_registry, engine, tmp_path_factory, provider, file, system
):
    user.matrix(TWO % 1)
    user("lock")
    user("ci", "init", "--provider", provider)
    first = commit(user.folder)
    ci = system(user.folder / file, user, private_registry, tmp_path_factory.mktemp("runner"))

    assert ci.run("publish") == ["steady", "changing"]
    published = private_registry.tags(f"team/project/{user.name}")
    assert len(published) == 4
    # The repository is private and has no key, so Sigstore's public log must not hear of it.
    assert "not signed" in ci.output
    assert ci.run("check", base=first) == []
    # Each of these jobs builds twice from nothing.
    assert ci.run("verify", most=1) == ["steady"]

    user.matrix(TWO % 2)
    user("lock")
    commit(user.folder)
    assert ci.run("check", base=first) == ["changing"]
    assert private_registry.tags(f"team/project/{user.name}") == published
    (suite,) = ElementTree.parse(ci.results / "junit.xml").getroot()
    assert (suite.get("name"), suite.get("tests"), suite.get("failures")) == ("changing", "2", "0")
    assert "changing" in ci.output and private_registry.login[1] not in ci.output
    if provider == "github":
        assert "| changing | versions | ✅ passed |" in ci.summary.read_text(encoding="utf-8")


@pytest.fixture
def cosign(user, tmp_path_factory):
    """The jobs find it installed. Whatever it sends to another machine goes to its proxy, and fails."""
    with cosigns.with_new_key(tmp_path_factory.mktemp("key")) as made:
        folder = tmp_path_factory.mktemp("programs")
        settings = " ".join(f"{name}={value}" for name, value in made.variables.items())
        (folder / "cosign").write_text(
            f'#!/bin/sh\n{settings} exec {tools.installed("cosign")}/cosign "$@"\n'
        )
        (folder / "cosign").chmod(0o755)
        user.variables["PATH"] = f"{folder}:{user.variables['PATH']}"
        yield made


def signed(ci, cosign, registry, folder):
    """Whether each thing that the last job pushed is signed."""
    (folder / "config.json").write_text(registry.docker_config())
    (pushed,) = json.loads((ci.results / "pushed.json").read_bytes())
    digests = {"image": pushed["digest"], **pushed["attachments"]}
    if "index" in pushed:
        digests["index"] = pushed["index"]["digest"]
    name = pushed["tags"][0].rpartition(":")[0]
    return {
        title: cosign.is_signed(f"{name}@{one}", DOCKER_CONFIG=str(folder)) for title, one in digests.items()
    }


@pytest.mark.heavy
@each_provider
def test_a_workflow_signs_what_it_built_and_what_it_pulled_only_after_a_rebuild(
    user, private_registry, engine, cosign, tmp_path_factory, provider, file, system
):
    user.matrix("environments: {a: {}}")
    user("lock")
    user("ci", "init", "--provider", provider)
    commit(user.folder)
    scratch = tmp_path_factory.mktemp("runner")
    ci = system(user.folder / file, user, private_registry, scratch)
    ci.run("publish")
    assert not any(signed(ci, cosign, private_registry, scratch).values())

    def publish_on_a_new_runner():
        engine.untag(f"{user.name}:a")
        user.variables["ENVBUILD_CACHE"] = str(tmp_path_factory.mktemp("store"))
        ci.output = ""
        ci.run("publish")
        return signed(ci, cosign, private_registry, scratch)

    ci.settings = cosign.secrets
    found = publish_on_a_new_runner()
    assert all(found.values()) and found.keys() >= {
        "image",
        "sbom.cdx.json",
        "checks.json",
        "provenance.json",
    }
    assert "reading its files" in ci.output and "PRIVATE KEY" not in ci.output

    def contents():
        name = f"team/project/{user.name}"
        return {tag: private_registry.manifest(name, tag) for tag in private_registry.all_tags(name)}

    before = contents()
    assert all(publish_on_a_new_runner().values())
    assert "reading its files" not in ci.output and contents() == before


@pytest.mark.heavy
@pytest.mark.guard
def test_an_index_is_signed_only_once_all_its_images_are(user, registry, cosign):
    made = [{"architecture": name, "os": "linux"} for name in ("amd64", "arm64")]
    name = f"{registry.address}/{user.name}"
    entries = []
    for platform in made:
        registry.add_image(user.name, platform["architecture"], platform["architecture"], {}, OCI_TYPES)
        text = json.dumps(registry.manifest(user.name, platform["architecture"])).encode()
        entries.append(describe(OCI_IMAGE, text).as_json() | {"platform": platform})
    index = {"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries}
    registry.add_manifest(user.name, "both", index)
    images = [entry["digest"] for entry in entries]
    listed = Index(digest_of(json.dumps(index).encode()), (), (), images=tuple(images))
    for image in images:
        assert not cosign.is_signed(f"{name}:both")
        pushed = Transferred(
            "both",
            "",
            tags=(f"{name}:both",),
            digest=image,
            attachments={"provenance.json": image},
            index=listed,
        )
        file = user.write(json.dumps([pushed.as_json()]), "pushed.json")
        variables = user.variables | cosign.secrets | {"PUSHED": str(file)}
        variables["PATH"] += f":{sysconfig.get_path('scripts')}"
        subprocess.run(["bash", "-e", paths.PACKAGE / "features/ci/sign.sh"], env=variables, check=True)
    assert cosign.is_signed(f"{name}:both")


@pytest.mark.heavy
@each_provider
def test_a_job_for_each_platform_ends_in_one_index(
    user, private_registry, emulator, cosign, tmp_path_factory, provider, file, system
):
    user.matrix("environments: {both: {platforms: [linux/amd64, linux/arm64]}}")
    user("lock")
    user("ci", "init", "--provider", provider)
    commit(user.folder)
    ci = system(user.folder / file, user, private_registry, tmp_path_factory.mktemp("runner"))
    ci.settings = cosign.secrets

    assert ci.run("publish") == ["both", "both (arm64)"]
    found = signed(ci, cosign, private_registry, tmp_path_factory.mktemp("login"))
    assert found["index"] and all(found.values())
    assert list(private_registry.images(f"team/project/{user.name}", "both")) == ["amd64", "arm64"]
    (suite,) = ElementTree.parse(ci.results / "junit.xml").getroot()
    assert (suite.get("name"), suite.get("failures"), suite.get("errors")) == ("both (arm64)", "0", "0")
