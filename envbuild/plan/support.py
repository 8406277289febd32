"""Refuse a component on a platform or a base that it does not exist for."""

from collections.abc import Iterable, Iterator, Mapping

from envbuild.base.platforms import Platform
from envbuild.errors import Problem
from envbuild.matrix.component import Component
from envbuild.matrix.schema import Base
from envbuild.plan import version_ranges
from envbuild.plan.model import COMPONENT_SUFFIX, Layer


def unsupported(
    layers: Iterable[Layer], catalogue: Mapping[str, Component], platform: Platform, base: Base
) -> Iterator[Problem]:
    """Yield a problem for each component that lacks the platform or the base."""
    for layer in layers:
        name, settings = layer.name.removesuffix(COMPONENT_SUFFIX), layer.settings
        who = name if layer.version == version_ranges.LATEST else f"{name} {layer.version}"
        if settings.platforms and str(platform) not in settings.platforms:
            listed = ", ".join(settings.platforms)
            way_out = f"Write 'platforms: [{listed}]' in this environment"
            way_out += _other_versions(name, catalogue[name], "platforms", str(platform))
            yield Problem(layer.place, f"{who} exists for {listed}, not {platform}", way_out + ".")
        # An image's release is not known until it is locked.
        if settings.bases and not base.image and base.debian not in settings.bases:
            cause = f"{who} needs Debian {' or '.join(settings.bases)}, not {base.debian}"
            way_out = f"Write 'base: {settings.bases[0]}' in this environment"
            way_out += _other_versions(name, catalogue[name], "bases", base.debian)
            yield Problem(layer.place, cause, way_out + ".")


def _other_versions(name: str, component: Component, key: str, wanted: str) -> str:
    """Return the clause that names the versions whose list `key` allows `wanted`, if there are any."""
    ranges = [
        text
        for variant in component.versions
        if wanted in (getattr(variant if key in variant.model_fields_set else component, key) or [wanted])
        for text in variant.when
    ]
    if "*" in ranges:
        return f", or use another version of {name}"
    return f", or use {name} {version_ranges.describe(ranges)}" if ranges else ""
