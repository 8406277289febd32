"""Write a CycloneDX software bill of materials (SBOM) for an environment's locked packages and data."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from envbuild import __version__
from envbuild.base.diagnostics import notice
from envbuild.base.hashing import digest
from envbuild.base.paths import DATA
from envbuild.image.config import INPUTS_LABEL
from envbuild.lock.model import Locked, LockedData
from envbuild.matrix.data import Data
from envbuild.plan.model import Environment
from envbuild.render.model import Recipe
from envbuild.render.recipe import lock_in_image
from envbuild.sources.debian.describe import release_number
from envbuild.sources.huggingface.cache import is_model
from envbuild.sources.protocol import Connections, Description
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.source_version import version_of_folder
from envbuild.sources.registry import DATA_SOURCES, SOURCES
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

if TYPE_CHECKING:
    from envbuild.lock.graph import Graph

Component = dict[str, Any]

_BASE_IMAGE = "base-image"
_SCHEMA = "http://cyclonedx.org/schema/bom-1.6.schema.json"
# Only the GNU licences have identifiers that end in a plus. After any other, it is an operator.
_SPDX_ID = re.compile(r"(?!LicenseRef-)[\w.-]+|L?GPL-\d\.\d\+")


def sbom(environment: Environment, locked: Locked, recipe: Recipe, connections: Connections) -> str:
    """Return the SBOM of an environment as CycloneDX JSON. It has no date, so one lock gives one text."""
    return _document(environment, locked, recipe.key, _read_contents(environment, locked, connections))


def remembered_sbom(
    environment: Environment, locked: Locked, recipe: Recipe, connections: Connections
) -> str:
    """Return the same as `sbom`. The store keeps what an edit to the user's code does not change."""
    parts = [__version__, environment.image, environment.base.debian, lock_in_image(environment, locked)]
    parts += [repr(environment.data), repr(locked.data)]
    for layer in environment.layers:
        parts += [layer.name, repr((layer.version, layer.settings.inputs, layer.settings.specs(PYPI)))]
        for project in layer.projects:
            parts += [project.name, version_of_folder(project, environment.variables), *project.requires]

    def write(file: BinaryIO) -> None:
        file.write(json.dumps(_read_contents(environment, locked, connections)).encode())

    contents = json.loads(connections.store.derive(digest("sbom", *parts), write).read_bytes())
    return _document(environment, locked, recipe.key, contents)


def sbom_of_lock(environment: Environment, locked: Locked, key: str) -> str:
    """Return an SBOM with only what the lock says, which needs no download. `key` is that of the recipe."""
    from envbuild.lock.graph import recorded_graph

    contents = _contents(environment, locked, recorded_graph(environment, locked), None)
    return _document(environment, locked, key, contents)


def _read_contents(environment: Environment, locked: Locked, connections: Connections) -> dict[str, Any]:
    # The graph is slow to import, and a remembered SBOM does not need it.
    from envbuild.lock.graph import dependency_graph

    fetcher = connections.fetcher
    # Their licences need the whole files. With those in the store, the graph rests on checked bytes.
    wheels = fetcher.missing(locked.section(PYPI.name).installed().values())
    fetcher.start(wheels)
    for file in wheels:
        fetcher.path(file)
    return _contents(environment, locked, dependency_graph(environment, locked, connections), fetcher)


def _contents(
    environment: Environment, locked: Locked, graph: "Graph", fetcher: Fetcher | None
) -> dict[str, Any]:
    """Return the document's components and dependencies."""
    system = locked.base.system if locked.base else f"debian {environment.base.debian}"
    packages = _packages(graph, fetcher, system)
    components = [_system(system), *packages.values()]
    if locked.base:
        components.append(_component("container", _BASE_IMAGE, locked.base.pinned))
    components += [_data(name, one, locked.data[name], fetcher) for name, one in environment.data.items()]
    by_reference = {one["bom-ref"]: one for one in sorted(components, key=_order)}

    dependencies: dict[str, set[str]] = {reference: set() for reference in by_reference}
    dependencies[environment.image] = set(by_reference)
    references = {key: packages[key]["bom-ref"] if key in packages else _BASE_IMAGE for key in graph}
    for key in packages:
        dependencies[references[key]].update(references[one.id] for one in graph[key].dependencies)
    return {
        "components": list(by_reference.values()),
        "dependencies": [
            _without_empty(dependsOn=sorted(needed), ref=reference)
            for reference, needed in sorted(dependencies.items())
        ],
    }


