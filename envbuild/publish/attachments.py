"""What `push` attaches to an image, and how it is read again. None of it is part of the image."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from envbuild.base.diagnostics import notice, warn
from envbuild.check.result import CheckResult
from envbuild.check.selection import check_names
from envbuild.errors import EnvbuildError, HostError
from envbuild.plan.model import Environment
from envbuild.publish import check_results, description, provenance
from envbuild.registry.client import Repository
from envbuild.registry.manifests import Descriptor
from envbuild.registry.referrers import Kind, Referrers
from envbuild.workspace import Workspace

# GitLab's registry refuses any type that is not on its list, so only widely known ones are used.
_IN_TOTO = "application/vnd.in-toto+json"
_PREDICATE = "in-toto.io/predicate-type"
SBOM = Kind("sbom.cdx.json", "application/vnd.cyclonedx+json")
CHECKS = Kind("checks.json", _IN_TOTO, ((_PREDICATE, check_results.PREDICATE_TYPE),))
PROVENANCE = Kind("provenance.json", _IN_TOTO, ((_PREDICATE, provenance.PREDICATE_TYPE),))
DESCRIPTION = Kind("environment.json", _IN_TOTO, ((_PREDICATE, description.PREDICATE_TYPE),), 16 << 20)


@dataclass(frozen=True)
class Prepared:
    """An image's attachments, as far as they can be made before its manifest's digest is known."""

    image: str
    documents: Mapping[Kind, bytes]
    predicates: Mapping[Kind, dict[str, Any]]
    """What the in-toto statements say of the image."""
    make_sbom: Callable[[], dict[Kind, bytes]] | None
    """Set for an image that was not built here, whose SBOM would need its packages downloaded."""


def prepare(
    workspace: Workspace, environment: Environment, image_id: str, results: Sequence[CheckResult]
) -> Prepared:
    """Make the attachments of the environment's current image. This needs no registry and no engine."""
    names = check_names(environment, workspace.lock[environment.key])
    predicates = {CHECKS: check_results.check_results(names, results, workspace.recipe(environment).key)}
    predicates[DESCRIPTION] = description.describe(environment, workspace.lock[environment.key])
    documents: dict[Kind, bytes] = {}
    make_sbom = partial(_sbom, workspace, environment)
    if built := provenance.provenance(workspace, environment, image_id):
        predicates[PROVENANCE] = built
        documents |= make_sbom()
    return Prepared(environment.image, documents, predicates, None if built else make_sbom)


def _sbom(workspace: Workspace, environment: Environment) -> dict[Kind, bytes]:
    from envbuild.image.sbom import remembered_sbom

    locked, recipe = workspace.lock[environment.key], workspace.recipe(environment)
    try:
        return {SBOM: remembered_sbom(environment, locked, recipe, workspace.connections).encode()}
    except EnvbuildError as error:
        warn("not-attached", f"{environment.image} gets no {SBOM.title}: {error.cause}")
        return {}


def attach_all(repository: Repository, subject: Descriptor, prepared: Prepared) -> dict[str, str]:
    """Attach the documents to an image's manifest, and return their manifests' digests by their titles.

    What the registry refuses is warned of. If it cannot be reached, this raises HostError.
    """
    referrers = Referrers(repository, subject)
    documents = dict(prepared.documents)
    if prepared.make_sbom and not SBOM.newest(referrers.listed):
        documents |= prepared.make_sbom()
    if PROVENANCE not in prepared.predicates and not PROVENANCE.newest(referrers.listed):
        notice("no-provenance", f"{prepared.image} was not built here, so it gets no provenance.")
    algorithm, _, value = subject.digest.partition(":")
    for kind, predicate in prepared.predicates.items():
        statement = {
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": repository.name, "digest": {algorithm: value}}],
            "predicateType": dict(kind.annotations)[_PREDICATE],
            "predicate": predicate,
        }
        documents[kind] = json.dumps(statement, indent=2).encode() + b"\n"
    attached: dict[str, str] = {}
    refused: dict[str, list[str]] = {}
    for kind, result in referrers.attach(documents).items():
        if isinstance(result, Descriptor):
            attached[kind.title] = result.digest
        else:
            earlier = " (the registry still lists an earlier one)" if kind.newest(referrers.listed) else ""
            refused.setdefault(result.cause, []).append(kind.title + earlier)
    for cause, titles in refused.items():
        warn("not-attached", f"{prepared.image} is published without {', '.join(titles)}: {cause}")
    return attached


def attached(repository: Repository, subject: Descriptor, kind: Kind) -> bytes | None:
    """Return an image's newest document of a kind, such as SBOM, or None. It is the publisher's word."""
    return Referrers(repository, subject, kind.artifact_type).read(kind)


def publisher_checks(repository: Repository, subject: Descriptor) -> tuple[check_results.Claim, ...] | None:
    """Return what an image's publisher says of its checks, or None if that is not known."""
    try:
        text = attached(repository, subject, CHECKS)
        return repository.parse(check_results.Statement, text).predicate.envbuild_checks if text else None
    except HostError as error:
        warn("checks-unreadable", f"the publisher's check results could not be read: {error.cause}")
        return None
