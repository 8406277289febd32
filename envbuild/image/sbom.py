"""Write a CycloneDX software bill of materials (SBOM) for an environment's locked packages and data."""

import uuid
from collections.abc import Iterator, Sequence

from cyclonedx.contrib.license.factories import LicenseFactory
from cyclonedx.model import HashAlgorithm, HashType, Property
from cyclonedx.model.bom import Bom
from cyclonedx.model.component import Component, ComponentType
from cyclonedx.model.license import DisjunctiveLicense, License
from cyclonedx.output.json import JsonV1Dot6
from packaging.utils import parse_wheel_filename

from envbuild import __version__
from envbuild.base.paths import DATA
from envbuild.base.progress import say
from envbuild.image.config import INPUTS_LABEL
from envbuild.lock.model import Locked, LockedData
from envbuild.matrix.data import Data
from envbuild.plan.model import Environment, Layer
from envbuild.render.model import Recipe
from envbuild.sources.debian.describe import release_number
from envbuild.sources.huggingface.cache import is_model
from envbuild.sources.protocol import Description
from envbuild.sources.pypi import PYPI
from envbuild.sources.registry import DATA_SOURCES, SOURCES, source_of
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher


def sbom(environment: Environment, locked: Locked, recipe: Recipe, fetcher: Fetcher) -> str:
    """Return the SBOM of an environment as CycloneDX JSON."""
    files = {file: layer.name for layer in environment.layers for file in _installed(layer, locked)}
    system_name = locked.base.system if locked.base else f"debian {environment.base.debian}"
    vendor = system_name.partition(" ")[0]
    described: dict[Artifact, Description] = {}
    for source in SOURCES:
        # A wheel is a Python package, wherever it was downloaded from.
        own = [
            file for file in files if source is (PYPI if file.filename.endswith(".whl") else source_of(file))
        ]
        described |= zip(own, source.describe(own, fetcher, system_name), strict=True)
    parts = {file: _component(file, layer, described[file]) for file, layer in files.items()}
    system = Component(
        name=vendor or "linux",
        version=release_number(system_name) or None,
        description=system_name or None,
        type=ComponentType.OPERATING_SYSTEM,
        bom_ref="system",
    )
    image = Component(
        name=environment.image.rpartition(":")[0],
        version=environment.name,
        type=ComponentType.CONTAINER,
        bom_ref=environment.image,
        properties=[Property(name=INPUTS_LABEL, value=recipe.key)],
    )
    everything = [system, *parts.values(), *_not_locked(environment, locked)]
    everything += [_data(name, one, locked.data[name], fetcher) for name, one in environment.data.items()]
    # Mounted data changes the document, though not the image.
    identity = " ".join([recipe.key, *(f"{name} {one.files}" for name, one in sorted(locked.data.items()))])
    bom = Bom(components=everything, serial_number=uuid.uuid5(uuid.NAMESPACE_OID, identity))
    bom.metadata.component = image
    tool = Component(name="envbuild", version=__version__, type=ComponentType.APPLICATION, bom_ref="envbuild")
    bom.metadata.tools.components.add(tool)
    # Without a timestamp, the same lock always gives the same document.
    bom.metadata.timestamp = None  # type: ignore[assignment]
    bom.register_dependency(image, bom.components)
    by_name = {(file.kind, file.name): part for file, part in parts.items()}
    for file, part in parts.items():
        needed = (by_name.get((file.kind, name)) for name in described[file].dependencies)
        bom.register_dependency(part, [one for one in needed if one and one is not part])
    return JsonV1Dot6(bom).output_as_string(indent=2) + "\n"


def _installed(layer: Layer, locked: Locked) -> Iterator[Artifact]:
    """Yield the locked files that go into a layer.

    Installers, compilers and test data are locked too, but are in no image.
    """
    yield from locked.packages(layer.name)
    for name in layer.settings.inputs:
        file = locked.input(layer.name, name)
        if file.filename.endswith(".whl"):
            project, version, _, _ = parse_wheel_filename(file.filename)
            file = file.model_copy(update={"name": project, "version": str(version)})
        elif not file.version:
            named = {"name": f"{layer.name}-{name}", "version": locked.version_of(layer) or ""}
            file = file.model_copy(update=named)
        yield file


def _not_locked(environment: Environment, locked: Locked) -> Iterator[Component]:
    """Yield the components that have no locked file: the base image and local projects."""
    if locked.base:
        say(f"The base image {locked.base.pinned} is listed as one component, without its packages")
        yield Component(name=locked.base.pinned, type=ComponentType.CONTAINER, bom_ref="base-image")
    for project in (project for layer in environment.layers for project in layer.projects):
        yield Component(name=project.name, bom_ref=f"project:{project.name}")


def _data(name: str, data: Data, locked: LockedData, fetcher: Fetcher) -> Component:
    """Return a model or a data set, with its files as nested components."""
    description = next(DATA_SOURCES[locked.request.source].describe(locked.files, fetcher, ""))
    hashes = {
        path: [HashType(alg=HashAlgorithm.SHA_256, content=file.sha256)]
        for path, file in locked.by_path.items()
    }
    properties = {"envbuild.path": f"{DATA}/{name}", "envbuild.mounted": str(not data.layer).lower()}
    return Component(
        name=data.huggingface or name,
        version=description.purl.version,
        type=ComponentType.MACHINE_LEARNING_MODEL if is_model(locked.request) else ComponentType.DATA,
        purl=description.purl,
        bom_ref=f"data:{name}",
        hashes=next(iter(hashes.values())) if data.url else None,
        licenses=_as_licences(description.licences),
        properties=[Property(name=key, value=value) for key, value in properties.items()],
        components=[
            Component(name=path, type=ComponentType.FILE, bom_ref=f"data:{name}/{path}", hashes=one)
            for path, one in hashes.items()
        ],
    )


def _component(file: Artifact, layer: str, description: Description) -> Component:
    purl, properties = description.purl, {"envbuild.layer": layer, **description.properties}
    return Component(
        name=file.name,
        version=file.version or None,
        purl=purl,
        bom_ref=str(purl),
        hashes=[HashType(alg=HashAlgorithm.SHA_256, content=file.sha256)],
        licenses=_as_licences(description.licences),
        properties=[Property(name=name, value=value) for name, value in properties.items()],
        components=[
            Component(name=one.name, version=one.version, purl=one, bom_ref=f"{purl}#{one.name}")
            for one in description.contains
        ],
    )


def _as_licences(declared: Sequence[str]) -> list[License]:
    found = [LicenseFactory().make_from_string(text) for text in declared]
    if len(found) == 1:
        return found
    # CycloneDX allows a licence expression only if it is the sole entry.
    return [
        one if isinstance(one, DisjunctiveLicense) else DisjunctiveLicense(name=one.value) for one in found
    ]
