"""Compare a GPU and its driver with what an environment's components and its CUDA need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from envbuild.base.versions import numbers
from envbuild.engine.host.nvidia import Card, Nvidia
from envbuild.matrix.host import Gpu
from envbuild.plan import cuda, version_ranges
from envbuild.plan.model import Environment

GpuNeeds = Sequence[tuple[str, Gpu]]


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
    return [*declared, *((f"CUDA {one}", gpu) for one in cuda_versions if (gpu := cuda.needs_of(one)))]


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
