"""Describe Python packages for an SBOM."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packageurl import PackageURL
from packaging.metadata import parse_email

from envbuild.sources.protocol import Description
from envbuild.sources.pypi.metadata import read_metadata
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|[^/]+/PKG-INFO")
_LONGEST_NAME = 100


def describe(files: Sequence[Artifact], fetcher: Fetcher | None) -> Iterator[Description]:
    if fetcher:
        fetcher.start(files)
    for file in files:
        yield Description(package_url(file), _licences(file, fetcher.path(file)) if fetcher else [])


def package_url(file: Artifact) -> PackageURL:
    origin = {"vcs_url": f"git+{file.url}@{file.commit}"} if file.commit else {"file_name": file.filename}
    return PackageURL("pypi", None, file.name, file.version, origin)


def _licences(file: Artifact, path: Path) -> list[str]:
    for info, content in archives.members(path, file.filename):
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
