"""Describe conda packages for an SBOM."""

from packageurl import PackageURL

from envbuild.sources.conda.spec import conda_build, package_name
from envbuild.sources.protocol import Description
from envbuild.store.artifact import Artifact


def describe(file: Artifact) -> Description:
    details = {
        "build": conda_build(file),
        "channel": file.repository,
        "subdir": file.path.partition("/")[0],
        "type": "conda" if file.filename.endswith(".conda") else "tar.bz2",
    }
    # Scanners know the Python distributions in a conda package by their PyPI names.
    distributions = (text.partition("==") for text in file.provides)
    return Description(
        PackageURL("conda", None, file.name, file.version, details),
        [file.license] if file.license else [],
        [package_name(spec) for spec in file.depends],
        [PackageURL("pypi", None, name, version) for name, _, version in distributions],
    )
