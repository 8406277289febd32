"""The list of all sources, and the look-up of a file's source."""

from pkgutil import resolve_name

from envbuild.errors import InputError
from envbuild.sources.protocol import DataSource, FileSource, PackageSource, Source
from envbuild.store.artifact import Artifact

# A component's packages are resolved and installed in this order.
PACKAGE_SOURCES: tuple[PackageSource, ...] = (
    resolve_name("envbuild.sources.debian:DEBIAN"),
    resolve_name("envbuild.sources.conda:CONDA"),
    resolve_name("envbuild.sources.pypi:PYPI"),
)
_URL = resolve_name("envbuild.sources.url:URL")
SOURCES: tuple[Source, ...] = (*PACKAGE_SOURCES, _URL)
DATA_SOURCES: dict[str, DataSource] = {
    source.name: source for source in (resolve_name("envbuild.sources.huggingface:HUGGING_FACE"), _URL)
}


def source_of(file: Artifact) -> FileSource:
    for source in (*SOURCES, *DATA_SOURCES.values()):
        if source.file_kind == file.kind:
            return source
    raise InputError(f"{file.filename} is of the unknown kind '{file.kind}'", "Upgrade envbuild.")
