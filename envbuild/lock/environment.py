"""Bring one environment's entry up to date, changing only what has to change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.utils import canonicalize_name

from envbuild.base.progress import say
from envbuild.errors import InputError
from envbuild.lock import limits
from envbuild.lock.data import data_requests, lock_data
from envbuild.lock.encoding import encode_data_requests, encode_file_requests, encode_request
from envbuild.lock.model import BaseImage, Locked, LockedInput
from envbuild.lock.remains import Remains, files_to_keep
from envbuild.lock.requests import file_requests, request_for
from envbuild.lock.resolution import resolve_section, without_replaced
from envbuild.lock.resolvers import Resolvers
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.model import Group, Request, Section
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact


@dataclass(frozen=True)
class Upgrade:
    """The locked versions that the user wants replaced by the newest ones."""

    everything: bool = False
    packages: frozenset[str] = frozenset()

    @classmethod
    def of(cls, everything: bool, packages: Iterable[str]) -> "Upgrade | None":
        """Return the upgrade that the options ask for, or None if they ask for none."""
        names = frozenset(map(canonicalize_name, packages))
        return cls(everything, names) if everything or names else None

    def covers(self, file: Artifact) -> bool:
        return self.everything or canonicalize_name(file.name) in self.packages


def why_stale(environment: Environment, locked: Locked | None) -> str | None:
    """Describe the first thing that the matrix asks for and the lock lacks, or return None."""
    if locked is None:
        return "it is not in the lock"
    if environment.base.image != (locked.base and locked.base.reference):
        return f"its base is now {environment.base.image or environment.base.debian}"
    for source in PACKAGE_SOURCES:
        section, request = locked.section(source.name), request_for(source, environment, locked)
        if locked.is_before_0_3 and isinstance(request, CondaRequest):
            request = request.as_recorded_before_0_3(section)
        change = _describe_change(section, request) or request.why_unfit(section)
        if change := change or limits.why_stale(request, section, locked):
            return change
    old = encode_data_requests(locked.data_requests)
    if change := encode_data_requests(data_requests(environment)).difference(old):
        return change
    old = encode_file_requests(locked.input_requests)
    return encode_file_requests(file_requests(environment)).difference(old)


def lock_environment(
    environment: Environment,
    old: Locked | None,
    siblings: Sequence[Locked],
    upgrade: Upgrade,
    resolvers: Resolvers,
    remains: Mapping[str, Sequence[Remains]] | None = None,
    *,
    counterparts: Sequence[Locked] = (),
) -> Locked:
    """Return an up-to-date entry for the environment, resolving only what has changed since `old`.

    `siblings` are the entries of other environments. Reusing their files lets the images share layers.
    `remains` holds what is left of the entry's sections, by source, if the lock was damaged.
    `counterparts` are the environment's entries for its other platforms, whose versions are preferred.
    """
    old = old or Locked({})
    data = lock_data(environment, old, [*counterparts, *siblings], upgrade.covers, resolvers)
    siblings = [one for one in siblings if one.platform == environment.platform]
    base = _base(environment, old, siblings, upgrade, resolvers)
    sections: dict[str, Section] = {}
    known_limits: list[str] = []
    has_new_limit = False
    for source in PACKAGE_SOURCES:
        name = source.name
        request = request_for(source, environment, Locked(sections, base=base))
        if not request.specs:
            continue
        before = old.section(name)
        others = [sibling.section(name) for sibling in siblings]
        left = (remains or {}).get(name, ())
        equal = (
            one
            for one in others
            if not (_describe_change(one, request) or request.why_unfit(one) or limits.broken(request, one))
        )
        is_current = not _describe_change(before, request) or request.is_answered_by(before)
        if limits.broken(request, before, old.limits):
            is_current, has_new_limit = False, True
        known_limits += limits.names(request)
        if is_current and not request.why_unfit(before) and not any(map(upgrade.covers, before.files())):
            sections[name] = replace(before, request=request)
        elif not before.groups and (
            shared := next((one for one in equal if all(part.is_within(one) for part in left)), None)
        ):
            sections[name] = shared
        else:
            say(f"{environment.key}: resolving {name} packages")
            own = (
                [*before.installed().values(), *before.files()]
                if request.keeps_versions_of(before.request)
                else []
            )
            own += files_to_keep(left, name, request, partial(resolvers.packages, source, base=base))
            preferred = [file for file in own if not upgrade.covers(file)]
            for section in (one.section(name) for one in counterparts):
                if request.takes_versions_across_platforms and request.keeps_versions_of(section.request):
                    preferred += [*section.installed().values(), *section.files()]
            preferred += _shared_files(others, request)
            below = Locked(sections, base=base)
            sections[name] = resolve_section(
                source, environment, below, [before, *others], preferred, resolvers
            )
    inputs = _inputs(environment, old, siblings, upgrade, resolvers)
    locked = replace(old, sections=without_replaced(sections), base=base, inputs=inputs, data=data)
    if has_new_limit or locked != old:
        locked = replace(locked, limits=tuple(sorted(known_limits)))
    _check_rules(environment, locked)
    return locked


def _describe_change(section: Section, request: Request) -> str | None:
    return encode_request(request).difference(encode_request(section.request))


def _base(
    environment: Environment, old: Locked, siblings: Sequence[Locked], upgrade: Upgrade, resolvers: Resolvers
) -> BaseImage | None:
    """Return the pinned base image, if there is one. An existing pin is reused where possible."""
    if not (reference := environment.base.image):
        return None
    known = (one.base for one in (siblings if upgrade.everything else (old, *siblings)))
    kept = next((base for base in known if base and base.reference == reference), None)
    return kept or resolvers.base_image(reference, environment.platform, refresh=upgrade.everything)


def _shared_files(others: Iterable[Section], request: Request) -> Iterator[Artifact]:
    """Yield the files that other environments locked for a layer with exactly the same specs."""
    for other in others:
        for group, files in other.groups.items() if request.shares_files_with(other.request) else ():
            layer = Group.installed(group.owner)
            if layer in request.specs and other.request.specs.get(layer) == request.specs[layer]:
                yield from files


def _inputs(
    environment: Environment, old: Locked, siblings: Sequence[Locked], upgrade: Upgrade, resolvers: Resolvers
) -> dict[Group, LockedInput]:
    """Lock the environment's single files, reusing those that it or a sibling has already locked."""
    requests = file_requests(environment)
    # Later entries of `known` replace earlier ones. So the environment's own file has priority, followed by
    # that of the first sibling with exactly the same inputs.
    equal = [one for one in siblings if one.input_requests == requests]
    reusable = [*siblings, *equal[:1]] if not old.inputs else siblings
    known = {one.request: one.file for sibling in reusable for one in sibling.inputs.values()}
    kept = {group: one for group, one in old.inputs.items() if not upgrade.covers(one.file)}
    known |= {one.request: one.file for one in kept.values()}
    inputs = {}
    for group, request in requests.items():
        if group in kept and kept[group].request == request:
            inputs[group] = kept[group]
            continue
        if request not in known:
            known[request] = resolvers.file(request, group.name)
        inputs[group] = LockedInput(request, known[request])
    return inputs


def _check_rules(environment: Environment, locked: Locked) -> None:
    """Raise InputError if a component resolved to a version outside the range that it was planned for.

    Rules are applied to the version in the matrix, which may be partial, before the exact one is known.
    """
    for layer in environment.layers:
        version = locked.version_of(layer)
        for allowed in layer.allowed:
            if version and not version_ranges.overlaps(version, allowed):
                raise InputError(
                    f"{environment.key}: {layer.name} {layer.version} resolves to {version}, "
                    f"but was planned as {version_ranges.describe(allowed)}",
                    f"Write a fuller version, such as '{layer.name}: {version}'.",
                )
