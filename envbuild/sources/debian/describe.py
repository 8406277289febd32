"""Describe Debian packages for an SBOM."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from debian.deb822 import Deb822
from debian.debian_support import Version
from packageurl import PackageURL

from envbuild.sources.debian.install import DebStep
from envbuild.sources.debian.locate import is_official
from envbuild.sources.protocol import Description
from envbuild.sources.steps import Pruning
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher
from envbuild.store.tree import DamagedTree, EntryReader
from envbuild.store.tree_cache import TreeCache

_COPYRIGHT = "usr/share/doc/{}/copyright"
# Scanners look advisories up by a release's number, and a lock has only its codename.
_RELEASE_NUMBERS = {
    "debian": {
        "stretch": "9",
        "buster": "10",
        "bullseye": "11",
        "bookworm": "12",
        "trixie": "13",
    },
    "ubuntu": {"bionic": "18.04", "focal": "20.04", "jammy": "22.04", "noble": "24.04", "resolute": "26.04"},
}


class SourcePackage(NamedTuple):
    """The source package that a deb was built from. Debian's advisories give its name and version."""

    name: str
    version: str


class _Texts(NamedTuple):
    control: str
    copyright: str


def describe(files: Sequence[Artifact], fetcher: Fetcher | None, system: str) -> Iterator[Description]:
    if fetcher:
        texts = _texts(files, fetcher)
        declared = {file: licences_in_copyright(texts[file].copyright) for file in files}
        sources = {file: _source_package(file, texts[file].control) for file in files}
    else:
        declared = {file: [] for file in files}
        sources = {file: _source_in_pool(file) for file in files}
    # A package may leave its copyright file to another that is built from the same source package.
    shared = {sources[file].name: names for file, names in declared.items() if names}
    for file in files:
        yield Description(
            package_url(file, system, sources[file]),
            declared[file] or shared.get(sources[file].name, ()),
            properties=_trivy_properties(sources[file]),
        )


def release_number(system: str) -> str:
    """Return 12 for 'debian bookworm'. A release that is not known here is returned as it is."""
    vendor, _, release = system.partition(" ")
    return _RELEASE_NUMBERS.get(vendor, {}).get(release, release)


def package_url(file: Artifact, system: str, source: SourcePackage) -> PackageURL:
    """Return the file's package URL. Grype reads the release and the source from its qualifiers."""
    vendor = system.partition(" ")[0]
    details = {
        "arch": file.filename.removesuffix(".deb").rpartition("_")[2],
        "distro": f"{vendor}-{release_number(system)}",
    }
    if source != (file.name, file.version):
        details["upstream"] = source.name + (f"@{source.version}" if source.version != file.version else "")
    is_own = is_official(file.repository) or file.repository.startswith(vendor)
    return PackageURL("deb", vendor if is_own else file.repository, file.name, file.version, details)


def _trivy_properties(source: SourcePackage) -> dict[str, str]:
    version = Version(source.version)
    parts = {
        "SrcName": source.name,
        "SrcEpoch": version.epoch,
        "SrcVersion": version.upstream_version,
        "SrcRelease": version.debian_revision,
    }
    return {f"aquasecurity:trivy:{name}": value for name, value in parts.items() if value}


def _source_package(file: Artifact, control: str) -> SourcePackage:
    """Read the control file's `Source: NAME (VERSION)`, which leaves out whatever equals the deb's own."""
    name, _, version = Deb822(control).get("Source", "").partition("(")
    return SourcePackage(name.strip() or file.name, version.strip(" )") or file.version)


def _source_in_pool(file: Artifact) -> SourcePackage:
    """Return the source package that names the deb's folder. A few have another version than their debs."""
    folder = re.fullmatch(r"pool/.+/(?:lib)?\w/([^/]+)/[^/]+", file.path)
    return SourcePackage(folder[1] if folder else file.name, re.sub(r"\+b\d+$", "", file.version))


def _texts(files: Sequence[Artifact], fetcher: Fetcher) -> dict[Artifact, _Texts]:
    """Read each deb's control and copyright files. A build's tree has them with no need to decompress."""
    trees, found = TreeCache(fetcher.store), {}
    with closing(EntryReader()) as reader:
        for file in files:
            if tree := trees.find(DebStep(file, Pruning()).key):
                entry = tree.entries.get(_COPYRIGHT.format(file.name))
                with suppress(DamagedTree):
                    content = b"".join(reader.chunks(entry)) if entry else b""
                    found[file] = _Texts(tree.notes["stanza"], content.decode(errors="replace"))
    packed = [file for file in files if file not in found]
    fetcher.start(packed)
    for file in packed:
        control = archives.members(fetcher.path(file), file.filename, metadata=True)
        payload = archives.members(fetcher.path(file), file.filename)
        found[file] = _Texts(_text(control, "control"), _text(payload, _COPYRIGHT.format(file.name)))
    return found


def _text(members: Iterator[archives.Member], name: str) -> str:
    for info, content in members:
        if content and info.name == name:
            return content.read().decode(errors="replace")
    return ""


def licences_in_copyright(text: str) -> list[str]:
    """Return the names of the licences in a Debian copyright file.

    This uses regular expressions, because many of these files are prose or break the machine-readable format
    too badly for its parser.
    """
    fields = re.findall(r"^License:[ \t]*(\S.*)", text, re.MULTILINE) if text.startswith("Format") else []
    names = [name.strip() for field in fields for name in re.split(r",? +(?:and|or|\|) +|, ", field)]
    cited = re.findall(r"/usr/share/common-licenses/([\w.+-]*[\w+])", text)
    return sorted(set(filter(None, names or cited)))
