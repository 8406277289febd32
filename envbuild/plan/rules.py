"""Add the components that others require, and check every version against the compatibility rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from envbuild.errors import Place, Problem, suggest
from envbuild.matrix.component import Component, Rule
from envbuild.matrix.schema import overlay
from envbuild.parsing.text import place_of
from envbuild.plan import version_ranges
from envbuild.plan.axes import Choice


@dataclass(frozen=True)
class SelectedComponent:
    """A component of an environment, at the version that was chosen for it."""

    name: str
    version: str
    component: Component
    """The component, with the settings for this version merged in."""
    allowed: tuple[tuple[str, ...], ...]
    place: Place
    """The line of the matrix that asked for this component, or for the one that requires it."""


def choose(
    asked: Choice, catalogue: Mapping[str, Component], problems: list[Problem]
) -> list[SelectedComponent]:
    """Return the requested components and those that they require, lowest layer first."""
    pending: dict[str, Place] = {}
    for name in asked:
        if name in catalogue:
            pending[name] = place_of(asked[name] or name)
        else:
            problems.append(Problem(place_of(name), f"unknown component '{name}'", suggest(name, catalogue)))
    chosen: dict[str, SelectedComponent] = {}
    refused: set[str] = set()
    while pending:
        # Higher layers decide first: a framework picks its CUDA, not the other way round.
        name = max(pending, key=lambda name: (catalogue[name].order, name))
        place = pending.pop(name)
        needs = [
            other.component.requires[name] for other in chosen.values() if name in other.component.requires
        ]
        version = _pick_version(asked.get(name), catalogue[name], needs)
        if not (one := _at_version(name, version, catalogue[name], needs, place, problems)):
            refused.add(name)
            continue
        chosen[name] = one
        for other, need in one.component.requires.items():
            if other not in catalogue:
                cause = f"{name} requires the unknown component '{other}'"
                problems.append(Problem(place_of(other), cause, suggest(other, catalogue)))
            elif not need.optional and other not in chosen and other not in refused:
                pending.setdefault(other, place)
    for one in chosen.values():
        problems.extend(_broken_rules(one, chosen, catalogue))
    return sorted(chosen.values(), key=lambda one: (one.component.order, one.name))


def _pick_version(asked: str | None, component: Component, needs: list[Rule]) -> str:
    """Pick a version that satisfies the rules, preferring the requested one.

    If there is none, return one anyway: the broken rule is reported later.
    """

    def is_allowed(version: str) -> bool:
        return all(version_ranges.within(version, need.allow) for need in needs)

    if asked and is_allowed(asked):
        return asked
    candidates = [need.use for need in needs if need.use]
    candidates += [component.default, *(version_ranges.example(need.allow) for need in needs)]
    if asked:  # A partial version narrows to the part that the rules allow.
        candidates = [candidate for candidate in candidates if version_ranges.within(candidate, [asked])]
    return next(filter(is_allowed, candidates), asked or candidates[0])


def _at_version(
    name: str, version: str, component: Component, needs: list[Rule], place: Place, problems: list[Problem]
) -> SelectedComponent | None:
    """Return the component with its settings for a version, or None if it has no recipe for that version."""
    allowed = tuple(need.allow for need in needs)
    component = _resolve_same_rules(component, version)
    if not component.versions:
        return SelectedComponent(name, version, component, allowed, place)
    for release in reversed(component.versions):
        if version_ranges.overlaps(version, release.when):
            merged = component.model_copy(update=overlay(component, release))
            # Without a main package, no resolver will complete a partial version, so do it here.
            full_versions = [
                text for text in release.when if ".." not in text and text.startswith(f"{version}.")
            ]
            version = full_versions[-1] if full_versions and not merged.package else version
            return SelectedComponent(name, version, merged, (*allowed, release.when), place)
    if broken := [need for need in needs if not version_ranges.overlaps(version, need.allow)]:
        # Reporting the broken rule is more helpful than "no such version".
        bare = Component.model_construct(title=component.title, summary="", order=component.order)
        return SelectedComponent(name, version, bare, (broken[0].allow,), place)
    known = version_ranges.describe(text for release in component.versions for text in release.when)
    problems.append(Problem(place, f"there is no recipe for {name} {version}", f"Use {name} {known}."))
    return None


def _resolve_same_rules(component: Component, version: str) -> Component:
    """Return the component with each `same` rule turned into the range that it means at this version."""
    if version == version_ranges.LATEST or not any(need.same for need in component.requires.values()):
        return component
    requires = dict(component.requires)
    for name, need in component.requires.items():
        shared = ".".join(version.split(".")[: need.same])
        if need.same and version_ranges.overlaps(shared, need.allow):
            use = need.use if need.use and version_ranges.within(need.use, [shared]) else shared
            requires[name] = need.model_copy(update={"allow": (shared,), "use": use})
    return component.model_copy(update={"requires": requires})


def _broken_rules(
    one: SelectedComponent, chosen: Mapping[str, SelectedComponent], catalogue: Mapping[str, Component]
) -> Iterator[Problem]:
    for name in one.component.conflicts:
        if name in chosen:
            cause = f"{one.name} cannot share an environment with {name} ({chosen[name].place})"
            yield Problem(one.place, cause, "Keep one of them.")
    for name, need in one.component.requires.items():
        other = chosen.get(name)
        if other is None or version_ranges.overlaps(other.version, need.allow):
            continue
        title, why = other.component.title, need.why.replace("{version}", one.version)
        who = one.name if one.version == version_ranges.LATEST else f"{one.name} {one.version}"
        cause = f"{who} needs {title} {version_ranges.describe(need.allow)}, not {other.version}"
        way_out = f"Write '{name}: {need.use or version_ranges.example(need.allow)}'"
        compatible = [
            text
            for release in catalogue[one.name].versions
            if name in release.requires
            and version_ranges.overlaps(other.version, release.requires[name].allow)
            for text in release.when
        ]
        if compatible:
            way_out += (
                f", or keep {title} {other.version} with {one.name} {version_ranges.describe(compatible)}"
            )
        yield Problem(other.place, cause + (f": {why}" if why else ""), way_out + ".")
