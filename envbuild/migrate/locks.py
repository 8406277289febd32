"""Turn the lock entries that another release wrote into today's, in memory and without the network.

Upgrading envbuild outdates no lock, though its components and tools may have come to ask for more. These
rules name no component, so one that changes needs no code here:

- A single file that an entry lacks is the one in envbuild's own locks, since a script or a check needs it.
- A package that an entry lacks is left out, since it would have to be resolved with the others.
- A wheel that was locked from an index stays, if a table of releases has come to give its address.
- A shipped limit does not count.

Whatever else differs is taken for the user's change, and leaves the entry out of date.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from envbuild import __version__
from envbuild.base import paths
from envbuild.base.parsing.text import is_shipped_text
from envbuild.errors import InputError
from envbuild.lock import file as lock_file
from envbuild.lock import limits
from envbuild.lock.environment import describe_change
from envbuild.lock.model import Locked, LockedInput, Migration
from envbuild.lock.requests import file_requests, request_for
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment, Layer, Plan
from envbuild.plan.releases import WHEEL
from envbuild.render.recipe import is_own_component, recipe_digests
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest, digest_of_hashes
from envbuild.sources.conda.spec import package_name
from envbuild.sources.model import FileRequest, Group, Request, Role, Section
from envbuild.sources.pypi import PYPI
from envbuild.sources.pypi.request import PypiRequest
from envbuild.sources.pypi.spec import parse_pip
from envbuild.sources.registry import PACKAGE_SOURCES
from envbuild.store.artifact import Artifact

# These recorded no limits, no digest of the user's components, and only some hashes of conda packages. They
# also took the best version of a Python package, whichever index had it.
_FIRST_RELEASES = ("0.1.0", "0.2.0")


def migrated(lock: Mapping[str, Locked], plan: Plan) -> dict[str, Locked]:
    """Return a lock with the entries of other releases migrated. Each is still written as it was read."""
    result = dict(lock)
    for key, locked in lock.items():
        if locked.made_by != __version__ and key in plan.by_key:
            # The mistake is reported by whatever needs this entry.
            with suppress(InputError):
                result[key] = _migrated(plan.by_key[key], locked.stored)
    return result


def has_gained_files(locked: Locked) -> bool:
    """Return whether today's image is made from a file that an image of the entry's own release lacks."""
    inputs = {one.file.sha256 for group, one in locked.inputs.items() if group.role is Role.INPUT}
    return not inputs.issubset(file.sha256 for file in locked.stored.files())


def without_gained_layers(environment: Environment, locked: Locked) -> Environment:
    """Return the environment as the entry's own release built it, before it gained any component."""
    gained = {group.owner for group in locked.inputs if group.role is Role.INPUT}
    gained -= {group.owner for group, _ in locked.stored.entries()}
    variables = dict(environment.variables)
    for layer in environment.layers:
        if layer.name in gained:
            # A search path keeps the entries that other layers gave it.
            for name, value in layer.settings.env.items():
                rest = [entry for entry in variables.pop(name).split(":") if entry not in value.split(":")]
                if rest:
                    variables[name] = ":".join(rest)
    layers = tuple(layer for layer in environment.layers if layer.name not in gained)
    return replace(environment, layers=layers, variables=variables)


def _migrated(environment: Environment, stored: Locked) -> Locked:
    is_first = stored.made_by in _FIRST_RELEASES
    layers = _shipped_layers(environment, stored)
    locked = _with_conda_hashes(environment, stored) if is_first else stored
    for layer in layers:
        locked = _with_wheel_as_input(environment, layer, locked)
    has_moved_wheel = locked.inputs != stored.inputs
    locked, files = _with_gained_files(environment, layers, locked)
    locked, packages = _without_gained_packages(environment, layers, locked)
    locked = replace(locked, limits=(*stored.limits, *_excused_limits(environment, locked)))
    if locked == stored and not is_first:
        return stored
    recipe, own_components = recipe_digests(environment)
    pip = stored.section(PYPI.name).request
    migration = Migration(
        stored,
        # Locking the entry again would replace its wheel, which no addition is worth.
        additions=() if has_moved_wheel else (*files, *packages),
        may_hold_namesakes=is_first and isinstance(pip, PypiRequest) and bool(pip.options.extra_indexes),
    )
    # Only the release that made the entry can compute its `recipe`. So where it recorded nothing else about
    # the user's components, they are taken to be unchanged.
    own_components = own_components if is_first else stored.own_components
    return replace(locked, recipe=recipe, own_components=own_components, migration=migration)


def _shipped_layers(environment: Environment, stored: Locked) -> list[Layer]:
    """Return the layers of shipped components, less those that the user may have added since the entry."""
    shipped = [layer for layer in environment.layers if layer.version and not is_own_component(layer)]
    known = {group.owner for group in stored.inputs}
    known |= {group.owner for section in stored.sections.values() for group in section.request.specs}
    required = {name for layer in shipped if layer.name in known for name in layer.settings.requires}
    known |= required.difference(environment.origin.choice if environment.origin else ())
    return [layer for layer in shipped if layer.name in known]


def _with_section(locked: Locked, source: str, section: Section) -> Locked:
    return replace(locked, sections={**locked.sections, source: section})


