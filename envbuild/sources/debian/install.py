"""The layers that install Debian packages, and those that bootstrap the base."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from envbuild.sources.debian.locate import FALLBACKS, MAIN_ARCHIVE, OLD_RELEASES
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.debian.spec import MAIN_AREA
from envbuild.sources.debian.steps import DebSet, DebStep
from envbuild.sources.debian.system_files import system_files
from envbuild.sources.protocol import Installation, InstallContext, StepFactory
from envbuild.sources.pruning import pruned_files_input
from envbuild.sources.steps import CopiedFile, Copy, Download, LayerSteps, Pruning, RunInput
from envbuild.store.artifact import Artifact

DPKG_TOOLS = ("fakeroot", "faked", "libfakeroot")


def install(files: Iterable[Artifact], context: InstallContext) -> Installation:
    """Return the layers that unpack and configure the packages.

    The host unpacks what it can. If the system is not known, dpkg unpacks everything.
    """
    if not (debs := _steps(files, context.pruning)):
        return Installation()
    steps = context.steps
    layers: list[LayerSteps] = []
    deb_set = DebSet(debs, (), "dpkg")
    if context.system_is_known:
        lower = tuple(one for one in (*context.base, *context.below) if isinstance(one, DebStep))
        deb_set = DebSet(debs, lower, "either", len(context.base))
        layers = [replace(layer, package_set=deb_set) for layer in steps.layers(debs)]
    unpacked = [step for layer in layers for step in layer.steps if isinstance(step, DebStep)]
    inputs: list[RunInput] = [
        deb_set,
        *steps.tools(*DPKG_TOOLS),
        *pruned_files_input(debs if unpacked else ()),
    ]
    configure = steps.run("configuring Debian packages", ["install-debs.sh"], inputs, context.pruning)
    return Installation([*layers, LayerSteps((configure,))], unpacked)


def bootstrap(
    files: Sequence[Artifact], extra_files: Sequence[CopiedFile], steps: StepFactory
) -> Installation:
    """Return the base's layers: the host unpacks the essential packages, and dpkg then runs their scripts."""
    debs = _steps(files, Pruning())
    deb_set = DebSet(debs, (), "host")
    inputs: list[RunInput] = [
        deb_set,
        *_apt_sources(files, steps),
        *steps.tools(*DPKG_TOOLS),
        Copy(steps.scripts("install-debs.sh")),
    ]
    configure = steps.run("configuring Debian", ["configure-base.sh"], inputs, Pruning())
    # base-passwd's preinst would write the same files, but Podman generates its own if they are missing.
    accounts = [
        Download(f"etc/{name}", one, f"usr/share/base-passwd/{name}.master", 0o644)
        for one in files
        if one.name == "base-passwd"
        for name in ("passwd", "group")
    ]
    unpacked = LayerSteps((Copy((*extra_files, *system_files(steps))), *accounts, *debs), deb_set)
    return Installation([unpacked, LayerSteps((configure,))], debs)


def _apt_sources(files: Sequence[Artifact], steps: StepFactory) -> list[RunInput]:
    """Return the sources for apt in the image: those of its own example, unless the release has moved."""
    # The version of base-files starts with the release's number.
    numbers = [one.version.partition(".")[0] for one in files if one.name == "base-files"]
    for release, number in known_releases().archived.items():
        if str(number) in numbers:
            line = f"deb {FALLBACKS[OLD_RELEASES]}/{MAIN_ARCHIVE} {release} {MAIN_AREA}\n"
            return [Copy((steps.text("apt-sources", line),))]
    return [Download("apt-sources", one, "*/examples/*sources*") for one in files if one.name == "apt"]


def _steps(files: Iterable[Artifact], pruning: Pruning) -> tuple[DebStep, ...]:
    return tuple(DebStep(file, pruning) for file in sorted(files, key=lambda file: file.filename))
