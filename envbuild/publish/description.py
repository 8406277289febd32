"""The description that `push` attaches to an image: what `run` and `test` need, and the image does not hold.

Adding a check must not change an image's ID, so the checks travel beside it. A description has none of the
project's files, and none of the publisher's paths or logins. To whoever reads it, it is a stranger's.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from envbuild.base import paths
from envbuild.base.parsing.text import file_named
from envbuild.engine.resources import Volume, parse_gpus
from envbuild.lock import file as lock_file
from envbuild.lock.cuda import cuda_versions
from envbuild.lock.model import Locked
from envbuild.matrix.check import Check
from envbuild.matrix.host import Host
from envbuild.matrix.load import ComponentCatalogue
from envbuild.net.urls import has_credentials, has_login
from envbuild.plan.logins import holds_login
from envbuild.plan.model import COMPONENT_SUFFIX, Environment, OwnHost
from envbuild.plan.planner import BUILT_IN_CHECKS
from envbuild.publish.outline import (
    FOR_CHECKS,
    Hash,
    Outline,
    SavedCheck,
    SavedLayer,
    load_environment,
    restore_program,
    save_outline,
    validate_lock,
)
from envbuild.render.activation import NO_USER_SITE
from envbuild.sources.model import BASE, Group, Role
from envbuild.store.artifact import Artifact, is_relative_path
from envbuild.store.blobs import Store

PREDICATE_TYPE = "urn:envbuild:environment:v1"

Lack = Literal["files", "input", "login", "description"]
_REASONS: dict[Lack, str] = {
    "files": "needs files from the project, which are not published",
    "input": "needs an input from a private address, which is not published",
    "login": "has a password in its command, which is not published",
    "description": "stands for the checks of its matrix, which are not known without a description",
}
_WORD = re.compile(r"\w[\w.+-]*")
_Target = Annotated[str, Field(pattern=r"^/[^\x00-\x1f\x7f-\x9f]+$")]


class _SavedHost(BaseModel):
    """The environment's own `host`, without what its layers have."""

    ports: list[str] = []
    gpus: str | None = None
    shm_size: str | None = None
    volumes: list[tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]+$")], _Target, bool]] = []
    """The name of each of the engine's volumes, its place in the container, and whether it is read-only."""
    folders: list[_Target] = []
    """Where the matrix mounts the publisher's own folders, which are not named."""


class Description(Outline):
    """An environment's outline, with all that it refers to."""

    host: _SavedHost = _SavedHost()
    lock: str | None = None
    """The part of the lock that the image may lack: checks' inputs, stand-ins and mounted data."""
    programs: dict[Hash, str] = Field(default_factory=dict)
    """The text of the checks' files, all of which ship with envbuild."""
    withheld: dict[str, Lack] = Field(default_factory=dict)
    """What is missing for each of the checks of which it has only the name."""


class Statement(BaseModel):
    """The in-toto statement that a description is attached as."""

    predicate: Description


def describe(environment: Environment, locked: Locked) -> dict[str, Any]:
    """Return an environment's description as JSON. The same matrix and lock give the same one."""
    withheld = {one.name: lack for one in environment.checks if (lack := _lack(one, environment, locked))}
    checks = (Check(name=one.name, run="") if one.name in withheld else one for one in environment.checks)
    programs: dict[str, str] = {}

    def add(content: bytes | Path) -> str:
        text = content if isinstance(content, bytes) else content.read_bytes()
        programs[sha256 := hashlib.sha256(text).hexdigest()] = text.decode()
        return sha256

    outline = save_outline(replace(environment, checks=tuple(checks)), add)
    # An earlier release's image may be older than a component's stand-in.
    stand_ins = {Group.input(one.name, name) for one in environment.layers for name in one.settings.stand_ins}
    rest = Locked(
        {},
        inputs={
            group: one
            for group, one in locked.inputs.items()
            if group in stand_ins or (group.role is Role.CHECK and group.owner not in withheld)
        },
        data={name: locked.data[name] for name in environment.mounted_data},
    )
    description = Description(
        **dict(outline),
        host=_save_host(environment.host),
        lock=lock_file.dumps({environment.key: rest}),
        programs=programs,
        withheld=withheld,
    )
    return description.model_dump(mode="json")


def _lack(check: Check, environment: Environment, locked: Locked) -> Lack | None:
    """Return what a check needs that must not be published, if there is anything."""
    if check.project or not all(paths.is_shipped(file_named(name).resolve()) for name in check.files):
        return "files"
    for name in check.inputs:
        one = locked.inputs[Group.check(check.name, name)]
        is_own = one.file.repository in environment.repositories.addresses
        has_address = "://" in one.request.spec and one.request.spec != one.file.direct_url
        if is_own or has_address or not _is_remote(one.file) or has_credentials(one.file.direct_url or ""):
            return "input"
    return "login" if holds_login(check.run) else None


def _save_host(host: OwnHost) -> _SavedHost:
    # Another machine has other devices, so only their number is kept.
    gpus = len(host.gpus) if isinstance(host.gpus, tuple) else host.gpus
    return _SavedHost(
        ports=list(host.ports),
        gpus=None if gpus is None else str(gpus),
        shm_size=host.shm_size,
        volumes=[(one.source, one.target, one.read_only) for one in host.volumes if one.named],
        folders=[one.target for one in host.volumes if not one.named],
    )


