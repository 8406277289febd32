"""Choose the registry, and name an environment's image in it."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from envbuild.base import logs
from envbuild.base.hashing import digest
from envbuild.base.parsing.text import place_of
from envbuild.engine.reference import Reference
from envbuild.errors import InputError
from envbuild.plan.model import Environment, Plan
from envbuild.workspace import Workspace

VARIABLE = "ENVBUILD_REGISTRY"

_ENVIRONMENT = "{env}"
_HASH_LENGTH = 16
_HASH = re.compile(f"[0-9a-f]{{{_HASH_LENGTH}}}")
_LONGEST_TAG = 128
_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_HOST = re.compile(rf"({_LABEL}(\.{_LABEL})*|\[[0-9a-f:]+\])(:[0-9]{{1,5}})?")
_FOLDER = re.compile(r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*")
_TAG = re.compile(rf"\w[\w.-]{{0,{_LONGEST_TAG - 1}}}", re.ASCII)


def registry_of(workspace: Workspace, given: str | None) -> str | None:
    """Return the registry from `--registry` (`given`), ENVBUILD_REGISTRY or the matrix, in that order."""
    if given is not None:
        return parse_registry(given, "--registry")
    if from_variable := os.environ.get(VARIABLE):
        return parse_registry(from_variable, VARIABLE)
    if not (written := workspace.matrix.spec.registry):
        return None
    registry = parse_registry(written, str(place_of(written)))
    # The user's login goes there.
    workspace.require_trust(with_registry=True)
    return registry


def required_registry(workspace: Workspace, given: str | None) -> str:
    if registry := registry_of(workspace, given):
        return registry
    raise InputError(
        "no registry is set",
        f"Give --registry HOST/PATH, set {VARIABLE}, or write 'registry:' in the matrix.",
    )


def parse_registry(text: str, origin: str) -> str:
    """Validate a registry's address, and return it as HOST/PATH. `origin` names its setting in errors."""
    if re.search("[@?]", text):
        # The text is not echoed, since it may hold a password.
        raise InputError(
            f"{origin}: a registry's address cannot hold a login",
            "Write HOST/PATH, and log in with `docker login HOST`.",
        )
    # A GitHub owner's name may have capitals, but its registry path is in lower case.
    registry = re.sub("^https?://", "", text.strip().lower()).rstrip("/")
    host, *folders = registry.split("/")
    if not _HOST.fullmatch(host) or not all(map(_FOLDER.fullmatch, folders)):
        raise InputError(
            f"{origin}: {text!r} is not a registry",
            "Write it like ghcr.io/team or localhost:5000, with no image name or tag.",
        )
    if host != "localhost" and not re.search("[.:]", host):
        # An engine would read this as a Docker Hub account, and the image could be published there by
        # accident.
        raise InputError(
            f"{origin}: '{registry}' names no host",
            f"For Docker Hub write docker.io/{registry}; for a machine of yours, add its domain or port.",
        )
    return registry


class PublishedName(NamedTuple):
    """A published image, as a user names it."""

    repository: str
    reference: str
    """Its tag or its digest."""

    @property
    def has_digest(self) -> bool:
        return ":" in self.reference

    def __str__(self) -> str:
        return f"{self.repository}{'@' if self.has_digest else ':'}{self.reference}"


def parse_name(text: str) -> PublishedName:
    """Parse HOST/PATH/NAME with :TAG, @DIGEST or both. As with Docker, a digest wins over a tag."""
    text = re.sub("^(docker|https?)://", "", text.strip())
    rest, at, pinned = text.partition("@")
    if at and not re.fullmatch("sha256:[0-9a-f]{64}", pinned):
        # The text is not echoed, since it may hold a password.
        raise InputError(
            "in an image's name, @ must be followed by sha256: and 64 hex digits",
            "Give the whole digest. For a login, run `docker login HOST`.",
        )
    host, _, path = rest.partition("/")
    path, colon, tag = path.partition(":")
    host, path = host.lower(), path.lower()
    is_valid = _HOST.fullmatch(host) and all(map(_FOLDER.fullmatch, path.split("/")))
    # Without a host and a tag, it is more likely a script or a test than an image on Docker Hub.
    is_path = not (colon or at or host == "localhost" or re.search("[.:]", host))
    if not is_valid or is_path or (colon and not _TAG.fullmatch(tag)):
        raise InputError(
            f"{logs.shorten(rest)!r} is neither an environment nor a published image",
            "Write an image like ghcr.io/team/app:cpu, and put -- before a command.",
        )
    return PublishedName(parse_registry(f"{host}/{path}", "the image's name"), pinned or tag or "latest")


