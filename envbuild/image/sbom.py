"""A CycloneDX bill of the packages that the lock puts into an image."""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence

from cyclonedx.contrib.license.factories import LicenseFactory
from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.license import DisjunctiveLicense, License
from cyclonedx.output.json import JsonV1Dot6
from packageurl import PackageURL
from packaging.utils import parse_wheel_filename

from envbuild import __version__
from envbuild.image import licences
from envbuild.image.config import INPUTS_LABEL
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment, Layer
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher


def sbom(environment: Environment, locked: Locked, recipe: Recipe, fetcher: Fetcher) -> str:
    files = {file: layer.name for layer in environment.layers for file in _installed(layer, locked)}
    declared = _licences(list(files), fetcher)
    vendor, _, release = (
        locked.base.system if locked.base else f"debian {environment.base.debian}"
    ).partition(" ")
    parts = {
        file: _component(file, layer, declared[file], package_url(file, vendor, release))
        for file, layer in files.items()
    }
    system = Component(
        name=vendor or "linux", version=release or None, type=ComponentType.OPERATING_SYSTEM, bom_ref="system"
    )
    image = Component(
        name=environment.image.rpartition(":")[0],
        version=environment.name,
        type=ComponentType.CONTAINER,
        bom_ref=environment.image,
        properties=[Property(name=INPUTS_LABEL, value=recipe.key)],
    )
    everything = [system, *parts.values(), *_not_locked(environment, locked)]
    bom = Bom(components=everything, serial_number=uuid.uuid5(uuid.NAMESPACE_OID, recipe.key))
    bom.metadata.component = image
    tool = Component(name="envbuild", version=__version__, type=ComponentType.APPLICATION, bom_ref="envbuild")
    bom.metadata.tools.components.add(tool)
    # With no date in it, one lock gives one document.
    bom.metadata.timestamp = None  # type: ignore[assignment]
    bom.register_dependency(image, bom.components)
    by_name = {(file.kind, file.name): part for file, part in parts.items()}
    for file, part in parts.items():
        needed = (by_name.get((file.kind, name)) for name in _needs(file))
        bom.register_dependency(part, [one for one in needed if one and one is not part])
    return JsonV1Dot6(bom).output_as_string(indent=2) + "\n"


def _installed(layer: Layer, locked: Locked) -> Iterator[Artifact]:
    """Not the installers, compilers and test data, which are locked too but are in no image."""
    yield from locked.packages(layer.name)
    for name in layer.traits.inputs:
        file = locked.input(layer.name, name)
        if file.filename.endswith(".whl"):
            project, version, _, _ = parse_wheel_filename(file.filename)
            file = file.model_copy(update={"name": project, "version": str(version)})
        elif not file.version:
            named = {"name": f"{layer.name}-{name}", "version": locked.version_of(layer) or ""}
            file = file.model_copy(update=named)
        yield file


def _not_locked(environment: Environment, locked: Locked) -> Iterator[Component]:
    if locked.base:
        say(f"The base image {locked.base.pinned} is listed as one component, without its packages")
        yield Component(name=locked.base.pinned, type=ComponentType.CONTAINER, bom_ref="base-image")
    for project in (project for layer in environment.layers for project in layer.projects):
        yield Component(name=project.name, bom_ref=f"project:{project.name}")


def _licences(files: Sequence[Artifact], fetcher: Fetcher) -> Mapping[Artifact, list[str]]:
    found = {file: [file.license] if file.license else [] for file in files}
    readable = [file for file in files if file.kind in ("deb", "pypi") or file.filename.endswith(".whl")]
    unknown = [file for file in readable if not found[file]]
    fetcher.start(unknown)
    found |= {file: licences.declared(file, fetcher.path(file)) for file in unknown}
    # A Debian package may leave its copyright file to a sibling from the same source.
    debs = [file for file in files if file.kind == "deb"]
    of_source = {_debian_source(file): found[file] for file in debs if found[file]}
    return found | {file: of_source.get(_debian_source(file), []) for file in debs if not found[file]}


def _debian_source(file: Artifact) -> str:
    """The pool has a folder for each source package."""
    return file.path.split("/")[-2] if file.path.startswith("pool/") else file.name


def _component(file: Artifact, layer: str, declared: Sequence[str], purl: PackageURL) -> Component:
    # Scanners know the Python distributions in a conda package by their PyPI names.
    inside = (entry.partition("==") for entry in file.provides if file.kind == "conda")
    pypi = [PackageURL("pypi", None, name, version) for name, _, version in inside]
    return Component(
        name=file.name,
        version=file.version or None,
        purl=purl,
        bom_ref=str(purl),
        hashes=[HashType(alg=HashAlgorithm.SHA_256, content=file.sha256)],
        licenses=_as_licences(declared),
        properties=[Property(name="envbuild.layer", value=layer)],
        components=[
            Component(name=one.name, version=one.version, purl=one, bom_ref=f"{purl}#{one.name}")
            for one in pypi
        ],
    )


def package_url(file: Artifact, vendor: str, release: str) -> PackageURL:
    if file.kind == "deb":
        details = {"arch": file.filename.removesuffix(".deb").rpartition("_")[2], "distro": release}
        if (source := _debian_source(file)) != file.name:
            # Debian's security notices name the source package.
            details["upstream"] = source
        is_own = file.source.startswith(("debian", vendor))
        return PackageURL("deb", vendor if is_own else file.source, file.name, file.version, details)
    if file.kind == "conda":
        kind = "conda" if file.filename.endswith(".conda") else "tar.bz2"
        build = file.filename.removesuffix(f".{kind}").rpartition("-")[2]
        details = {
            "build": build,
            "channel": file.source,
            "subdir": file.path.partition("/")[0],
            "type": kind,
        }
        return PackageURL("conda", None, file.name, file.version, details)
    if file.kind == "pypi" or file.filename.endswith(".whl"):
        origin = {"vcs_url": f"git+{file.url}@{file.commit}"} if file.commit else {"file_name": file.filename}
        return PackageURL("pypi", None, file.name, file.version, origin)
    # A query may hold a token.
    details = {"checksum": f"sha256:{file.sha256}", "download_url": file.path.partition("?")[0]}
    return PackageURL("generic", None, file.name, file.version or None, details)


def _as_licences(declared: Sequence[str]) -> list[License]:
    found = [LicenseFactory().make_from_string(text) for text in declared]
    if len(found) == 1:
        return found
    # The format allows an expression only by itself.
    return [
        one if isinstance(one, DisjunctiveLicense) else DisjunctiveLicense(name=one.value) for one in found
    ]


def _needs(file: Artifact) -> Iterator[str]:
    for spec in file.depends:
        for choice in spec.split("|") if file.kind == "deb" else [spec]:
            yield re.split(r"[ :=<>!~(\[]", choice.strip())[0]
