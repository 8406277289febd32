"""Describe Python packages for an SBOM."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packageurl import PackageURL
from packaging.metadata import parse_email

from envbuild.errors import InputError
from envbuild.sources.protocol import Description
from envbuild.sources.pypi.metadata import read_metadata, wheel_metadata
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|[^/]+/PKG-INFO")
_LONGEST_NAME = 100


def describe(files: Sequence[Artifact], fetcher: Fetcher | None) -> Iterator[Description]:
    if fetcher:
        fetcher.start(fetcher.missing(files))
    for file in files:
        yield Description(package_url(file), _licences(file, fetcher) if fetcher else [])


def package_url(file: Artifact) -> PackageURL:
    origin = {"file_name": file.filename}
    if file.commit:
        # An SBOM is published, and a local repository's path is nobody else's business.
        address = "file:" if (file.url or "").startswith("file:") else file.url
        origin = {"vcs_url": f"git+{address}@{file.commit}"}
    return PackageURL("pypi", None, file.name, file.version, origin)


def _licences(file: Artifact, fetcher: Fetcher) -> list[str]:
    if file.filename.endswith(".whl"):
        # Checking a stored wheel's hash would read gigabytes, and the archive has a checksum of each member.
        with suppress(FileNotFoundError, InputError):
            return licences_in_metadata(wheel_metadata(fetcher.store.path(file.sha256), file.filename))
    for info, content in archives.members(fetcher.path(file), file.filename):
        if content and _METADATA.fullmatch(info.name):
            return licences_in_metadata(read_metadata(content, info.name, file.filename))
    return []


def licences_in_metadata(data: bytes) -> list[str]:
    fields, _ = parse_email(data)
    if expression := fields.get("license_expression"):
        return [expression]
    # The older License field often holds the licence's full text, or setuptools' placeholder.
    written = fields.get("license", "").strip()
    if written not in ("", "UNKNOWN") and "\n" not in written and len(written) <= _LONGEST_NAME:
        return [written]
    classes = [
        one.rpartition(" :: ")[2] for one in fields.get("classifiers", ()) if one.startswith("License")
    ]
    return sorted(set(classes) - {"OSI Approved"})
