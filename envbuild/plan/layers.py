"""Turn the base and the selected components into layers, and merge their environment variables."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, cast

from pydantic import BaseModel

from envbuild.base.parsing.text import located, place_of
from envbuild.matrix.component import LayerSettings, MainPackage
from envbuild.matrix.schema import Base
from envbuild.plan import version_ranges
from envbuild.plan.model import Layer
from envbuild.plan.rules import SelectedComponent
from envbuild.sources.debian import DEBIAN
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.model import BASE

T = TypeVar("T")

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CONDA_BIN = "/opt/conda/bin"
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")


def base_layer(base: Base) -> Layer:
    if base.image:
        return Layer(BASE, base.image, f"The image {base.image}.", LayerSettings.model_construct())
    packages = known_releases().releases.get(base.debian, ())
    summary = f"Debian {base.debian}, bootstrapped from its locked packages."
    return Layer(
        BASE,
        "Debian",
        summary,
        LayerSettings.model_construct().model_copy(update={DEBIAN.matrix_key: packages}),
    )


def component_layer(chosen: SelectedComponent) -> Layer:
    """Return a component's layer, with its version filled in and its main package added."""
    limits = {
        key: {
            spec: ranges
            for spec, ranges in getattr(chosen.component, key).items()
            if version_ranges.within(chosen.version, ranges)
        }
        for key in ("pip_limits", "conda_limits")
    }
    component = chosen.component.model_copy(update={"versions": (), "releases": None, **limits})
    component = _substitute_version(component, chosen.version)
    if package := component.package:
        spec = located(_package_spec(package, chosen.version), chosen.place)
        component = component.model_copy(update={package.kind: (spec, *component.specs(package.source))})
    return Layer(chosen.name, component.title, component.summary, component, chosen.version, chosen.allowed)


def variables(mappings: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Merge sets of environment variables over the defaults. Later values win.

    Search paths are extended instead: new entries go at the front, or around a `$NAME` entry.
    """
    result = {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8"}
    for mapping in mappings:
        for name, value in mapping.items():
            if name in _SEARCH_PATHS:
                old = result.get(name, "")
                entries = [
                    old if entry in (f"${name}", f"${{{name}}}") else entry for entry in value.split(":")
                ]
                value = ":".join(dict.fromkeys(filter(None, ":".join([*entries, old]).split(":"))))
            result[name] = value
    return result


def _package_spec(package: MainPackage, version: str) -> str:
    return (
        package.name if version == version_ranges.LATEST else package.source.spec_for(package.name, version)
    )


def _substitute_version(value: T, version: str) -> T:
    """Replace `{version}` with the version in every string of a value, recursively."""
    filled: Any = value
    if isinstance(value, str) and "{version}" in value:
        filled = located(value.replace("{version}", version), place_of(value))
    elif isinstance(value, tuple):
        filled = tuple(_substitute_version(item, version) for item in value)
    elif isinstance(value, dict):
        filled = {
            _substitute_version(key, version): _substitute_version(item, version)
            for key, item in value.items()
        }
    elif isinstance(value, BaseModel):
        filled = value.model_copy(
            update={f: _substitute_version(getattr(value, f), version) for f in value.model_fields_set}
        )
    return cast(T, filled)
