"""The list of all sources, and the look-up of a file's source."""

from pkgutil import resolve_name

from envbuild.errors import InputError
from envbuild.sources.protocol import PackageSource, Source
from envbuild.store.artifact import Artifact

# A component's packages are resolved and installed in this order.
PACKAGE_SOURCES: tuple[PackageSource, ...] = (
    resolve_name("envbuild.sources.debian:DEBIAN"),
    resolve_name("envbuild.sources.conda:CONDA"),
    resolve_name("envbuild.sources.pypi:PYPI"),
)
SOURCES: tuple[Source, ...] = (*PACKAGE_SOURCES, resolve_name("envbuild.sources.url:URL"))


def source_of(file: Artifact) -> Source:
    for source in SOURCES:
        if source.file_kind == file.kind:
            return source
    raise InputError(f"{file.filename} is of the unknown kind '{file.kind}'", "Upgrade envbuild.")