def moving(registry: str, environment: Environment) -> Reference:
    """Return the reference whose tag always points to the environment's newest push."""
    return Reference(f"{registry}/{environment.image.rpartition(':')[0]}", environment.name)


def immutable(registry: str, environment: Environment, inputs: str) -> Reference:
    """Return the reference whose tag identifies one build. `inputs` is the recipe's key."""
    return Reference(moving(registry, environment).repository, immutable_tag(environment, inputs))


def immutable_tag(environment: Environment, inputs: str) -> str:
    name = environment.name[: _LONGEST_TAG - _HASH_LENGTH - 1]
    return f"{name}-{inputs[:_HASH_LENGTH]}"


def chosen(registry: str, environment: Environment, tags: Iterable[str]) -> list[Reference]:
    """Return the references for the tags of `push --tag`."""
    own = moving(registry, environment)
    filled = dict.fromkeys(tag.replace(_ENVIRONMENT, environment.name) for tag in tags)
    return [Reference(own.repository, tag) for tag in filled if tag != own.tag]


def check_chosen(tags: Iterable[str], pushed: Sequence[Environment], plan: Plan) -> None:
    """Raise InputError unless each tag of `push --tag` names one image, and is none of envbuild's own."""
    owners: dict[str, str] = {}
    for environment in pushed:
        for tag in (one.tag for one in chosen("", environment, tags)):
            if not _TAG.fullmatch(tag):
                way_out = f"A tag has up to {_LONGEST_TAG} letters, digits, '_', '.' and '-', like v1.2."
                raise InputError(f"--tag: {tag!r} is not a tag", way_out)
            start = re.sub(f"(-index)?-{_HASH.pattern}$", "", tag)
            if start in plan.environments or re.fullmatch(rf"{_HASH.pattern}|sha256-\w{{64}}.*", tag):
                raise InputError(
                    f"--tag: '{tag}' has the form of one of envbuild's own tags", "Choose another."
                )
            if owners.setdefault(tag, environment.name) != environment.name:
                raise InputError(
                    f"--tag: '{tag}' cannot name both {owners[tag]} and {environment.name}",
                    f"Name one environment, or write --tag '{_ENVIRONMENT}-{tag}'.",
                )


def hash_in(tag: str, environment: Environment) -> str | None:
    """Return the hash at the end of a tag, or None if it is not one of the environment's immutable tags."""
    ending = tag[-_HASH_LENGTH:]
    return ending if _HASH.fullmatch(ending) and tag == immutable_tag(environment, ending) else None


def immutable_index(registry: str, environment: Environment, inputs: Iterable[str]) -> Reference:
    """Return the reference whose tag identifies the index of these builds, one for each platform."""
    ending = f"-index-{digest(*sorted(inputs))[:_HASH_LENGTH]}"
    name = environment.name[: _LONGEST_TAG - len(ending)]
    return Reference(moving(registry, environment).repository, name + ending)


def from_tag(registry: str, environment: Environment, tag: str) -> Reference:
    """Return the reference for a whole tag, or for just the hash at the end of an immutable tag."""
    if _HASH.fullmatch(tag):
        return immutable(registry, environment, tag)
    if not _TAG.fullmatch(tag):
        raise InputError(f"{tag!r} is not a tag", f"Write it like {environment.name}-0123456789abcdef.")
    return Reference(moving(registry, environment).repository, tag)
