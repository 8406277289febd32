import gzip
import io
import json
import re
import tarfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packageurl import PackageURL

from envbuild.errors import HostError
from envbuild.image import export
from envbuild.platforms import LINUX_AMD64
from envbuild.render.bake import bake_file
from envbuild.sources.debian.describe import licences_in_copyright, package_url
from envbuild.sources.pypi.describe import licences_in_metadata
from envbuild.sources.registry import source_of
from envbuild.store import tarstream
from envbuild.store.artifact import Artifact


def test_an_oci_archive_takes_linked_and_compressed_layers():
    manifest = [{"Config": "c.json", "Layers": ["a/layer.tar", "b/layer.tar", "blobs/c"]}]
    saved = [
        tarstream.data("a/layer.tar", b"plain"),
        tarstream.link("b/layer.tar", "../a/layer.tar"),
        tarstream.data("blobs/c", gzip.compress(b"packed")),
        tarstream.data("c.json", b"{}"),
        tarstream.data("manifest.json", json.dumps(manifest).encode()),
        tarstream.END,
    ]
    result = b"".join(export.as_oci(io.BytesIO(b"".join(saved)), "demo:cpu", LINUX_AMD64))
    with tarfile.open(fileobj=io.BytesIO(result)) as tar:
        (pointer,) = json.load(tar.extractfile("index.json"))["manifests"]
        layers = json.load(tar.extractfile("blobs/" + pointer["digest"].replace(":", "/")))["layers"]
        assert len(tar.getnames()) == len(set(tar.getnames()))
    assert [layer["mediaType"].rpartition(".")[2] for layer in layers] == ["tar", "tar", "tar+gzip"]
    assert layers[0] == layers[1] and layers[0]["size"] == 5
    with pytest.raises(HostError, match="without a/layer"):
        list(export.as_oci(io.BytesIO(b"".join(saved[1:])), "demo:cpu", LINUX_AMD64))


def test_without_apptainer_the_way_out_is_an_oci_archive(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HostError, match="--format oci"):
        export.write_apptainer(None, tmp_path / "image.sif")


@given(st.lists(st.from_regex(r"a[._]?[._]?|default_?", fullmatch=True), unique=True))
def test_every_environment_gets_a_bake_target_of_its_own(names):
    bake = json.loads(
        bake_file([SimpleNamespace(name=name, image=f"demo:{name}", platform=LINUX_AMD64) for name in names])
    )
    targets = bake["group"]["default"]["targets"]
    assert [bake["target"][target]["context"] for target in targets] == names
    assert all(re.fullmatch(r"[\w-]+", target) and target != "default" for target in targets)


def test_a_devcontainer_keeps_what_people_add_to_it(cli):
    cli.variables["ENVBUILD_REGISTRY"] = ""
    export = ("export", "gpu-cuda101", "--format", "devcontainer")
    cli(*export)
    path = cli.folder / ".devcontainer/devcontainer.json"
    settings = json.loads(path.read_bytes())
    assert (settings["image"], settings["hostRequirements"]) == ("mindspore:gpu-cuda101", {"gpu": "optional"})

    path.write_text(json.dumps(settings | {"forwardPorts": [8888]}))
    cli(*export, "-o", ".devcontainer", "--registry", "images.invalid")
    updated = json.loads(path.read_bytes())
    assert updated["forwardPorts"] == [8888] and updated["image"].startswith("images.invalid/")

    path.write_text("// Mine.\n{}")
    assert "there already" in cli(*export, status=2).stderr
    assert path.read_text() == "// Mine.\n{}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Format: x\n\nFiles: *\nLicense: GPL-2+ or MIT, and BSD\n text\n", ["BSD", "GPL-2+", "MIT"]),
        ("It is under the GPL: see /usr/share/common-licenses/GPL-2.\n", ["GPL-2"]),
        ("Public domain.", []),
    ],
)
def test_debian_licences(text, expected):
    assert licences_in_copyright(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"License-Expression: MIT OR Apache-2.0\nLicense: other\n", ["MIT OR Apache-2.0"]),
        (b"License: Apache 2.0\n", ["Apache 2.0"]),
        (b"License: UNKNOWN\nClassifier: License :: OSI Approved :: BSD License\n", ["BSD License"]),
        (b"License: Copyright\n  and many\n  more lines\n", []),
    ],
)
def test_python_licences(text, expected):
    assert licences_in_metadata(text) == expected


@pytest.mark.parametrize(
    ("kind", "name", "version", "path", "expected"),
    [
        (
            "deb",
            "libgcc-s1",
            "1:12+b1",
            "pool/main/g/gcc-12/libgcc-s1_12+b1_amd64.deb",
            "pkg:deb/debian/libgcc-s1@1:12%2Bb1?arch=amd64&distro=bookworm&upstream=gcc-12",
        ),
        (
            "conda",
            "gmp",
            "6.1.2",
            "linux-64/gmp-6.1.2-h1_0.tar.bz2",
            "pkg:conda/gmp@6.1.2?build=h1_0&channel=conda-forge&subdir=linux-64&type=tar.bz2",
        ),
        (
            "url",
            "kit",
            "r1",
            "https://files.example/kit.zip?token=secret",
            f"pkg:generic/kit@r1?checksum=sha256:{'0' * 64}&download_url=https://files.example/kit.zip",
        ),
    ],
)
def test_package_urls(kind, name, version, path, expected):
    file = Artifact(
        kind=kind,
        name=name,
        version=version,
        repository="conda-forge" if kind == "conda" else "debian",
        path=path,
        sha256="0" * 64,
    )
    if kind == "deb":
        purl = package_url(file, "debian bookworm")
    else:
        (purl,) = (one.purl for one in source_of(file).describe([file], None, "debian bookworm"))
    assert purl == PackageURL.from_string(expected)
