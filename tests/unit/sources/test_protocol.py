import pytest
from packageurl import PackageURL

from envbuild.sources.debian.describe import SourcePackage, package_url
from envbuild.sources.registry import source_of
from envbuild.store.artifact import Artifact


@pytest.mark.parametrize(
    ("kind", "name", "version", "path", "expected"),
    [
        (
            "deb",
            "libgcc-s1",
            "1:12+b1",
            "pool/main/g/gcc-12/libgcc-s1_12+b1_amd64.deb",
            "pkg:deb/debian/libgcc-s1@1:12%2Bb1?arch=amd64&distro=debian-12&upstream=gcc-12",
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
        purl = package_url(file, "debian bookworm", SourcePackage(path.split("/")[-2], version))
    else:
        (purl,) = (one.purl for one in source_of(file).describe([file], None, "debian bookworm"))
    assert purl == PackageURL.from_string(expected)
