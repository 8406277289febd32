"""Diagnose NVIDIA GPUs: the driver, the container toolkit, WSL2, and whether each card can run the code."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from envbuild.base.logs import some_of
from envbuild.base.versions import numbers
from envbuild.engine.host.nvidia import Card
from envbuild.features.diagnose.doctor.facts import Diagnosis, Facts, Severity
from envbuild.plan.gpu_support import GpuNeeds, card_mismatch, driver_mismatch, gpu_needs, why_unusable
from envbuild.plan.model import Environment

_SHOWN = 3
_OTHER_CUDA = {
    "old": "Use versions that were built for an older CUDA, or train on the CPU.",
    "new": "Use an environment with a newer CUDA.",
}


def judge_gpu(
    facts: Facts, environment: Environment | None, siblings: Sequence[Environment]
) -> Iterator[Diagnosis]:
    """Yield the GPU diagnoses for an environment, or for the whole matrix if none is given.

    `siblings` holds all of the matrix's environments, from which alternatives are suggested.
    """
    nvidia = facts.hardware.nvidia
    asked_about = [environment] if environment else siblings
    needs = [need for one in asked_about for need in _needs(facts, one)]
    if environment and not needs and nvidia.cards and (held := facts.cuda.get(environment.key)):
        finding = f"{environment.name} holds CUDA {held[-1]}, but does not ask for a GPU"
        if reason := why_unusable(nvidia, gpu_needs(environment, held)):
            yield Diagnosis("gpu", "warning", f"{finding}, and could not use one: {reason}")
        else:
            yield Diagnosis("gpu", "warning", finding, "To use one, add `host: {gpus: all}` to it.")
    if not needs and (environment or not nvidia.cards):
        return
    if facts.hardware.is_remote:
        finding = "the engine is on another machine, whose GPUs cannot be seen from here"
        yield Diagnosis("gpu", "warning", finding, "Run `envbuild doctor` on that machine.")
        return
    # With no environment named, the user may have no use for the GPU.
    severity: Severity = "failed" if environment else "warning"
    yield from _judge_wsl(facts, needs, severity)
    if nvidia.trouble:
        way_out = "If the driver was just updated, restart the host. Otherwise reinstall it."
        yield Diagnosis("gpu", "warning", f"the NVIDIA driver does not answer: {nvidia.trouble}", way_out)
    elif not nvidia.cards:
        way_out = "Images still build, and skip their GPU checks. If there is a card, install its driver."
        yield Diagnosis("gpu", "warning", "no NVIDIA GPU was found", way_out)
    elif environment:
        yield _judge_toolkit(facts, severity)
        yield _judge_driver(facts, needs, siblings)
        yield from _judge_cards(facts, needs, siblings)
    else:
        yield _judge_toolkit(facts, severity)
        for card in dict.fromkeys(nvidia.cards):
            compatible = _compatible_environments(facts, card, nvidia.driver, siblings)
            finding = f"{card}, driver {nvidia.driver}, suits {compatible or 'no environment here'}"
            yield Diagnosis("gpu", "ok" if compatible or not needs else "warning", finding)
    if nvidia.cards and needs and not facts.is_locked:
        finding = "the lock is missing or out of date, so the CUDA that packages bring is not known"
        yield Diagnosis("cuda", "warning", finding, "Run `envbuild lock`, and then `doctor` again.")
    if trouble := facts.image.scan_trouble:
        yield Diagnosis("gpu code", "warning", trouble, "Only the declared ranges were compared.")


def _needs(facts: Facts, environment: Environment) -> GpuNeeds:
    """Return what an environment needs of a GPU. One that asks for none runs whatever the host has."""
    return gpu_needs(environment, facts.cuda.get(environment.key, ())) if gpu_needs(environment) else []


def _judge_wsl(facts: Facts, needs: GpuNeeds, severity: Severity) -> Iterator[Diagnosis]:
    kernel = facts.engine.kernel if facts.engine and facts.system.name == "Windows" else facts.system.kernel
    least = max((gpu.wsl_kernel for _, gpu in needs if gpu.wsl_kernel), key=numbers, default=None)
    if "microsoft" not in kernel.lower() or not least:
        return
    if kernel.endswith("-Microsoft"):
        yield Diagnosis(
            "wsl", severity, "WSL 1 has no GPUs", "Run `wsl --set-version DISTRIBUTION 2` in Windows."
        )
    elif numbers(kernel) < numbers(least):
        finding = f"the WSL2 kernel {kernel} is too old for GPUs, which need {least} or later"
        yield Diagnosis("wsl", severity, finding, "Run `wsl --update` and `wsl --shutdown` in Windows.")
    else:
        yield Diagnosis("wsl", "ok", f"WSL2 kernel {kernel}")


def _judge_toolkit(facts: Facts, severity: Severity) -> Diagnosis:
    if toolkit := facts.hardware.toolkit:
        means = "CDI" if toolkit == "cdi" else "NVIDIA's runtime"
        return Diagnosis("toolkit", "ok", f"GPUs reach containers through {means}")
    if trouble := facts.hardware.toolkit_trouble:
        return Diagnosis("toolkit", severity, *trouble)
    then = "restart Docker"
    if facts.engine and facts.engine.is_podman:
        then = "run `sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"
    way_out = f"Install nvidia-container-toolkit, and {then}."
    return Diagnosis("toolkit", severity, "the engine cannot pass GPUs on", way_out)


def _judge_driver(facts: Facts, needs: GpuNeeds, siblings: Sequence[Environment]) -> Diagnosis:
    nvidia = facts.hardware.nvidia
    if not (too_old := driver_mismatch(nvidia.driver, needs)):
        return Diagnosis("driver", "ok", f"NVIDIA {nvidia.driver}")
    other = _compatible_environments(facts, nvidia.cards[0], nvidia.driver, siblings)
    way_out = f"Update the host's driver, or use {other}." if other else "Update the host's driver."
    return Diagnosis("driver", "failed", too_old, way_out)


def _compatible_environments(
    facts: Facts, card: Card, driver: str | None, environments: Sequence[Environment]
) -> str:
    """Return the names of a few environments that suit the card and the driver, joined by 'or'."""
    names = [
        one.name
        for one in environments
        if (needs := _needs(facts, one))
        and not card_mismatch(card, needs)
        and not driver_mismatch(driver, needs)
    ]
    return " or ".join(names[:_SHOWN])


def _judge_cards(facts: Facts, needs: GpuNeeds, siblings: Sequence[Environment]) -> Iterator[Diagnosis]:
    nvidia = facts.hardware.nvidia
    cards = dict.fromkeys(nvidia.cards)
    # An unsupported card, such as one that only drives the display, does not stop the others from working.
    severity: Severity = "failed" if all(card_mismatch(one, needs) for one in cards) else "warning"
    for card in cards:
        if not (mismatch := card_mismatch(card, needs)):
            yield Diagnosis("gpu", "ok", str(card))
            yield from _judge_code(card, facts.image.gpu_code)
            continue
        if other := _compatible_environments(facts, card, nvidia.driver, siblings):
            way_out = f"Use {other}."
        elif other := _compatible_environments(facts, card, None, siblings):
            way_out = f"Update the driver, and use {other}."
        else:
            way_out = _OTHER_CUDA[mismatch.side]
        if severity == "warning":
            way_out += " Or choose another card with --gpus device=N."
        yield Diagnosis("gpu", severity, mismatch.reason, way_out)


def execution_mode(capability: str, targets: Sequence[str]) -> Literal["native", "compiled"] | None:
    """Return how a binary runs on a card: as machine code ("native"), as PTX ("compiled"), or not at all."""
    kinds = {target.partition("_")[0] for target in targets if _runs_on(capability, target)}
    if not kinds:
        return None
    return "native" if "sm" in kinds else "compiled"


def _runs_on(capability: str, target: str) -> bool:
    """Tell whether code for a target such as `sm_70`, `compute_100f` or `sm_90a` runs on a card.

    Machine code also runs on later cards of the same major version, and the driver can compile PTX for any
    later card. The suffix `f` keeps PTX to its major version, and `a` keeps either kind to one capability.
    """
    kind, _, version = target.partition("_")
    card, built_for = tuple(numbers(capability)), divmod(int(version.rstrip("af")), 10)
    if version.endswith("a"):
        return card == built_for
    if kind == "compute" and not version.endswith("f"):
        return card >= built_for
    return card >= built_for and card[0] == built_for[0]


def _judge_code(card: Card, code: Mapping[str, Sequence[str]] | None) -> Iterator[Diagnosis]:
    if code is None:
        return
    runs = {path: execution_mode(card.capability, targets) for path, targets in sorted(code.items())}
    if lacking := [path for path, how in runs.items() if not how]:
        yield Diagnosis(
            "gpu code",
            "failed",
            f"no code for {card} in {_list_files(lacking)}; the first has {', '.join(code[lacking[0]])}",
            "Use versions built for this card. List a file that you never use under optional_libraries.",
        )
    elif slow := [path for path, how in runs.items() if how == "compiled"]:
        finding = (
            f"all {len(runs)} GPU binaries run on it; the driver compiles {_list_files(slow)} at each start"
        )
        yield Diagnosis("gpu code", "ok", finding, "To keep the result, add `-e CUDA_CACHE_PATH=/work/.nv`.")
    elif runs:
        yield Diagnosis("gpu code", "ok", f"all {len(runs)} GPU binaries have machine code for it")
    else:
        yield Diagnosis("gpu code", "warning", "no binary in the image holds GPU code", "Use a GPU build.")


def _list_files(paths: Sequence[str]) -> str:
    return some_of([posixpath.basename(path) for path in paths], _SHOWN)