def description_of_lock(title: str, locked: Locked, variables: Mapping[str, str]) -> Description:
    """Return what an image's lock and variables tell, for an image that has no description."""
    groups = [group for one in locked.sections.values() for group in one.request.specs]
    groups += (group for group in locked.inputs if group.role is Role.INPUT)
    layers = [
        SavedLayer(
            name=name,
            version=None,
            traits=_traits_of_shipped(name, locked),
            projects=[one.name for one in groups if one.name and one == Group.build(name, one.name)],
        )
        for name in dict.fromkeys([BASE, *(group.owner for group in groups)])
    ]
    if "NVIDIA_VISIBLE_DEVICES" in variables or cuda_versions(locked):
        layers[0].traits["host"] = {"gpu": {}}
    unknown = "others"
    return Description(
        image=title,
        platform=str(locked.platform),
        # `run` would take this one for the matrix's own choice, and envbuild sets it in most images.
        variables={name: value for name, value in variables.items() if name != NO_USER_SITE},
        layers=layers,
        checks=[SavedCheck(settings={"name": unknown, "run": ""}, files={})],
        data={
            name: {one.request.source: one.request.spec, "layer": True} for name, one in locked.data.items()
        },
        withheld={unknown: "description"},
    )


def _traits_of_shipped(layer: str, locked: Locked) -> dict[str, object]:
    """Return how the shipped component of a layer's name does without the host's libraries."""
    component = ComponentCatalogue(paths.MATRICES / "components").get(layer.removesuffix(COMPONENT_SUFFIX))
    if not component or any(Group.input(layer, name) not in locked.inputs for name in component.stand_ins):
        return {}
    return component.model_dump(include={"host_libraries", "stand_ins"}, exclude_defaults=True)


def load_description(
    name: str, description: Description, in_image: Locked, store: Store
) -> tuple[Environment, Locked]:
    """Return the environment and its whole lock. `in_image` is the part that the image holds.

    Raises ValueError, LookupError or InputError if envbuild could not have written the description.
    """
    for layer in description.layers:
        words = [layer.name, layer.version or "none", *layer.projects]
        if not all(map(_WORD.fullmatch, words)) or not FOR_CHECKS.issuperset(layer.traits):
            raise ValueError(f"the layer {layer.name!r} has a name or a setting that it cannot have")
    environment = load_environment(
        name,
        description,
        lambda file, sha256: restore_program(store, file, description.programs[sha256].encode()),
    )
    names = [*BUILT_IN_CHECKS, *(check.name for check in environment.checks)]
    if len(names) != len(set(names)):
        raise ValueError("two checks have the same name")
    rest = Locked({})
    if description.lock:
        (rest,) = lock_file.loads(description.lock, "its lock").values()
    locked = replace(in_image, inputs={**rest.inputs, **in_image.inputs}, data={**rest.data, **in_image.data})
    validate_lock(environment, locked)
    if locked.base and any(package.count("=") != 2 for package in locked.base.conda):
        raise ValueError("its lock has a package of the base image without its version and build")
    for file in downloads(environment, locked):
        if not _is_remote(file):
            raise ValueError(f"it takes {file.filename!r} from this machine, and not from a server")
    return replace(environment, host=_load_host(description.host)), locked


def _load_host(saved: _SavedHost) -> OwnHost:
    host = Host.model_validate(saved.model_dump(include={"ports", "gpus", "shm_size"}))
    return OwnHost(
        tuple(Volume(*one, named=True) for one in saved.volumes),
        host.ports,
        None if host.gpus is None else parse_gpus(host.gpus),
        host.shm_size,
    )


def why_skipped(environment: Environment, withheld: Mapping[str, Lack]) -> dict[str, str]:
    """Return why each check cannot run that is withheld, or that comes after one."""
    reasons: dict[str, str] = {}
    for check in environment.checks:
        if lack := "files" if check.project else withheld.get(check.name):
            reasons[check.name] = _REASONS[lack]
        elif earlier := next((name for name in check.after if name in reasons), None):
            reasons[check.name] = f"needs {earlier}, which {reasons[earlier]}"
    return {name: f"it {reason}" for name, reason in reasons.items()}


def downloads(environment: Environment, locked: Locked) -> Iterator[Artifact]:
    """Yield the locked files that the environment's containers are given. No others are ever fetched."""
    for layer in environment.layers:
        yield from (locked.input(layer.name, name) for name in layer.settings.stand_ins)
    for check in environment.checks:
        yield from (locked.inputs[Group.check(check.name, name)].file for name in check.inputs)
    for name in environment.mounted_data:
        yield from locked.data[name].files


def _is_remote(file: Artifact) -> bool:
    """Return whether a file is at a web address, or inside a repository that has a plain name."""
    if file.url or file.commit:
        return False
    if file.direct_url:
        return bool(re.match("https?://", file.direct_url)) and not has_login(file.direct_url)
    return all(map(_WORD.fullmatch, file.repository.split("/"))) and is_relative_path(file.path)
