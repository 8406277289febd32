"""The steps that put Debian packages into a layer."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from envbuild.sources.steps import Download, PackageSet, PackageStep, Trees, Unpack, step_key
from envbuild.store.tree import Entry, in_memory
from envbuild.store.tree_cache import TreeWriter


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

        if self.unpacker != "either":
            return {step.key for step in self.packages if self.unpacker == "dpkg"}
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
