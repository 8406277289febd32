import hashlib
import json
import os
import re
import tarfile

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL
from packaging.utils import canonicalize_name

from tests.conftest import Cli
from tests.integration.conftest import project_in, shell
from tests.support import tools

PAIR = """
    environments:
      one.0: {env: {WHO: one}}
      default:
        env: {WHO: two}
        checks:
          - name: learns
            run: |
              echo '<b>bold</b>'; echo 'envbuild-metrics: {"loss": [2, 1, 0.5]}'
"""


@pytest.fixture(scope="module")
def pair(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("pair"), engine) as made:
        made.matrix(PAIR)
        made.built = made.json("build", "--all", "--no-pull", "--report", "build.html")
        yield made


def test_the_report_shows_logs_curves_and_the_shared_layer(pair):
    page = (pair.folder / "build.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;bold&lt;/b&gt;" in page and page.count("<polyline") == 1
    assert re.search(r'shared0"></span>base</td><td class="number">\d\d+ MB</td>.*one.0, default', page)
    assert page.count('own"></span>image<') == 2

    pair("test", "default", "--check", "learns", "--report", "test.html")
    page = (pair.folder / "test.html").read_text(encoding="utf-8")
    assert "1 passed" in page and "<polyline" in page


def test_a_docker_archive_loads_as_the_same_image(pair, engine, tmp_path):
    image = pair.built["one.0"]
    path = pair.folder / pair("export", "one.0", "--format", "docker").stdout.strip()
    engine.api.remove_image(image["image"])
    pair("export", "one.0", "--format", "docker", "-o", "from-store.tar")
    assert (pair.folder / "from-store.tar").read_bytes() == path.read_bytes()
    if engine.kind != "embedded":
        elsewhere = Cli(pair.folder, ENVBUILD_CACHE=tmp_path)
        assert "envbuild build one.0" in elsewhere("export", "one.0", "--format", "oci", status=2).stderr
    with path.open("rb") as file:
        assert engine.load(iter(lambda: file.read(1 << 20), b"")) is None
    assert pair.json("test", "one.0", "--check", "versions")["one.0"]["id"] == image["id"]


def test_an_oci_archive_holds_the_same_image(pair):
    pair("export", "one.0", "--format", "oci", "-o", "new folder/image.tar")
    assert os.listdir(pair.folder / "new folder") == ["image.tar"]
    with tarfile.open(pair.folder / "new folder/image.tar") as tar:

        def blob(descriptor):
            data = tar.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert (f"sha256:{hashlib.sha256(data).hexdigest()}", len(data)) == (
                descriptor["digest"],
                descriptor["size"],
            )
            return data

        manifest = json.loads(blob(json.load(tar.extractfile("index.json"))["manifests"][0]))
        assert manifest["config"]["digest"] == pair.built["one.0"]["id"]
        layers = json.loads(blob(manifest["config"]))["rootfs"]["diff_ids"]
        assert len([blob(layer) for layer in manifest["layers"]]) == len(layers) == 3


@pytest.mark.heavy
def test_skopeo_copies_the_oci_archive(pair):
    pair("export", "one.0", "--format", "oci", "-o", "skopeo.tar")
    tools.run(
        "skopeo", "--insecure-policy", "copy", "oci-archive:skopeo.tar:one.0", "dir:copy", cwd=pair.folder
    )
    manifest = json.loads((pair.folder / "copy/manifest.json").read_bytes())
    assert manifest["config"]["digest"] == pair.built["one.0"]["id"]


@pytest.mark.heavy
def test_buildx_bakes_every_context(pair, engine):
    if engine.is_podman:
        pytest.skip("buildx needs BuildKit, which Podman does not have")
    pair("render", "--context", "contexts")
    here = {"cwd": pair.folder / "contexts", "DOCKER_CONFIG": str(pair.folder / "docker")}
    tools.run("docker-buildx", "bake", REGISTRY="baked.invalid", **here)
    for name, who in (("one.0", "one"), ("default", "two")):
        baked = f"baked.invalid/{pair.name}:{name}"
        try:
            assert shell(baked, "printenv WHO") == f"{who}\n"
        finally:
            engine.api.remove_image(baked)


def _everything(components):
    for component in components:
        yield component
        yield from _everything(component.get("components", ()))


def _packages(bom):
    urls = (PackageURL.from_string(one["purl"]) for one in _everything(bom["components"]) if "purl" in one)
    return {(url.type, canonicalize_name(url.name), url.version) for url in urls}


def test_the_sbom_is_valid_and_lists_what_is_installed(cpu):
    text = cpu("sbom", "cpu").stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert cpu("sbom", "cpu", "--offline").stdout == text
    bom = json.loads(text)
    listed = shell(
        "mindspore:cpu",
        r"dpkg-query -Wf 'deb ${Package} ${Version}\n';"
        r"pip list --format=freeze --disable-pip-version-check 2>/dev/null | sed 's/^/pypi /; s/==/ /';"
        r"ls /opt/conda/conda-meta | sed -En 's/(.*)-(.*)-.*\.json/conda \1 \2/p'",
    )
    rows = map(str.split, listed.splitlines())
    assert _packages(bom) == {(kind, canonicalize_name(name), version) for kind, name, version in rows}
    packages = {one["name"]: one for one in bom["components"] if "purl" in one}
    assert all(len(one["hashes"][0]["content"]) == 64 for one in packages.values())
    assert packages["six"]["licenses"] == [{"license": {"id": "MIT"}}]
    assert {"license": {"name": "GPL-3+"}} in packages["bash"]["licenses"]
    assert sum("licenses" in one for one in packages.values()) > 0.95 * len(packages)


@pytest.mark.heavy
def test_the_sbom_agrees_with_syft(cpu, tmp_path):
    cpu("export", "cpu", "--format", "oci", "-o", tmp_path / "cpu.tar")
    scan = ("scan", "oci-archive:cpu.tar", "--output=syft-json", "--select-catalogers=+conda-meta-cataloger")
    found = json.loads(tools.run("syft", *scan, cwd=tmp_path, SYFT_CHECK_FOR_APP_UPDATE="false"))["artifacts"]
    kinds = {"deb": "deb", "conda": "conda", "python": "pypi"}
    theirs = {
        (kinds[one["type"]], canonicalize_name(one["name"]), one["version"])
        for one in found
        if one["type"] in kinds
    }
    assert _packages(json.loads(cpu("sbom", "cpu").stdout)) == theirs
