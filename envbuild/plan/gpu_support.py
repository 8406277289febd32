"""Recognise CUDA among packages, and compare a GPU and its driver with what an environment needs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from envbuild.base import paths
from envbuild.base.parsing.fields import Line, Many, Model, Name
from envbuild.base.parsing.validate import read_strictly
from envbuild.base.versions import numbers
from envbuild.engine.host.nvidia import Card, Nvidia
from envbuild.matrix.host import Capabilities, Dotted, Gpu
from envbuild.plan import version_ranges
from envbuild.plan.model import Environment

GpuNeeds = Sequence[tuple[str, Gpu]]


class _Release(Model):
    when: Line
    driver: Dotted
    capability: Capabilities


class _Limits(Model):
    packages: dict[Name, Many[Line]]
    releases: Many[_Release]


@cache
def _limits() -> _Limits:
    return read_strictly(_Limits, paths.MATRICES / "components/limits/cuda.yaml")


def versions_among(packages: Iterable[tuple[str, str, str]]) -> tuple[str, ...]:
    """Return each CUDA, such as 12.4 or just 12, that the packages bring.

    A package is its source's name, its own normalised name, and its version.
    """
    versions = set()
    for source, name, version in packages:
        for pattern in _limits().packages.get(source, ()):
            if found := re.fullmatch(pattern, f"{name}=={version}"):
                versions.add(".".join(found.groups()))
    majors_of_exact = {one.partition(".")[0] for one in versions if "." in one}
    return tuple(sorted(versions - majors_of_exact, key=version_ranges.sort_key))


def needs_of(version: str) -> Gpu | None:
    """Return what a CUDA needs, or None for one that is not listed."""
    rows = [one for one in _limits().releases if version_ranges.overlaps(version, [one.when])]
    if not rows:
        return None
    lowest, highest = rows[0].capability.partition("..")[0], rows[-1].capability.partition("..")[2]
    return Gpu().model_copy(update={"driver": rows[0].driver, "capability": f"{lowest}..{highest}"})


@dataclass(frozen=True)
class CardMismatch:
    """Why an environment cannot use a card."""

    side: Literal["old", "new"]
    reason: str


def gpu_needs(environment: Environment, cuda_versions: Sequence[str] = ()) -> GpuNeeds:
    """Return the title and the GPU requirements of each component that has some, and of each locked CUDA."""
    declared = [
        (f"{one.title} {one.version}" if one.version else environment.name, one.settings.host.gpu)
        for one in environment.layers
        if one.settings.host.gpu
    ]
    return [*declared, *((f"CUDA {one}", gpu) for one in cuda_versions if (gpu := needs_of(one)))]


def driver_mismatch(driver: str | None, needs: GpuNeeds) -> str | None:
    """Return the reason, if the driver is known to be too old."""
    required = [(title, gpu.driver) for title, gpu in needs if gpu.driver]
    if not driver or not required:
        return None
    title, oldest = max(required, key=lambda pair: numbers(pair[1]))
    if numbers(driver) >= numbers(oldest):
        return None
    return f"NVIDIA {driver} is too old: {title} needs {oldest} or later"


def card_mismatch(card: Card, needs: GpuNeeds) -> CardMismatch | None:
    """Return the first requirement that the card fails, or None if the card is supported."""
    capability = numbers(card.capability)
    for title, gpu in needs:
        if not gpu.capability:
            continue
        low, dots, high = gpu.capability.partition("..")
        top = high if dots else low
        # Code for 8.6 runs on 8.9, so only a later major version is too new.
        if capability < numbers(low) or (top and capability[0] > numbers(top)[0]):
            side: Literal["old", "new"] = "old" if capability < numbers(low) else "new"
            supported = version_ranges.describe([gpu.capability])
            return CardMismatch(side, f"{card} is too {side} for {title}, which has code for {supported}")
    return None


def why_unusable(nvidia: Nvidia, needs: GpuNeeds) -> str | None:
    """Return the reason, if the driver or every one of the cards is unsuitable."""
    mismatches = [card_mismatch(card, needs) for card in nvidia.cards]
    if mismatches and all(mismatches) and (first := mismatches[0]):
        return first.reason
    return driver_mismatch(nvidia.driver, needs)