def _with_conda_hashes(environment: Environment, locked: Locked) -> Locked:
    """Record the hashes that follow conda packages' addresses, unless the locked files contradict one.

    A lock has no MD5 to compare with.
    """
    section, request = locked.section(CONDA.name), request_for(CONDA, environment, locked)
    if not isinstance(request, CondaRequest) or not isinstance(section.request, CondaRequest):
        return locked
    if section.request.hashes != digest_of_hashes(one for one in request.listed if not one.has_address):
        return locked
    sha256s = {file.filename: file.sha256 for file in section.files()}
    for one in request.listed:
        if len(one.digest) == 64 and sha256s.get(one.filename, one.digest) != one.digest:
            return locked
    recorded = replace(section.request, hashes=request.hashes)
    return _with_section(locked, CONDA.name, Section(recorded, section.groups))


def _with_wheel_as_input(environment: Environment, layer: Layer, locked: Locked) -> Locked:
    """Make a component's main package its input, if the version that was asked for is the same."""
    group, installed = Group.input(layer.name, WHEEL), Group.installed(layer.name)
    declared = layer.settings.inputs.get(WHEEL)
    if not declared or not declared.install or group in locked.inputs or not environment.origin:
        return locked
    request, section = file_requests(environment)[group], locked.section(PYPI.name)
    files, specs = section.groups.get(installed, ()), section.request.specs.get(installed, ())
    name, _ = limits.wheel_at(request.spec) or ("", "")
    version = environment.origin.choice.get(layer.name) or layer.version
    main = name if not version or version == version_ranges.LATEST else PYPI.spec_for(name, version)
    wheel = next((file for file in files if file.name == name), None)
    if not wheel or main not in specs:
        return locked
    # The wheel's requirements were resolved with it, so they are among the other files.
    recorded = replace(
        section.request,
        specs={**section.request.specs, installed: tuple(one for one in specs if one != main)},
    )
    groups = {**section.groups, installed: tuple(file for file in files if file != wheel)}
    locked = _with_section(locked, PYPI.name, Section(recorded, groups))
    return replace(locked, inputs={**locked.inputs, group: LockedInput(request, wheel)})


def _with_gained_files(
    environment: Environment, layers: list[Layer], locked: Locked
) -> tuple[Locked, list[str]]:
    """Add the single files that envbuild has come to ask for. Also return their owners' names."""
    names = {layer.name for layer in layers}
    checks = {check.name for check in environment.checks if is_shipped_text(check.name)}
    inputs, owners = dict(locked.inputs), []
    for group, request in file_requests(environment).items():
        if group.role is Role.TOOL:
            is_gained = group not in inputs or inputs[group].request != request
        else:
            is_gained = group not in inputs and group.owner in (checks if group.role is Role.CHECK else names)
        if is_gained and (file := _shipped_files().get(request)):
            inputs[group] = LockedInput(request, file)
            owners.append(f"{group.owner}/{group.name}")
    return replace(locked, inputs=inputs), owners


@cache
def _shipped_files() -> dict[FileRequest, Artifact]:
    locks = map(lock_file.read_lock, sorted(paths.MATRICES.glob("*.lock")))
    entries = [entry for lock in locks for entry in lock.values()]
    return {one.request: one.file for entry in entries for one in entry.inputs.values()}


def _without_gained_packages(
    environment: Environment, layers: list[Layer], locked: Locked
) -> tuple[Locked, list[str]]:
    """Record today's requests where they only add to shipped components. Also return what they add."""
    # A component that has no locked file at all would not be in the image, and so would fail its checks.
    names = {layer.name for layer in layers} & {group.owner for group, _ in locked.entries()}
    left_out = []
    for source in PACKAGE_SOURCES:
        section, request = locked.section(source.name), request_for(source, environment, locked)
        earlier, gained = {}, []
        for group, specs in request.specs.items():
            if group.owner in names:
                recorded = section.request.specs.get(group, ())
                gained += [spec for spec in specs if spec not in recorded]
                specs = tuple(spec for spec in specs if spec in recorded)
            if specs or group in section.request.specs:
                earlier[group] = specs
        if gained and not describe_change(replace(request, specs=earlier), section):
            locked = _with_section(locked, source.name, Section(request, section.groups))
            left_out += gained
    return locked, left_out


def _excused_limits(environment: Environment, locked: Locked) -> Iterator[str]:
    for source in PACKAGE_SOURCES:
        section, request = locked.section(source.name), request_for(source, environment, locked)
        for name, limit in limits.names(request).items():
            if name in locked.limits:
                continue
            if is_shipped_text(limit) or (
                locked.made_by in _FIRST_RELEASES and _may_have_given_way(limit, request, section)
            ):
                yield name


def _may_have_given_way(limit: str, request: Request, section: Section) -> bool:
    """Return whether a limit is on a Python package that conda installs, or on one that it is asked for."""
    if isinstance(request, PypiRequest):
        return parse_pip(limit).name not in section.installed()
    name = package_name(limit)
    asked = {package_name(spec) for specs in request.specs.values() for spec in specs}
    return name in asked or any(file.name == name and file.provides for file in section.files())