def _document(environment: Environment, locked: Locked, inputs: str, contents: Mapping[str, Any]) -> str:
    if base := locked.base:
        notice(
            "sbom-base-image",
            f"The base image {base.pinned} is listed as one component, without its packages",
        )
    image = _component(
        "container",
        environment.image,
        environment.image.rpartition(":")[0],
        version=environment.name,
        properties=_properties({INPUTS_LABEL: inputs}),
    )
    tool = _component("application", "envbuild", "envbuild", version=__version__)
    # Mounted data changes the document, though not the image.
    identity = " ".join([inputs, *(f"{name} {one.files}" for name, one in sorted(locked.data.items()))])
    document = {
        **contents,
        "metadata": {"component": image, "tools": {"components": [tool]}},
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, identity).urn,
        "version": 1,
        "$schema": _SCHEMA,
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
    }
    return json.dumps(document, indent=2) + "\n"


def _packages(graph: "Graph", fetcher: Fetcher | None, system: str) -> dict[str, Component]:
    """Return the component of each package that is not the base image's, by its id."""
    from envbuild.lock.graph import LOCAL

    found = {
        key: _component("library", f"project:{one.name}", one.name, version=one.version)
        for key, one in graph.items()
        if one.origin == LOCAL and not one.file
    }
    for source in SOURCES:
        files = {
            key: one.file.model_copy(update={"version": one.version})
            for key, one in graph.items()
            if one.file and one.source == source.name
        }
        descriptions = source.describe(list(files.values()), fetcher, system)
        for (key, file), description in zip(files.items(), descriptions, strict=True):
            found[key] = _package(file, graph[key].layer, description)
    return found


def _system(system: str) -> Component:
    name = system.partition(" ")[0] or "linux"
    return _component("operating-system", "system", name, version=release_number(system), description=system)


def _package(file: Artifact, layer: str, description: Description) -> Component:
    purl = str(description.purl)
    contained = [
        _component("library", f"{purl}#{one.name}", one.name, version=one.version, purl=str(one))
        for one in dict.fromkeys(description.contains)
    ]
    return _component(
        "library",
        purl,
        file.name,
        version=file.version,
        purl=purl,
        hashes=_hashes(file),
        licenses=_licences(description.licences),
        properties=_properties({"envbuild.layer": layer, **description.properties}),
        components=sorted(contained, key=_order),
    )


def _data(name: str, data: Data, locked: LockedData, fetcher: Fetcher | None) -> Component:
    """Return a model or a data set, with its files as nested components."""
    description = next(DATA_SOURCES[locked.request.source].describe(locked.files, fetcher, ""))
    properties = {"envbuild.path": f"{DATA}/{name}", "envbuild.mounted": str(not data.layer).lower()}
    return _component(
        "machine-learning-model" if is_model(locked.request) else "data",
        f"data:{name}",
        data.huggingface or name,
        version=description.purl.version,
        purl=str(description.purl),
        hashes=_hashes(locked.files[0]) if data.url else None,
        licenses=_licences(description.licences),
        properties=_properties(properties),
        components=[
            _component("file", f"data:{name}/{path}", path, hashes=_hashes(file))
            for path, file in sorted(locked.by_path.items())
        ],
    )


def _component(kind: str, reference: str, name: str, **fields: object) -> Component:
    return _without_empty(**{"type": kind, "bom-ref": reference, "name": name}, **fields)


def _without_empty(**fields: object) -> dict[str, Any]:
    return {key: value for key, value in sorted(fields.items()) if value}


def _order(component: Component) -> tuple[str, ...]:
    return component["type"], component["name"], component.get("version", ""), component["bom-ref"]


def _hashes(file: Artifact) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": file.sha256}]


def _properties(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in sorted(values.items())]


def _licences(declared: Iterable[str]) -> list[dict[str, Any]]:
    """Return each licence by its SPDX id, as an SPDX expression, or else by the name that was declared."""
    texts = set(declared)
    found: list[dict[str, Any]] = []
    for text in texts:
        try:
            expression = canonicalize_license_expression(text)
        except InvalidLicenseExpression:
            found.append({"license": {"name": text}})
            continue
        if _SPDX_ID.fullmatch(expression):
            found.append({"license": {"id": expression}})
        elif len(texts) == 1:
            found.append({"expression": expression})
        else:
            # CycloneDX allows an expression only if it is the sole entry.
            found.append({"license": {"name": text}})
    # Two spellings may name one licence.
    unique = {json.dumps(one): one for one in found}
    return [unique[key] for key in sorted(unique)]
