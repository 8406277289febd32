"""The steps and the layers that install Debian packages, and those that bootstrap the base."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from envbuild.sources.debian.locate import FALLBACKS, MAIN_ARCHIVE, OLD_RELEASES
from envbuild.sources.debian.releases import known_releases
from envbuild.sources.debian.spec import MAIN_AREA
from envbuild.sources.protocol import Installation, InstallContext, StepFactory
from envbuild.sources.pruning import pruned_files_input
from envbuild.sources.steps import (
    CopiedFile,
    Copy,
    Download,
    LayerSteps,
    PackageSet,
    PackageStep,
    Pruning,
    RunInput,
    Trees,
    Unpack,
    step_key,
)
from envbuild.store.artifact import Artifact
from envbuild.store.tree import Entry, in_memory
from envbuild.store.tree_cache import TreeWriter

DPKG_TOOLS = ("fakeroot", "faked", "libfakeroot")
MERGED_FOLDERS = ("bin", "sbin", "lib", "lib64")
"""The top folders that are links into /usr."""
DPKG_FILTERS = (
    ("exclude", "/usr/share/doc/*"),
    ("include", "/usr/share/doc/*/copyright"),
    ("exclude", "/usr/share/man/*/*"),
    ("exclude", "/usr/share/info/*"),
    ("exclude", "/usr/share/locale/*"),
    ("exclude", "/usr/share/lintian/*"),
)


_APT_SETTINGS = """\
// An engine without privileges has no second user to drop to.
APT::Sandbox::User "root";
Acquire::Languages "none";
"""


@dataclass(frozen=True)
class DebStep(PackageStep):
    """A step that unpacks one Debian package on the host."""

    kind: Literal["deb"] = "deb"

    @cached_property
    def key(self) -> str:
        return step_key(self.kind, self.file.sha256, self.trim.key)

    def unpack(self, archive: Path, writer: TreeWriter) -> None:
        from envbuild.sources.debian.unpack import unpack

        unpack(self.file, self.trim, archive, writer)


@dataclass(frozen=True)
class DebSet(PackageSet):
    """Debian packages that are installed together, and what dpkg still has to do for them."""

    packages: tuple[DebStep, ...]
    lower: tuple[DebStep, ...]
    """The packages of the layers below."""
    unpacker: Literal["host", "either", "dpkg"]
    """Who unpacks the packages. With `either`, the host does, except for those that need dpkg."""
    in_base: int = 0
    """The number of packages at the start of `lower` that belong to the base."""
    kind: Literal["debs"] = "debs"

    @cached_property
    def key(self) -> str:
        own, lower = ([deb.key for deb in debs] for debs in (self.packages, self.lower))
        return step_key(self.kind, self.unpacker, *own, "", *lower)

    def unpack_steps(self) -> tuple[Unpack, ...]:
        return tuple(map(_whole_file, self.packages)) if self.unpacker == "dpkg" else self.packages

    def left_to_installer(self, trees: Trees) -> set[str]:
        from envbuild.sources.debian.unpack import left_to_dpkg

        if self.unpacker == "host":
            return set()
        if self.unpacker == "dpkg":
            return {step.key for step in self.packages}
        own = {step.key: trees.tree(step) for step in self.packages}
        return left_to_dpkg(own, [trees.tree(step) for step in self.lower], self.in_base)

    def files(self, trees: Trees) -> dict[str, Entry]:
        from envbuild.sources.debian.unpack import dpkg_inputs

        left = self.left_to_installer(trees)
        texts = dpkg_inputs([trees.tree(step) for step in self.packages if step.key not in left])
        found = {path: in_memory(text.encode(errors="surrogateescape")) for path, text in texts}
        downloads = [_whole_file(step) for step in self.packages if step.key in left]
        trees.start(downloads)
        for download in downloads:
            found |= trees.tree(download).entries
        return found


def _whole_file(deb: DebStep) -> Download:
    """Return a step that provides the .deb file itself, for dpkg to unpack."""
    return Download(f"debs/{deb.file.filename}", deb.file)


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
    unpacked = LayerSteps((Copy((*extra_files, *_system_files(steps))), *accounts, *debs), deb_set)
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


def _system_files(steps: StepFactory) -> list[CopiedFile]:
    """Return the files that a bootstrapped Debian needs before dpkg first runs."""
    found = []
    for name in MERGED_FOLDERS:
        found += [CopiedFile(f"usr/{name}"), CopiedFile(name, 0o777, target=f"usr/{name}")]
    filters = "".join(f"path-{verb} {pattern}\n" for verb, pattern in DPKG_FILTERS)
    found += [
        # Some packages' scripts fail without these.
        *(CopiedFile(f"usr/share/man/man{number}") for number in range(1, 9)),
        CopiedFile("run/lock", 0o1777),
        # base-files needs awk before mawk has been configured to provide it.
        CopiedFile("usr/bin/awk", 0o777, target="mawk"),
        steps.text("var/lib/dpkg/status", ""),
        steps.text("var/lib/dpkg/info/format", "1\n"),
        steps.text(
            "etc/dpkg/dpkg.cfg.d/envbuild",
            f"# Documentation and translations are left out. Licences stay.\n{filters}",
        ),
        steps.text("etc/apt/apt.conf.d/50envbuild", _APT_SETTINGS),
        # No service may start while a package is being installed.
        steps.text("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755),
    ]
    return found
