import pytest

from envbuild.sources.debian.describe import describe, licences_in_copyright
from envbuild.store.artifact import Artifact
from tests.support.fetching import connections_for
from tests.support.packages import deb, sha256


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
    ("source", "upstream", "parts"),
    [
        ("", None, {"Name": "a", "Epoch": "1", "Version": "2.0", "Release": "3+b1"}),
        ("Source: glibc", "glibc", {"Name": "glibc", "Epoch": "1", "Version": "2.0", "Release": "3+b1"}),
        ("Source: a (1:2.0-3)", "a@1:2.0-3", {"Name": "a", "Epoch": "1", "Version": "2.0", "Release": "3"}),
        ("Source: tools (7.1)", "tools@7.1", {"Name": "tools", "Version": "7.1"}),
    ],
)
@pytest.mark.parametrize(
    ("system", "distro"), [("debian trixie", "debian-13"), ("ubuntu jammy", "ubuntu-22.04")]
)
def test_scanners_are_told_the_release_and_the_source_package(
    tmp_path, source, upstream, parts, system, distro
):
    content = deb({}, {"./control": f"Package: a\n{source}\n".encode()})
    file = Artifact(
        kind="deb",
        name="a",
        version="1:2.0-3+b1",
        source="debian",
        path="a_amd64.deb",
        sha256=sha256(content),
    )
    connections = connections_for(tmp_path, {})
    (connections.store.folder("sha256") / file.sha256).write_bytes(content)
    (described,) = describe([file], connections.fetcher, system)
    assert (described.purl.qualifiers["distro"], described.purl.qualifiers.get("upstream")) == (
        distro,
        upstream,
    )
    assert described.properties == {f"aquasecurity:trivy:Src{name}": value for name, value in parts.items()}
