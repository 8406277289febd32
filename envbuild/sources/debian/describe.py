"""Describe Debian packages for an SBOM."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packageurl import PackageURL

from envbuild.sources.debian.locate import is_official
from envbuild.sources.protocol import Description
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher


def describe(files: Sequence[Artifact], fetcher: Fetcher, system: str) -> Iterator[Description]:
    fetcher.start(files)
    declared = {file: _licences(file, fetcher.path(file)) for file in files}
    # A package may leave its copyright file to another that is built from the same source package.
    shared = {_source_package(file): names for file, names in declared.items() if names}
    for file in files:
        choices = (choice.strip() for spec in file.depends for choice in spec.split("|"))
        yield Description(
            package_url(file, system),
            declared[file] or shared.get(_source_package(file), ()),
            [re.split(r"[ :(\[]", choice)[0] for choice in choices],
        )


def package_url(file: Artifact, system: str) -> PackageURL:
    vendor, _, release = system.partition(" ")
    details = {"arch": file.filename.removesuffix(".deb").rpartition("_")[2], "distro": release}
    if (source := _source_package(file)) != file.name:
        # Debian's security notices name the source package.
        details["upstream"] = source
    is_own = is_official(file.repository) or file.repository.startswith(vendor)
    return PackageURL("deb", vendor if is_own else file.repository, file.name, file.version, details)


def _source_package(file: Artifact) -> str:
    """Return the name of the file's source package, which is the name of its folder in the pool."""
    return file.path.split("/")[-2] if file.path.startswith("pool/") else file.name


def _licences(file: Artifact, path: Path) -> list[str]:
    for info, content in archives.members(path, file.filename):
        if content and info.name == f"usr/share/doc/{file.name}/copyright":
            return licences_in_copyright(content.read().decode(errors="replace"))
    return []


def licences_in_copyright(text: str) -> list[str]:
    """Return the names of the licences in a Debian copyright file.

    This uses regular expressions, because many of these files are prose or break the machine-readable format
    too badly for its parser.
    """
    fields = re.findall(r"^License:[ \t]*(\S.*)", text, re.MULTILINE) if text.startswith("Format") else []
    names = [name.strip() for field in fields for name in re.split(r",? +(?:and|or|\|) +|, ", field)]
    cited = re.findall(r"/usr/share/common-licenses/([\w.+-]*[\w+])", text)
    return sorted(set(filter(None, names or cited)))
