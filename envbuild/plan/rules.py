"""Add the components that others require, and check every version against the compatibility rules."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from envbuild.base.parsing.text import place_of
from envbuild.base.platforms import Platform
from envbuild.errors import Place, Problem, suggest
from envbuild.matrix.component import Component, Rule, VersionVariant
from envbuild.matrix.releases import Release
from envbuild.matrix.schema import overlay
from envbuild.plan import releases, version_ranges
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
    variant: tuple[object, ...] = ()
    """Tells apart the settings that one version has on different platforms, or beside other components."""
    rows: tuple[Release, ...] = ()
    """The releases that the version may stand for, if the component has a table of them."""


def choose(
    asked: Choice,
    catalogue: Mapping[str, Component],
    platform: Platform,
    problems: list[Problem],
    routed: Collection[str] = (),
) -> list[SelectedComponent]:
    """Return the requested components and those that they require, lowest layer first.

    `routed` holds the patterns of the pip packages that the matrix takes from indexes of its own.
    """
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
        one = _at_version(name, version, catalogue[name], needs, place, asked)
        if one and releases.is_from_elsewhere(one.component, version, routed):
            one = replace(_among_releases(one, platform, asked) or one, rows=())
        elif one:
            one = _among_releases(one, platform, asked)
        if not one:
            problems.append(_no_recipe(name, version, catalogue[name], platform, place))
            refused.add(name)
            continue
        chosen[name] = one
        for other, need in one.component.requires.items():
            if other not in catalogue:
                cause = f"{name} requires the unknown component '{other}'"
                problems.append(Problem(place_of(other), cause, suggest(other, catalogue)))
            elif not need.optional and other not in chosen and other not in refused:
                pending.setdefault(other, place)
    for name, one in chosen.items():
        broken = list(_broken_rules(one, chosen, catalogue, platform))
        problems += broken
        if one.rows and not broken:
            chosen[name] = _as_release(one, chosen, problems)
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
        candidates += [version_ranges.example([text]) for need in needs for text in reversed(need.allow)]
        candidates = [candidate for candidate in candidates if version_ranges.within(candidate, [asked])]
    return next(filter(is_allowed, candidates), asked or candidates[0])


def _at_version(
    name: str, version: str, component: Component, needs: list[Rule], place: Place, asked: Choice
) -> SelectedComponent | None:
    """Return the component with its settings for a version, or None if it has no recipe for that version."""
    allowed = tuple(need.allow for need in needs)
    component = _resolve_same_rules(component, version)
    if not component.versions:
        return SelectedComponent(name, version, component, allowed, place)
    if entries := [one for one in component.versions if version_ranges.overlaps(version, one.when)]:
        index, using = _entry_for(entries, asked)
        entry = entries[index]
        merged = overlay(component, entry)
        requires = dict(merged.requires)
        for other, allow in using.items():
            rule = requires.get(other, Rule())
            requires[other] = rule.model_copy(update={"allow": allow, "use": entry.using[other]})
        merged = merged.model_copy(update={"requires": requires})
        # Without a main package, no resolver will complete a partial version, so do it here.
        full_versions = [text for text in entry.when if ".." not in text and text.startswith(f"{version}.")]
        version = full_versions[-1] if full_versions and not merged.package else version
        variant = (component.versions.index(entry),)
        return SelectedComponent(name, version, merged, (*allowed, entry.when), place, variant)
    if broken := [need for need in needs if not version_ranges.overlaps(version, need.allow)]:
        # Reporting the broken rule is more helpful than "no such version".
        bare = Component.model_construct(title=component.title, summary="", order=component.order)
        return SelectedComponent(name, version, bare, (broken[0].allow,), place)
    return None


def _entry_for(entries: list[VersionVariant], asked: Choice) -> tuple[int, dict[str, tuple[str, ...]]]:
    """Return the position of the last entry whose `using` suits the matrix, and the ranges that it allows.

    If none suits it, the last entry stands for them all, so that the error lists every alternative.
    """
    for index, entry in reversed(list(enumerate(entries))):
        if _is_for(entry, asked):
            return index, {name: (version,) for name, version in entry.using.items()}
    return -1, {
        name: version_ranges.joined(one.using[name] for one in entries if name in one.using)
        for name in entries[-1].using
    }


def _is_for(entry: VersionVariant, versions: Mapping[str, str | None]) -> bool:
    return all(
        version_ranges.overlaps(versions.get(name) or wanted, [wanted])
        for name, wanted in entry.using.items()
    )


def _among_releases(one: SelectedComponent, platform: Platform, asked: Choice) -> SelectedComponent | None:
    """Return the component with its rules narrowed to the releases that exist, or None if none does."""
    component = one.component
    # A platform that the component does not list is refused later, with a message of its own.
    lacks_platform = component.platforms and str(platform) not in component.platforms
    if not releases.covers(component, one.version) or lacks_platform:
        return one
    rows = [
        row
        for row in releases.on_platform(component, platform)
        if version_ranges.within(row.version, [one.version.partition("+")[0]])
    ]
    # Other components' rules narrow a partial version. If one leaves nothing, it is reported as broken.
    for ranges in one.allowed:
        rows = [row for row in rows if version_ranges.overlaps(row.version, ranges)] or rows
    rows = releases.suiting(rows, {name: rule.allow for name, rule in component.requires.items()})
    if not rows:
        return None
    rows = releases.leaving_open(rows, [name for name in asked if asked[name] == version_ranges.LATEST])
    requires = releases.rules_for(rows, component.requires)
    return replace(one, component=component.model_copy(update={"requires": requires}), rows=tuple(rows))


def _as_release(
    one: SelectedComponent, chosen: Mapping[str, SelectedComponent], problems: list[Problem]
) -> SelectedComponent:
    """Return the component as its main package if a release of that suits, and else as the newest wheel."""
    others = {name: chosen[name] for name in one.rows[0].needs if name in chosen}
    rows = releases.suiting(one.rows, {name: [other.version] for name, other in others.items()})
    if not rows:
        wanted = " and ".join(f"{other.component.title} {other.version}" for other in others.values())
        known = dict.fromkeys(map(releases.needs_in_words, one.rows))
        cause = f"there is no {one.name} {one.version} for {wanted}"
        problems.append(Problem(one.place, cause, f"It exists for {'; '.join(known)}."))
        return one
    if not all(row.url for row in rows):
        return one
    newest = rows[-1]
    component = releases.with_wheel(one.component, newest)
    return replace(one, version=newest.version, component=component, variant=(*one.variant, newest.place))


def _no_recipe(name: str, version: str, component: Component, platform: Platform, place: Place) -> Problem:
    known = version_ranges.describe(text for entry in component.versions for text in entry.when)
    cause = f"there is no recipe for {name} {version}"
    if rows := releases.on_platform(component, platform):
        cause, known = f"{cause} on {platform}", releases.listed(rows)
    return Problem(place, cause, f"Use {name} {known}." if known else "Choose another platform.")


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
    one: SelectedComponent,
    chosen: Mapping[str, SelectedComponent],
    catalogue: Mapping[str, Component],
    platform: Platform,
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
        versions = {name: each.version for name, each in chosen.items()}
        if compatible := _compatible(catalogue[one.name], name, versions, platform):
            way_out += (
                f", or keep {title} {other.version} with {one.name} {version_ranges.describe(compatible)}"
            )
        yield Problem(other.place, cause + (f": {why}" if why else ""), way_out + ".")


def _compatible(
    component: Component, other: str, versions: Mapping[str, str], platform: Platform
) -> list[str]:
    """Return the ranges of a component's versions whose rule on `other` accepts its chosen version."""
    rows = releases.on_platform(component, platform)
    if rows and other in rows[0].needs:
        rows = releases.suiting(rows, {other: [versions[other]]})
        return list(version_ranges.joined(".".join(row.version.split(".")[:2]) for row in rows))
    return [
        text
        for entry in component.versions
        if other in entry.requires and version_ranges.overlaps(versions[other], entry.requires[other].allow)
        if _is_for(entry, versions)
        for text in entry.when
    ]
